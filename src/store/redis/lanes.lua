-- Every change to a queue's lanes on one server. KEYS[1] is the queue's catalog; ARGV[1] names the operation.
--
--   weir:lanes:QUEUE     the catalog, a hash: an entry for each lane id, "slot:N" for the lanes that take jobs,
--                        "ordinal" for the newest lane's, "ring" for the ring that an ordered queue follows, and
--                        "installation" for the id of the weir schema that the lanes are written to
--   weir:lane:ID         a stream with an entry for each group of jobs, whose id is "BYTES-JOBS" at the group's end
--   weir:decisions:ID:N  a string with the lane's Nth page of decisions: see ../decisions.c
--   weir:receipt:WRITER  where a writer's last group went, so that sending it twice stores it once
--   weir:changes         a sorted set of the catalogs' keys, scored by their last change, so that one poll serves
--                        all queues
--
-- In a cluster, each key begins with "weir:{TAG}:" instead, so all lie in one hash slot. While that is being moved, its
-- keys are split between two nodes, and the script must not run. So it is given a second key, which never exists: a
-- node refuses any command that names a missing key of a hash slot that it is giving away.
--
-- The catalog gives the numbers, not the stream. So a stream that loses entries gets a gap, and never reuses a number.

local catalog = KEYS[1]
local PREFIX = KEYS[2] and KEYS[2] .. ':' or 'weir:'
local CHANGES = PREFIX .. 'changes'
local RECEIPT_SECONDS = 3600
local MAX_JOBS = 4294967295
local DECISION_PAGE_JOBS = 1024
local FIELDS = {
    'ordinal', 'slot', 'ring', 'sealed_at', 'jobs', 'rows', 'bytes',
    'oldest_jobs', 'oldest_rows', 'oldest_bytes', 'hint_jobs', 'hint_rows', 'hint_bytes',
}

local function digits(number)
    return string.format('%.0f', number)
end

local function words(text)
    local list = {}
    for word in string.gmatch(text or '', '%S+') do
        list[#list + 1] = word
    end
    return list
end

local function parse(id, text)
    local lane, values = { id = id }, words(text)
    for i, field in ipairs(FIELDS) do
        lane[field] = tonumber(values[i]) or 0
    end
    return lane
end

local function load(id)
    local text = id and redis.call('HGET', catalog, id)
    return text and parse(id, text)
end

local function last_change()
    return tonumber(redis.call('ZREVRANGE', CHANGES, 0, 0, 'WITHSCORES')[2])
end

-- Call it after a write. Scores begin at the time in microseconds, so they still grow after the set is lost.
local function note_change()
    redis.call('ZADD', CHANGES, digits((last_change() or redis.call('TIME')[1] * 1e6) + 1), catalog)
end

local function save(lane)
    local values = {}
    for i, field in ipairs(FIELDS) do
        values[i] = digits(lane[field])
    end
    local text = table.concat(values, ' ')
    redis.call('HSET', catalog, lane.id, text)
    note_change()
    return text
end

local function stream(id)
    return PREFIX .. 'lane:' .. id
end

local function decisions(id, page)
    return PREFIX .. 'decisions:' .. id .. ':' .. page
end

-- Removes the pages that have no job left once the lane's oldest is the number `oldest`.
local function trim_decisions(lane, oldest)
    local round = oldest == lane.jobs and math.ceil or math.floor
    for page = math.floor(lane.oldest_jobs / DECISION_PAGE_JOBS), round(oldest / DECISION_PAGE_JOBS) - 1 do
        redis.call('UNLINK', decisions(lane.id, page))
    end
end

-- A full server stops a script only at its first write. After this one, which changes nothing, the rest go through.
local function ignore_maxmemory()
    redis.call('HDEL', catalog, '')
end

local function seal(lane, now)
    if lane and lane.sealed_at == 0 then
        lane.sealed_at = now
        save(lane)
    end
end

local function seal_all(now)
    for _, field in ipairs(redis.call('HKEYS', catalog)) do
        if string.match(field, '^slot:') then
            seal(load(redis.call('HGET', catalog, field)), now)
            redis.call('HDEL', catalog, field)
        end
    end
end

-- Gives the ring's fingerprint, and when it was configured. A third word says whether all earlier rings are drained.
local function ring()
    local values = words(redis.call('HGET', catalog, 'ring'))
    return tonumber(values[1]) or 0, tonumber(values[2]) or 0
end

local function open_lane(group)
    local lane = parse(group.new_id)
    lane.ordinal = math.max(group.min_ordinal, (tonumber(redis.call('HGET', catalog, 'ordinal')) or 0) + 1)
    lane.slot, lane.ring = group.slot, ring()
    redis.call('HSET', catalog, 'ordinal', digits(lane.ordinal), 'slot:' .. group.slot, lane.id)
    return lane
end

local function add_entry(lane, group, call)
    local start = digits(lane.jobs) .. ' ' .. digits(lane.rows) .. ' ' .. digits(lane.bytes)
    local id = digits(lane.bytes + #group.records) .. '-' .. digits(lane.jobs + group.jobs)
    local reply = call('XADD', stream(lane.id), id, 'start', start, 'at', group.accepted_at, 'records', group.records)
    return reply == id and start
end

-- A lane that is behind what the writer has seen was rolled back, and PostgreSQL's position may be past its tail.
local function can_continue(lane, group)
    return lane and lane.sealed_at == 0 and lane.jobs + group.jobs < MAX_JOBS
        and (lane.ordinal > group.seen_ordinal or (lane.ordinal == group.seen_ordinal and lane.jobs >= group.seen_jobs))
end

-- Gives the lane's id, the offset at which the group starts, and the lane's entry in the catalog.
local function store(group)
    if group.fresh == 1 then
        seal_all(group.now)
    end
    local lane = load(redis.call('HGET', catalog, 'slot:' .. group.slot))
    local start = can_continue(lane, group) and add_entry(lane, group, redis.pcall)
    if not start then
        seal(lane, group.now)
        lane = open_lane(group)
        start = add_entry(lane, group, redis.call)
    end
    lane.jobs, lane.rows, lane.bytes = lane.jobs + group.jobs, lane.rows + group.rows, lane.bytes + #group.records
    return lane.id .. ' ' .. start .. ' ' .. save(lane)
end

local function parse_group(header, records)
    local values = words(header)
    local group = { records = records, new_id = values[1], accepted_at = values[2] }
    local names = { 'now', 'jobs', 'rows', 'slot', 'fresh', 'ring', 'min_ordinal', 'seen_ordinal', 'seen_jobs' }
    for i, name in ipairs(names) do
        group[name] = tonumber(values[i + 2])
    end
    return group
end

local function digest(entries)
    local sums = {}
    for i, entry in ipairs(entries) do
        sums[i] = redis.sha1hex(entry)
    end
    return redis.sha1hex(table.concat(sums))
end

local operations = {}

-- Gives the score of the last change, and then the key of each catalog that has changed since the score `cursor`.
-- Fails on a replica, so that a process which only reads notices a failover too.
function operations.changes(cursor)
    local write = redis.pcall('HDEL', PREFIX .. 'lanes:', '')
    if type(write) == 'table' and string.find(write.err, 'READONLY ') then
        return write
    end
    local keys = redis.call('ZRANGEBYSCORE', CHANGES, '(' .. cursor, '+inf')
    table.insert(keys, 1, digits(last_change() or 0))
    return keys
end

-- Gives nothing if the queue is ordered and this server follows another ring. Unless `may_store` is 1, it only looks
-- for the receipt, and gives 0 if there is none.
function operations.append(header, records, writer, sequence, may_store)
    local key = PREFIX .. 'receipt:' .. writer
    local last, location = string.match(redis.call('GET', key) or '0 ', '^(%d+) (.*)$')
    if tonumber(last) >= tonumber(sequence) then
        redis.call('EXPIRE', key, RECEIPT_SECONDS) -- WAIT covers only what precedes its connection's last write
        return 'again ' .. location
    elseif may_store ~= '1' then
        return 0
    end
    local group = parse_group(header, records)
    if group.ring ~= 0 and group.ring ~= ring() then
        return false
    end
    -- A full server refuses here, before any change.
    redis.call('SET', key, last .. ' ' .. location, 'EX', RECEIPT_SECONDS)
    location = store(group)
    redis.call('SET', key, sequence .. ' ' .. location, 'EX', RECEIPT_SECONDS)
    return 'stored ' .. location
end

-- Gives a digest of the list's oldest entries, and then those entries, oldest first.
function operations.peek(list, max_entries, max_bytes)
    local entries, oldest, size = redis.call('LRANGE', list, '-' .. max_entries, -1), {}, 0
    for i = #entries, 1, -1 do
        oldest[#oldest + 1] = entries[i]
        size = size + #entries[i]
        if size >= tonumber(max_bytes) then
            break
        end
    end
    table.insert(oldest, 1, digest(oldest))
    return oldest
end

-- Replaces what `peek` gave with the records made from it. Gives nothing if another process was first.
function operations.move(header, records, list, expected)
    local group = parse_group(header, records)
    if operations.peek(list, digits(group.jobs), math.huge)[1] ~= expected then
        return false
    end
    ignore_maxmemory()
    redis.call('LTRIM', list, 0, -1) -- if this user may not shorten the list, fail before storing
    local location = store(group)
    redis.call('LTRIM', list, 0, digits(-group.jobs - 1))
    return 'stored ' .. location
end

-- Ends the lanes of an older ring, so that no process can add to them.
function operations.fence(fingerprint, since, now)
    local current, current_since = ring()
    if current ~= tonumber(fingerprint) and current_since < tonumber(since) then
        ignore_maxmemory()
        seal_all(tonumber(now))
        redis.call('HSET', catalog, 'ring', fingerprint .. ' ' .. since .. ' 0')
        note_change()
    end
    return 1
end

function operations.clear(fingerprint, since)
    if redis.call('HGET', catalog, 'ring') == fingerprint .. ' ' .. since .. ' 0' then
        ignore_maxmemory()
        redis.call('HSET', catalog, 'ring', fingerprint .. ' ' .. since .. ' 1')
        note_change()
    end
    return 1
end

function operations.set_installation(expected, id)
    if (redis.call('HGET', catalog, 'installation') or '0') == expected then
        ignore_maxmemory()
        redis.call('HSET', catalog, 'installation', id)
        note_change()
    end
    return 1
end

-- Restores the tail that a lane is known to have had, and seals it. Gives the number of jobs that were missing.
function operations.restore(id, text, now)
    local known, lane = parse(id, text), load(id)
    local missing = known.jobs - (lane and lane.jobs or known.oldest_jobs)
    if missing <= 0 then
        return 0
    end
    ignore_maxmemory()
    lane = lane or known
    lane.jobs, lane.rows, lane.bytes = known.jobs, known.rows, math.max(known.bytes, lane.bytes)
    lane.sealed_at = tonumber(now)
    save(lane)
    return missing
end

-- Takes over the oldest offset, the hint and the seal of `text`. Gives when the first job past the hint was accepted.
function operations.trim(id, text, now)
    local wanted, lane = parse(id, text), load(id)
    if not lane then
        return '0'
    end
    ignore_maxmemory()
    if wanted.oldest_jobs > lane.oldest_jobs and wanted.oldest_jobs <= lane.jobs then
        trim_decisions(lane, wanted.oldest_jobs)
        lane.oldest_jobs, lane.oldest_rows = wanted.oldest_jobs, wanted.oldest_rows
        lane.oldest_bytes = wanted.oldest_bytes
        if lane.oldest_jobs == lane.jobs then
            redis.call('UNLINK', stream(id))
        else
            redis.call('XTRIM', stream(id), 'MINID', digits(lane.oldest_bytes + 1))
        end
    end
    lane.hint_jobs, lane.hint_rows, lane.hint_bytes = wanted.hint_jobs, wanted.hint_rows, wanted.hint_bytes
    if wanted.sealed_at ~= 0 and lane.sealed_at == 0 then
        lane.sealed_at = tonumber(now)
    end
    save(lane)
    local first = redis.call('XRANGE', stream(id), digits(lane.hint_bytes + 1), '+', 'COUNT', 1)[1]
    return first and first[2][4] or '0'
end

function operations.append_decisions(id, page, bytes)
    local lane = load(id)
    if lane and lane.oldest_jobs < math.min(lane.jobs, (page + 1) * DECISION_PAGE_JOBS) then
        ignore_maxmemory()
        redis.call('APPEND', decisions(id, page), bytes)
    end
    return ''
end

function operations.read_decisions(id, page)
    return redis.call('GET', decisions(id, page)) or ''
end

-- A write that even a full server takes, so that a WAIT after it covers all that the connection has read.
function operations.touch()
    ignore_maxmemory()
    return redis.call('SET', PREFIX .. 'probe', 1, 'EX', 1)
end

function operations.forget(id)
    local lane = load(id)
    if lane and lane.sealed_at ~= 0 and lane.oldest_jobs == lane.jobs then
        redis.call('HDEL', catalog, id)
        redis.call('UNLINK', stream(id))
        note_change()
    end
    return 1
end

return operations[ARGV[1]](unpack(ARGV, 2))
