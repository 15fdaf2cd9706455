/* The routes under /v1/calls: callbacks that wait or have failed. */
#include "../operation.h"
#include "../parameters.h"

enum { CALLS_PER_STEP = 2000, MAX_COUNTED = 10000 };

typedef struct {
    enum { ANY_CALL, FAILED_CALLS, WAITING_CALLS } state;
    const char *id, *callback, *queue, *cursor;
    int64_t limit;
    bool all;
    int64_t retried;
} CallsRequest;

static bool check_id(const char *text, Error *err)
{
    return parameters_check_uuid("id", text, err);
}

static DbCall filtered_call(Pg *pg, const char *function, const PendingCall *asked, const char *after, int64_t limit)
{
    const CallsRequest *request = asked->state;
    DbCall call = db_call(pg, function);
    call_add_token_queues(asked, &call);
    db_arg(&call, "after", db_uuid(after ? after : UUID_BEFORE_ALL));
    db_arg(&call, "callback_name", db_any_text(span_of(request->callback)));
    db_arg(&call, "queue_name", db_any_text(span_of(request->queue)));
    db_arg(&call, "max_calls", db_int(limit));
    return call;
}

static DbCall listing_call(Pg *pg, const char *function, const PendingCall *asked, const char *after, int64_t limit)
{
    const CallsRequest *request = asked->state;
    DbCall call = filtered_call(pg, function, asked, after, limit);
    db_arg(&call, "only_failed", db_bool(request->state == FAILED_CALLS));
    db_arg(&call, "only_waiting", db_bool(request->state == WAITING_CALLS));
    return call;
}

static void add_uuid(cJSON *item, const char *name, Uuid uuid)
{
    json_add_text(item, name, *uuid.text ? uuid.text : NULL);
}

static void add_call(cJSON *items, DbRow row)
{
    cJSON *item = json_append_object(items);
    add_uuid(item, "id", db_get_uuid(row, "id"));
    json_add_text(item, "callback", db_get_text(row, "callback"));
    json_add_text(item, "state", db_get_time(row, "run_at") == NEVER ? "failed" : "waiting");
    json_add_text(item, "queue", db_get_text(row, "queue"));
    add_uuid(item, "job", db_get_uuid(row, "job"));
    add_uuid(item, "group", db_get_uuid(row, "about_group"));
    json_add_integer(item, "attempts", db_get_int(row, "attempts"));
    json_add_text(item, "detail", db_get_text(row, "detail"));
    json_add_time(item, "run_at", db_get_time(row, "run_at"));
    json_add_time(item, "created_at", db_get_time(row, "created_at"));
}

static StepResult step_list(PendingCall *call, Error *err)
{
    const CallsRequest *request = call->state;
    Pg *pg = call_pg(call, err);
    if (!pg)
        return STEP_FAILED;
    SCOPED(DbCall) list = listing_call(pg, "list_calls", call, request->cursor, request->limit + 1);
    SCOPED(DbCall) count = listing_call(pg, "count_calls", call, NULL, MAX_COUNTED);
    if (!db_run_all((DbCall *[]){&list, &count}, 2, err))
        return STEP_FAILED;
    cJSON *reply = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(reply, "items");
    Uuid next = {0};
    DB_EACH_ROW (row, &list)
        if (row.index < request->limit)
            add_call(items, row);
        else
            next = db_get_uuid((DbRow){row.result, row.index - 1}, "id");
    add_uuid(reply, "next", next);
    json_add_integer(reply, "total", db_get_int(db_row(&count), "total"));
    return call_answer(call, 200, reply);
}

static const char *const STATE_CHOICES[] = {"", "failed", "waiting", NULL};
static const Setting LIST_PARAMETERS[] = {
    {PARAMETER(CallsRequest, state, SETTING_CHOICE), .choices = STATE_CHOICES},
    {PARAMETER(CallsRequest, callback, SETTING_TEXT), .max = 200},
    {PARAMETER(CallsRequest, queue, SETTING_TEXT), .max = 200},
    {PARAMETER(CallsRequest, cursor, SETTING_TEXT), .check = parameters_check_cursor},
    {PARAMETER(CallsRequest, limit, SETTING_COUNT), "100", .min = 1, .max = 1000},
    {0},
};
const Operation LIST_CALLS = {LIST_PARAMETERS, sizeof(CallsRequest), .step = step_list};

static bool prepare_retry(PendingCall *call, Error *err)
{
    const CallsRequest *request = call->state;
    return request->id || request->callback || request->queue || request->all ||
           error_set(err, ERROR_USAGE, "say which calls, with id, callback or queue, or send all=true");
}

static StepResult step_retry(PendingCall *call, Error *err)
{
    CallsRequest *request = call->state;
    Pg *pg = call_pg(call, err);
    if (!pg)
        return STEP_FAILED;
    SCOPED(DbCall) retry = filtered_call(pg, "retry_calls", call, request->cursor, CALLS_PER_STEP);
    db_arg(&retry, "call_id", db_uuid(request->id));
    if (!db_run(&retry, err))
        return STEP_FAILED;
    int64_t calls = db_get_int(db_row(&retry), "calls");
    request->retried += calls;
    request->cursor = arena_strdup(&call->arena, db_get_uuid(db_row(&retry), "last_id").text);
    if (calls == CALLS_PER_STEP && !call->is_last_chance)
        return STEP_PROGRESSED;
    cJSON *reply = cJSON_CreateObject();
    json_add_integer(reply, "calls", request->retried);
    cJSON_AddBoolToObject(reply, "completed", calls < CALLS_PER_STEP);
    return call_answer(call, 202, reply);
}

static const Setting RETRY_PARAMETERS[] = {
    {PARAMETER(CallsRequest, id, SETTING_TEXT), .check = check_id},
    {PARAMETER(CallsRequest, callback, SETTING_TEXT), .max = 200},
    {PARAMETER(CallsRequest, queue, SETTING_TEXT), .max = 200},
    {PARAMETER(CallsRequest, all, SETTING_BOOL)},
    {0},
};
const Operation RETRY_CALLS = {RETRY_PARAMETERS, sizeof(CallsRequest), prepare_retry, step_retry,
                               .affects_workers = true};
