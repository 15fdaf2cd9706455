/* The JSON of GET /v1/queues, /v1/history and /v1/workers. */
#include "queue_status.h"
#include "refused.h"
#include "status/history.h"
#include "util/json.h"
#include "util/text.h"
#include "value/example.h"

static void add_seconds(cJSON *object, const char *name, Micros duration)
{
    cJSON_AddNumberToObject(object, name, (double)duration / SECOND);
}

static void add_lanes(cJSON *reply, const QueueStatus *status)
{
    cJSON *lanes = cJSON_AddArrayToObject(reply, "lanes");
    VECTOR_EACH (lane, &status->lanes) {
        cJSON *item = json_append_object(lanes);
        json_add_id(item, "id", lane->id);
        json_add_text(item, "store", lane->store);
        json_add_text(item, "place", lane->server);
        json_add_text(item, "owner", lane->owner);
        json_add_time(item, "seen_at", lane->seen_at);
        cJSON_AddBoolToObject(item, "sealed", lane->sealed);
        json_add_integer(item, "accepted", lane->accepted);
        json_add_integer(item, "pending", lane->pending);
    }
}

static void add_servers(cJSON *reply, Queue *queue)
{
    ServerInfos servers = {0};
    queue_list_servers(queue, &servers);
    cJSON *items = servers.count ? cJSON_AddArrayToObject(reply, "servers") : NULL;
    VECTOR_EACH (server, &servers) {
        cJSON *item = json_append_object(items);
        json_add_text(item, "name", server->name);
        cJSON_AddBoolToObject(item, "draining", server->draining);
        cJSON_AddBoolToObject(item, "reachable", server->reachable);
        json_add_integer(item, "pending", (int64_t)server->pending_rows);
        cJSON_AddBoolToObject(item, "empty", server->reachable && !server->pending_rows);
        json_add_text(item, "problem", server->problem.kind ? server->problem.message : NULL);
    }
    VECTOR_FREE(&servers);
}

static void add_retrying(cJSON *reply, const QueueStatus *status)
{
    const RetryStats *retries = &status->retries;
    if (!retries->rows)
        return;
    cJSON *item = cJSON_AddObjectToObject(reply, "retrying");
    json_add_integer(item, "rows", retries->rows);
    cJSON_AddBoolToObject(item, "more", retries->is_cut);
    json_add_text(item, "job", retries->job);
    json_add_integer(item, "attempts", retries->attempts);
    if (status->max_attempts)
        json_add_integer(item, "max_attempts", status->max_attempts);
    json_add_time(item, "run_at", retries->run_at);
    json_add_text(item, "detail", retries->detail);
}

static void add_last_failure(cJSON *reply, const QueueStatus *status, const History *history)
{
    const FailureStats *failure = &status->last_failure;
    if (!failure->job)
        return;
    cJSON *item = cJSON_AddObjectToObject(reply, "last_failure");
    json_add_text(item, "job", failure->job);
    json_add_time(item, "at", failure->at);
    json_add_text(item, "detail", failure->detail);
    cJSON_AddNumberToObject(item, "share", history_failure_share(history, status->name, &status->counts));
}

static void add_as_of(cJSON *reply, const StatusInput *input)
{
    json_add_time(reply, "as_of", input->stats ? input->stats->as_of : clock_wall());
    json_add_text(reply, "stale", input->stale);
}

static cJSON *queue_to_json(const QueueStatus *status, const StatusInput *input, const Refused *refused)
{
    const ProcessQueue *settings = &status->settings;
    cJSON *reply = cJSON_CreateObject();
    json_add_text(reply, "name", status->name);
    json_add_text(reply, "state", QUEUE_STATE_NAMES[status->state]);
    json_add_text(reply, "reason", status->reason);
    cJSON_AddBoolToObject(reply, "configured", status->is_configured);
    cJSON_AddBoolToObject(reply, "accepting", !status->refusal);
    json_add_text(reply, "refusal", status->refusal);
    refused_add_json(refused, status->name, NULL, reply);
    cJSON_AddBoolToObject(reply, "dropping", status->would_drop || history_has_dropped(input->history, status->name));
    add_retrying(reply, status);
    add_last_failure(reply, status, input->history);
    cJSON *warnings = cJSON_AddArrayToObject(reply, "warnings");
    for (WarningKind kind = 0; kind < WARNING_KINDS; kind++)
        if (status->warnings.of[kind])
            json_append_text(warnings, status->warnings.of[kind]);
    json_add_text(reply, "target", settings->target);
    json_add_text(reply, "store", settings->store);
    json_add_text(reply, "category", settings->category);
    if (settings->process)
        add_seconds(reply, "idempotency_window", settings->idempotency_window);
    else
        cJSON_AddNullToObject(reply, "idempotency_window");
    add_seconds(reply, "oldest_age", status->oldest_age / MILLISECOND * MILLISECOND);
    cJSON_AddItemToObject(reply, "counts", counts_to_json(&status->counts, ROW_COUNTS));
    cJSON_AddBoolToObject(reply, "counted", input->stats != NULL);
    if (input->stale && status->is_in_other_process)
        cJSON_AddNullToObject(reply, "backlog");
    else
        json_add_integer(reply, "backlog", status->backlog);
    history_add_rates(input->history, status->name, reply);
    add_lanes(reply, status);
    if (status->local)
        add_servers(reply, status->local);
    add_as_of(reply, input);
    return reply;
}

/* Only for the columns that a post may set. */
static void add_columns(cJSON *reply, const QueueView *view)
{
    cJSON *items = cJSON_AddArrayToObject(reply, "columns");
    AUTO(ColumnRoles) roles = table_roles(view->table, view->settings);
    for (size_t i = 0; i < table_column_count(view->table); i++) {
        const Column *column = &table_columns(view->table)[i];
        if (!(roles[i] & ROLE_SETTABLE))
            continue;
        cJSON *item = json_append_object(items);
        json_add_text(item, "name", column->name.data);
        json_add_text(item, "type", column->type_name);
        cJSON_AddBoolToObject(item, "required", (roles[i] & ROLE_REQUIRED) != 0);
        cJSON_AddBoolToObject(item, "has_default", column->has_default);
        cJSON_AddBoolToObject(item, "key", (roles[i] & ROLE_KEY) != 0);
        SCOPED(Buffer) example = {0};
        column_add_example(column, &example);
        cJSON_AddRawToObject(item, "example", buffer_text(&example));
    }
}

static bool find_queue(QueueStatuses *statuses, const StatusInput *input, const char *name, Error *err)
{
    return queue_statuses_add(statuses, input, name) ||
           error_set(err, ERROR_NOT_FOUND, "there is no queue \"%s\"", text_excerpt(span_of(name)).text);
}

cJSON *status_report_queue(const StatusInput *input, const char *name, Error *err)
{
    SCOPED(QueueStatuses) statuses = {0};
    if (!find_queue(&statuses, input, name, err))
        return NULL;
    const QueueStatus *status = statuses.list.items;
    SCOPED(Refused) refused = refused_open(input);
    cJSON *reply = queue_to_json(status, input, &refused);
    json_add_text(reply, "mode", status->settings.mode);
    AUTO(QueueView) view = status->local ? queue_view(status->local) : NULL;
    if (view && view->settings && view->table)
        add_columns(reply, view);
    return reply;
}

cJSON *status_report_history(const StatusInput *input, const char *name, Error *err)
{
    SCOPED(QueueStatuses) statuses = {0};
    if (name)
        return find_queue(&statuses, input, name, err) ? history_to_json(input->history, &(Names){&name, 1}) : NULL;
    if (token_has_all_queues(input->token))
        return history_to_json(input->history, NULL);
    /* Not the token's own list, which may name a queue twice. */
    queue_statuses_add_all(&statuses, input);
    Names queues = {arena_zeroed(&statuses.arena, statuses.list.count + 1, sizeof(char *)), 0};
    VECTOR_EACH (status, &statuses.list)
        queues.items[queues.count++] = status->name;
    return history_to_json(input->history, &queues);
}

static void add_permissions(cJSON *reply, const TokenConfig *token)
{
    cJSON *may = cJSON_AddObjectToObject(reply, "may");
    cJSON_AddBoolToObject(may, "post", !token || (token->permissions & MAY_POST));
    cJSON_AddBoolToObject(may, "control", !token || (token->permissions & MAY_CONTROL));
    cJSON_AddBoolToObject(may, "admin", !token);
}

cJSON *status_report_queues(const StatusInput *input)
{
    SCOPED(QueueStatuses) statuses = {0};
    queue_statuses_add_all(&statuses, input);
    cJSON *reply = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(reply, "items");
    SCOPED(Refused) refused = refused_open(input);
    VECTOR_EACH (status, &statuses.list)
        cJSON_AddItemToArray(items, queue_to_json(status, input, &refused));
    add_permissions(reply, input->token);
    json_add_text(reply, "outage", input->outage);
    /* libpq turns such a server down by itself, and gives no code for that. */
    cJSON_AddBoolToObject(reply, "read_only", input->outage && strstr(input->outage, "read-only"));
    json_add_time(reply, "now", clock_wall());
    add_as_of(reply, input);
    return reply;
}

/* A token that lacks some queues sees the workers that are busy with its own, without their totals over all queues. */
static void add_process(cJSON *reply, const TokenConfig *token, const ProcessStats *stats, cJSON *workers)
{
    cJSON *process = json_append_object(json_get(reply, "processes"));
    json_add_text(process, "name", stats->name);
    json_add_time(process, "seen_at", stats->seen_at);
    cJSON_AddBoolToObject(process, "silent", stats->is_silent);
    for (cJSON *worker; (worker = cJSON_DetachItemFromArray(workers, 0));) {
        if (!token_has_queue(token, json_text(worker, "queue"))) {
            cJSON_Delete(worker);
            continue;
        }
        if (!token_has_all_queues(token)) {
            cJSON_DeleteItemFromObjectCaseSensitive(worker, "batches");
            cJSON_DeleteItemFromObjectCaseSensitive(worker, "jobs");
        }
        json_add_text(worker, "process", stats->name);
        cJSON_AddItemToArray(json_get(reply, "items"), worker);
    }
    cJSON_Delete(workers);
}

cJSON *status_report_workers(const StatusInput *input)
{
    const char *own_name = input->process->name;
    cJSON *reply = cJSON_CreateObject();
    cJSON_AddArrayToObject(reply, "items");
    cJSON_AddArrayToObject(reply, "processes");
    add_process(reply, input->token, &(ProcessStats){own_name, clock_wall()},
                input->pool ? pool_describe(input->pool) : NULL);
    for (size_t i = 0; input->stats && i < input->stats->processes.count; i++) {
        const ProcessStats *other = &input->stats->processes.items[i];
        if (strcmp(other->name, own_name) != 0)
            add_process(reply, input->token, other, cJSON_Parse(other->workers));
    }
    add_as_of(reply, input);
    return reply;
}
