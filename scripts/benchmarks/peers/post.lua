-- For wrk. The arguments are a body, and the queues to post it to in turn.
-- luacheck: globals init request
local requests, turn = {}, 0

local function next_request()
    turn = turn % #requests + 1
    return requests[turn]
end

function init(arguments)
    wrk.method, wrk.body = "POST", arguments[1]
    wrk.headers["Content-Type"] = "application/json"
    for i = 2, #arguments do
        wrk.path = "/v1/queues/" .. arguments[i] .. "/rows"
        requests[i - 1] = wrk.format()
    end
    -- Without this function wrk sends one fixed request, which costs it less.
    request = #requests > 1 and next_request or nil
end
