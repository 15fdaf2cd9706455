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

static bool prepare_id(Execution *exec, Error *err)
{
    Span id = span_of(exec->task->subject);
    exec->deadline += ((GroupRequest *)exec->state)->wait;
    return uuid_is_valid(id) || error_set(err, ERROR_NOT_FOUND, "there is no group \"%s\"", text_excerpt(id).text);
}

/*
 * The token that made a group may use it. A group can show the counts and the output of any queue, so another token
 * needs every queue, and also `may = read` if a token made the group. Any token may post to a group that none made.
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

static cJSON *report_group(Execution *exec, const GroupFacts *group, Error *err)
{
    Pg *pg = loan_pg(&exec->loan, TRANSACTION_SNAPSHOT, err);
    SCOPED(DbCall) jobs = db_call(pg, "count_group_jobs");
    SCOPED(DbCall) rows = db_call(pg, "read_group_counts");
    SCOPED(DbCall) output = db_call(pg, "read_group_output");
    DbCall *reads[] = {&jobs, &rows, &output};
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        db_arg(reads[i], "wanted", db_uuid(group->id));
    if (!pg || !db_run_all(reads, COUNT_OF(reads), err))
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
        json_append_text(lines, db_get_text(row, "line"));
    return reply;
}

/* `reports` holds those of this poll by id, so that a group which many wait for is read once. */
static bool answer_if_ready(Execution *exec, const GroupFacts *group, cJSON *reports, Execution *reader, Error *err)
{
    const GroupRequest *request = exec->state;
    bool is_check = exec->task->operation == &CHECK_GROUP;
    Error refusal;
    if (!check_access(exec->task, group, &refusal) ||
        (is_check && group->has_ended &&
         !error_set(&refusal, ERROR_CONFLICT, "group %s has ended, and takes no more jobs", group->id))) {
        exec_fail(exec, &refusal);
    } else if (is_check) {
        exec_answer(exec, 200, cJSON_CreateObject());
    } else if (exec->is_last_chance || group->has_ended || (request->until == UNTIL_SIGNAL && group->signalled)) {
        if (!json_get(reports, group->id) &&
            !cJSON_AddItemToObject(reports, group->id, report_group(reader, group, err)))
            return false;
        exec->task->shows_group = true;
        exec_answer(exec, 200, cJSON_CreateObjectReference(json_get(reports, group->id)->child));
    }
    return true;
}

static bool poll_groups(Execution *const *execs, size_t count, Error *err)
{
    SCOPED(Arena) arena = {0};
    GroupFacts *groups = arena_zeroed(&arena, count, sizeof *groups);
    for (size_t i = 0; i < count; i++)
        groups[i].id = execs[i]->task->subject;
    Pg *pg = exec_pg(execs[0], err);
    bool succeeded = pg && db_read_groups(pg, groups, count, &arena, err);
    AUTO(cJSON) reports = cJSON_CreateObject();
    for (size_t i = 0; succeeded && i < count; i++)
        succeeded = answer_if_ready(execs[i], &groups[i], reports, execs[0], err);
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

static bool check_callback(const Execution *exec, const char *callback, Error *err)
{
    const TokenConfig *token = exec->task->token;
    if (token && !token_lists(token->parameters, "callback"))
        return error_set(err, ERROR_FORBIDDEN, "this token may not set \"callback\"; add it to the token's parameters");
    return config_callback(exec->config, callback) ||
           error_set(err, ERROR_USAGE, "callback \"%s\" is not in the configuration: add a [callback] section",
                     text_excerpt(span_of(callback)).text);
}

static bool prepare_create(Execution *exec, Error *err)
{
    static const Setting BODY[] = {{PARAMETER(GroupRequest, output, SETTING_BOOL)},
                                   {PARAMETER(GroupRequest, callback, SETTING_TEXT), .max = 200},
                                   {0}};
    GroupRequest *request = exec->state;
    request->output = true;
    return parameters_read_body(exec->task, BODY, (Names){0}, request, &exec->arena, err) &&
           (!request->callback || check_callback(exec, request->callback, err));
}

static bool run_create(Execution *exec, Error *err)
{
    const GroupRequest *request = exec->state;
    SCOPED(DbCall) create = db_call(NULL, "create_group");
    db_arg(&create, "token_name", db_text(exec->task->token ? exec->task->token->name : NULL));
    db_arg(&create, "keep_output", db_bool(request->output));
    db_arg(&create, "callback_name", db_text(request->callback));
    if (!exec_call(exec, &create, err))
        return false;
    cJSON *reply = cJSON_CreateObject();
    add_id(reply, db_get_uuid(db_row(&create), "id").text);
    return exec_answer(exec, 201, reply);
}

const Operation CREATE_GROUP = {NULL, sizeof(GroupRequest), prepare_create, run_create};

static bool prepare_close(Execution *exec, Error *err)
{
    static const Setting BODY[] = {{PARAMETER(GroupRequest, jobs, SETTING_COUNT), .max = INT64_C(1) << 48}, {0}};
    GroupRequest *request = exec->state;
    request->jobs = -1;
    if (!parameters_read_body(exec->task, BODY, (Names){0}, request, &exec->arena, err))
        return false;
    if (request->jobs < 0)
        return error_set(err, ERROR_USAGE, "jobs is missing: send {\"jobs\": n}, the number posted to the group");
    return prepare_id(exec, err);
}

static bool read_group(Execution *exec, GroupFacts *group, Error *err)
{
    Pg *pg = exec_pg(exec, err);
    return pg && db_read_groups(pg, group, 1, &exec->arena, err) && check_access(exec->task, group, err);
}

/* Until the group has ended, closing it again corrects the number. */
static bool run_close(Execution *exec, Error *err)
{
    int64_t jobs = ((GroupRequest *)exec->state)->jobs;
    GroupFacts group = {exec->task->subject};
    SCOPED(DbCall) close = db_call(NULL, "close_group");
    db_arg(&close, "wanted", db_uuid(group.id));
    db_arg(&close, "jobs", db_int(jobs));
    exec->task->shows_group = true;
    if (!read_group(exec, &group, err) || !exec_call(exec, &close, err) || !read_group(exec, &group, err))
        return false;
    if (group.expected_jobs == jobs)
        return exec_answer(exec, 200, report_group(exec, &group, err));
    if (group.has_ended)
        return error_set(err, ERROR_CONFLICT, "the group was closed with %" PRId64 " jobs, and has ended",
                         group.expected_jobs);
    return error_set(err, ERROR_CONFLICT, "jobs is %" PRId64 ", but the group already has %" PRId64, jobs,
                     group.seen_jobs);
}

const Operation CLOSE_GROUP = {NULL, sizeof(GroupRequest), prepare_close, run_close, .affects_workers = true};
