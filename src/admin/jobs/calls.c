/* The routes under /v1/calls: calls of callbacks that wait or have failed. */
#include "../operation.h"
#include "../parameters.h"

enum { MAX_COUNTED = 10000 };

typedef struct {
    enum { ANY_CALL, FAILED_CALLS, WAITING_CALLS } state;
    const char *id, *callback, *queue, *cursor;
    int64_t limit;
    bool all;
    int64_t changed;
} CallsRequest;

static const char *const STATE_CHOICES[] = {"", "failed", "waiting", NULL};

static bool check_id(const char *text, Error *err)
{
    return parameters_check_uuid("id", text, err);
}

static DbCall find_calls(Pg *pg, const PendingCall *call, const char *after, int64_t limit)
{
    const CallsRequest *request = call->state;
    DbCall find = db_call(pg, "find_calls");
    call_add_token_queues(call, &find);
    db_arg(&find, "after", db_uuid(after ? after : UUID_BEFORE_ALL));
    db_arg(&find, "call_id", db_uuid(request->id));
    db_arg(&find, "state", db_text(STATE_CHOICES[request->state]));
    db_arg(&find, "callback_name", db_any_text(span_of(request->callback)));
    db_arg(&find, "queue_name", db_any_text(span_of(request->queue)));
    db_arg(&find, "max_calls", db_int(limit));
    return find;
}

/* Finds the next calls, and gives them to a function of SQL. */
static bool run_on_calls(PendingCall *call, int64_t limit, DbCall *function, int64_t *found, Uuid *last, Error *err)
{
    SCOPED(DbCall) find = find_calls(function->pg, call, ((CallsRequest *)call->state)->cursor, limit);
    if (!call_run(call, &find, err))
        return false;
    DB_EACH_ROW (row, &find) {
        *last = db_get_uuid(row, "job");
        db_append(function, "job_ids", db_uuid(last->text));
    }
    *found = (int64_t)db_row_count(&find);
    return call_run(call, function, err);
}

static void add_uuid(cJSON *item, const char *name, Uuid uuid)
{
    json_add_text(item, name, *uuid.text ? uuid.text : NULL);
}

static const char *detail_of(DbRow row, Arena *arena)
{
    bool waits = db_get_time(row, "run_at") != NEVER;
    if (waits && !db_get_bool(row, "is_served"))
        return arena_printf(arena, "no running process has [callback %s]: add that section, or drop the call",
                            db_get_text(row, "callback"));
    return db_get_text(row, waits && db_get_text(row, "reason") ? "reason" : "detail");
}

static void add_call(cJSON *items, DbRow row, Arena *arena)
{
    cJSON *item = json_append_object(items);
    add_uuid(item, "id", db_get_uuid(row, "id"));
    json_add_text(item, "callback", db_get_text(row, "callback"));
    json_add_text(item, "state", db_get_time(row, "run_at") == NEVER ? "failed" : "waiting");
    json_add_text(item, "queue", db_get_text(row, "queue"));
    add_uuid(item, "job", db_get_uuid(row, "job"));
    add_uuid(item, "group", db_get_uuid(row, "about_group"));
    json_add_integer(item, "attempts", db_get_int(row, "attempts"));
    json_add_text(item, "detail", detail_of(row, arena));
    json_add_time(item, "run_at", db_get_time(row, "run_at"));
    json_add_time(item, "created_at", db_get_time(row, "created_at"));
}

static bool run_list(PendingCall *call, Error *err)
{
    const CallsRequest *request = call->state;
    Pg *pg = call_pg(call, err);
    if (!pg)
        return false;
    SCOPED(DbCall) list = db_call(pg, "read_calls");
    SCOPED(DbCall) count = find_calls(pg, call, NULL, MAX_COUNTED);
    int64_t found;
    Uuid last = {0}, shown = {0};
    if (!run_on_calls(call, request->limit + 1, &list, &found, &last, err) || !call_run(call, &count, err))
        return false;
    cJSON *reply = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(reply, "items");
    DB_EACH_ROW (row, &list)
        if (row.index < request->limit) {
            add_call(items, row, &call->arena);
            shown = db_get_uuid(row, "id");
        }
    add_uuid(reply, "next", found <= request->limit ? (Uuid){0} : *shown.text ? shown : last);
    json_add_integer(reply, "total", (int64_t)db_row_count(&count));
    return call_answer(call, 200, reply);
}

static const Setting LIST_PARAMETERS[] = {
    {PARAMETER(CallsRequest, state, SETTING_CHOICE), .choices = STATE_CHOICES},
    {PARAMETER(CallsRequest, callback, SETTING_TEXT), .max = 200},
    {PARAMETER(CallsRequest, queue, SETTING_TEXT), .max = 200},
    {PARAMETER(CallsRequest, cursor, SETTING_TEXT), .check = parameters_check_cursor},
    {PARAMETER(CallsRequest, limit, SETTING_COUNT), "100", .min = 1, .max = 1000},
    {0},
};
const Operation LIST_CALLS = {LIST_PARAMETERS, sizeof(CallsRequest), .run = run_list};

static bool prepare_change(PendingCall *call, Error *err)
{
    const CallsRequest *request = call->state;
    return request->id || request->callback || request->queue || request->all ||
           error_set(err, ERROR_USAGE, "say which calls, with id, callback or queue, or send all=true");
}

static bool change_calls(PendingCall *call, const char *function, int status, Error *err)
{
    CallsRequest *request = call->state;
    int64_t found;
    do {
        SCOPED(DbCall) change = db_call(call_pg(call, err), function);
        Uuid last = {0};
        if (!change.pg || !run_on_calls(call, STEP_ROWS, &change, &found, &last, err))
            return false;
        request->changed += db_get_int(db_row(&change), "total");
        request->cursor = arena_strdup(&call->arena, last.text);
    } while (found == STEP_ROWS && call_next_step(call));
    cJSON *reply = cJSON_CreateObject();
    json_add_integer(reply, "calls", request->changed);
    cJSON_AddBoolToObject(reply, "completed", found < STEP_ROWS);
    return call_answer(call, status, reply);
}

/* A call that waits is sent early only if it is named. */
static bool run_retry(PendingCall *call, Error *err)
{
    CallsRequest *request = call->state;
    request->state = request->id ? ANY_CALL : FAILED_CALLS;
    return change_calls(call, "retry_calls", 202, err);
}

static bool run_drop(PendingCall *call, Error *err)
{
    return change_calls(call, "drop_calls", 200, err);
}

static const Setting CHANGE_PARAMETERS[] = {
    {PARAMETER(CallsRequest, id, SETTING_TEXT), .check = check_id},
    {PARAMETER(CallsRequest, callback, SETTING_TEXT), .max = 200},
    {PARAMETER(CallsRequest, queue, SETTING_TEXT), .max = 200},
    {PARAMETER(CallsRequest, all, SETTING_BOOL)},
    {0},
};
const Operation RETRY_CALLS = {CHANGE_PARAMETERS, sizeof(CallsRequest), prepare_change,
                               run_retry,         .is_long = true,      .affects_workers = true};
const Operation DROP_CALLS = {CHANGE_PARAMETERS, sizeof(CallsRequest), prepare_change,
                              run_drop,          .is_long = true,      .affects_workers = true};
