/* The routes under /v1/groups, and the check of a post's group. */
#include "db/groups.h"
#include "../operation.h"
#include "../parameters.h"
#include "util/text.h"

#include <inttypes.h>

typedef enum { UNTIL_COMPLETE, UNTIL_SIGNAL } Until;

typedef struct {
    Micros wait;
    Until until;
    bool output;
    const char *callback;
    int64_t jobs;
} GroupRequest;

static bool prepare_id(PendingCall *call, Error *err)
{
    Span id = span_of(call->task->subject);
    call->deadline += ((GroupRequest *)call->state)->wait;
    return uuid_is_valid(id) || error_set(err, ERROR_NOT_FOUND, "there is no group \"%s\"", text_excerpt(id).text);
}

/*
 * A group can have the counts and the output of any queue. So but for its maker, only a token with every queue may read
 * it: one that may read, or any if no token made the group. Posting to a group that no token made shows nothing.
 */
static bool may_use(const Task *task, const GroupFacts *group)
{
    const TokenConfig *token = task->token;
    if (!token || span_is(span_of(group->token), token->name))
        return true;
    if (task->operation == &GET_GROUP && (token->permissions & MAY_READ))
        return token_has_all_queues(token);
    return !group->token && (task->operation == &CHECK_GROUP || token_has_all_queues(token));
}

static bool check_access(const Task *task, const GroupFacts *group, Error *err)
{
    if (!group->is_known)
        return error_set(err, ERROR_NOT_FOUND, "there is no group %s: POST /v1/groups makes one", group->id);
    return may_use(task, group) || error_set(err, ERROR_FORBIDDEN, "the group belongs to another token");
}

static void add_id(cJSON *reply, const char *id)
{
    Uuid lower = {0};
    for (size_t i = 0; i < UUID_LENGTH; i++)
        lower.text[i] = (char)(id[i] | ' '); /* digits and dashes have that bit already */
    json_add_text(reply, "id", lower.text);
}

static cJSON *report_group(PendingCall *call, const GroupFacts *group, Error *err)
{
    Pg *pg = loan_pg(&call->loan, TRANSACTION_SNAPSHOT, err);
    SCOPED(DbCall) jobs = db_call(pg, "count_group_jobs");
    SCOPED(DbCall) rows = db_call(pg, "read_group_counts");
    SCOPED(DbCall) output = db_call(pg, "read_group_output");
    DbCall *calls[] = {&jobs, &rows, &output};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        db_arg(calls[i], "wanted", db_uuid(group->id));
    if (!pg || !db_run_all(calls, COUNT_OF(calls), err))
        return NULL;

    cJSON *reply = cJSON_CreateObject();
    add_id(reply, group->id);
    cJSON_AddBoolToObject(reply, "closed", group->expected_jobs >= 0);
    cJSON_AddBoolToObject(reply, "at_end", group->has_ended);
    cJSON_AddBoolToObject(reply, "signalled", group->signalled);
    cJSON *job_counts = cJSON_AddObjectToObject(reply, "jobs");
    if (group->expected_jobs >= 0)
        json_add_integer(job_counts, "expected", group->expected_jobs);
    else
        cJSON_AddNullToObject(job_counts, "expected");
    json_add_integer(job_counts, "seen", db_get_int(db_row(&jobs), "jobs"));
    json_add_integer(job_counts, "ended", db_get_int(db_row(&jobs), "ended_jobs"));

    Counts counts = {0};
    DB_EACH_ROW (row, &rows)
        counts_add_row(&counts, row);
    counts.of[COUNT_WRITTEN] = counts_unaccounted(&counts);
    cJSON_AddItemToObject(reply, "counts", counts_to_json(&counts, COUNT_FORGOTTEN));
    cJSON *lines = cJSON_AddArrayToObject(reply, "output");
    DB_EACH_ROW (row, &output)
        cJSON_AddItemToArray(lines, cJSON_CreateString(db_get_text(row, "line")));
    return reply;
}

/* `reports` holds those of this poll by id, so that a group which many wait for is read once. */
static bool answer_if_ready(PendingCall *call, const GroupFacts *group, cJSON *reports, PendingCall *reader, Error *err)
{
    const GroupRequest *request = call->state;
    bool is_check = call->task->operation == &CHECK_GROUP;
    Error refusal;
    if (!check_access(call->task, group, &refusal) ||
        (is_check && group->has_ended &&
         !error_set(&refusal, ERROR_CONFLICT, "group %s has ended, and takes no more jobs", group->id))) {
        call_fail(call, &refusal);
    } else if (is_check) {
        call_answer(call, 200, cJSON_CreateObject());
    } else if (call->is_last_chance || group->has_ended || (request->until == UNTIL_SIGNAL && group->signalled)) {
        if (!json_get(reports, group->id) &&
            !cJSON_AddItemToObject(reports, group->id, report_group(reader, group, err)))
            return false;
        call->task->shows_group = true;
        call_answer(call, 200, cJSON_CreateObjectReference(json_get(reports, group->id)->child));
    }
    return true;
}

static bool poll_groups(PendingCall *const *calls, size_t count, Error *err)
{
    SCOPED(Arena) arena = {0};
    GroupFacts *groups = arena_zeroed(&arena, count, sizeof *groups);
    for (size_t i = 0; i < count; i++)
        groups[i].id = calls[i]->task->subject;
    Pg *pg = call_pg(calls[0], err);
    bool succeeded = pg && db_read_groups(pg, groups, count, &arena, err);
    AUTO(cJSON) reports = cJSON_CreateObject();
    for (size_t i = 0; succeeded && i < count; i++)
        succeeded = answer_if_ready(calls[i], &groups[i], reports, calls[0], err);
    return succeeded;
}

static const char *const UNTIL_CHOICES[] = {[UNTIL_COMPLETE] = "complete", [UNTIL_SIGNAL] = "signal", NULL};
static const Setting WAIT_PARAMETERS[] = {
    {PARAMETER(GroupRequest, wait, SETTING_SECONDS), .max = MAX_REQUEST_WAIT},
    {PARAMETER(GroupRequest, until, SETTING_CHOICE), .choices = UNTIL_CHOICES},
    {0},
};
const Operation GET_GROUP = {WAIT_PARAMETERS, sizeof(GroupRequest), prepare_id, .poll = poll_groups};
const Operation CHECK_GROUP = {NULL, sizeof(GroupRequest), prepare_id, .poll = poll_groups};

static bool check_callback(const PendingCall *call, const char *callback, Error *err)
{
    const TokenConfig *token = call->task->token;
    if (token && !token_lists(token->parameters, "callback"))
        return error_set(err, ERROR_FORBIDDEN, "this token may not set \"callback\"; add it to the token's parameters");
    return config_callback(call->config, callback) ||
           error_set(err, ERROR_USAGE, "callback \"%s\" is not in the configuration: add a [callback] section",
                     text_excerpt(span_of(callback)).text);
}

static bool prepare_create(PendingCall *call, Error *err)
{
    static const Setting BODY[] = {{PARAMETER(GroupRequest, output, SETTING_BOOL)},
                                   {PARAMETER(GroupRequest, callback, SETTING_TEXT), .max = 200},
                                   {0}};
    GroupRequest *request = call->state;
    request->output = true;
    return parameters_read_body(call->task, BODY, (Names){0}, request, &call->arena, err) &&
           (!request->callback || check_callback(call, request->callback, err));
}

static bool run_create(PendingCall *call, Error *err)
{
    const GroupRequest *request = call->state;
    SCOPED(DbCall) create = db_call(NULL, "create_group");
    db_arg(&create, "token_name", db_text(call->task->token ? call->task->token->name : NULL));
    db_arg(&create, "keep_output", db_bool(request->output));
    db_arg(&create, "callback_name", db_text(request->callback));
    if (!call_run(call, &create, err))
        return false;
    cJSON *reply = cJSON_CreateObject();
    add_id(reply, db_get_uuid(db_row(&create), "id").text);
    return call_answer(call, 201, reply);
}

const Operation CREATE_GROUP = {NULL, sizeof(GroupRequest), prepare_create, run_create};

static bool prepare_close(PendingCall *call, Error *err)
{
    static const Setting BODY[] = {{PARAMETER(GroupRequest, jobs, SETTING_COUNT), .max = INT64_C(1) << 48}, {0}};
    GroupRequest *request = call->state;
    request->jobs = -1;
    if (!parameters_read_body(call->task, BODY, (Names){0}, request, &call->arena, err))
        return false;
    if (request->jobs < 0)
        return error_set(err, ERROR_USAGE, "jobs is missing: send {\"jobs\": n}, the number posted to the group");
    return prepare_id(call, err);
}

static bool read_group(PendingCall *call, GroupFacts *group, Error *err)
{
    Pg *pg = call_pg(call, err);
    return pg && db_read_groups(pg, group, 1, &call->arena, err) && check_access(call->task, group, err);
}

/* Until the group has ended, closing it again corrects the number. */
static bool run_close(PendingCall *call, Error *err)
{
    int64_t jobs = ((GroupRequest *)call->state)->jobs;
    GroupFacts group = {call->task->subject};
    SCOPED(DbCall) close = db_call(NULL, "close_group");
    db_arg(&close, "wanted", db_uuid(group.id));
    db_arg(&close, "jobs", db_int(jobs));
    call->task->shows_group = true;
    if (!read_group(call, &group, err) || !call_run(call, &close, err) || !read_group(call, &group, err))
        return false;
    if (group.expected_jobs == jobs)
        return call_answer(call, 200, report_group(call, &group, err));
    if (group.has_ended)
        return error_set(err, ERROR_CONFLICT, "the group was closed with %" PRId64 " jobs, and has ended",
                         group.expected_jobs);
    return error_set(err, ERROR_CONFLICT, "jobs is %" PRId64 ", but the group already has %" PRId64, jobs,
                     group.seen_jobs);
}

const Operation CLOSE_GROUP = {NULL, sizeof(GroupRequest), prepare_close, run_close, .affects_workers = true};
