/*
 * A table is described again when its fingerprint has changed. Queues take turns at being checked, so that many idle
 * ones cost no more than a few. Nothing depends on their turn coming soon: each batch checks its own table, and so does
 * a post before it is refused.
 */
#include "targets.h"

#define CHECK_INTERVAL (900 * MILLISECOND)
#define MAX_DESCRIBE_TIME (200 * MILLISECOND)
enum { QUEUES_PER_CHECK = 32, JOBS_PER_WAKE = 5000 };

typedef struct {
    Queue *queue;
    QueueView *view;
} Checked;
typedef VECTOR(Checked) CheckList;

static void add_check(const TargetWatch *watch, CheckList *list, Queue *queue)
{
    AUTO(QueueView) view = queue_view(queue);
    if (view->settings && view->settings->target.is_described && queue_index(queue) < watch->states.count &&
        watch->states.items[queue_index(queue)].is_described)
        VECTOR_PUSH(list, (Checked){queue, TAKE(view)});
}

/* Blocked queues do not wait for their turn. */
static void add_turns(TargetWatch *watch, const Queues *queues, CheckList *list)
{
    size_t count = watch->states.count, blocked = 0;
    for (size_t i = 0; i < count; i++) {
        Queue *queue = queues_at(queues, (watch->next + i) % count);
        if (i < QUEUES_PER_CHECK || (queue_is_blocked_by(queue, BLOCKED_BY_TARGET) && blocked++ < QUEUES_PER_CHECK))
            add_check(watch, list, queue);
    }
    watch->next += QUEUES_PER_CHECK;
}

static void check_fingerprints(TargetWatch *watch, const Context *context, const CheckList *list)
{
    Error err;
    Pg *pg = context_pg(context, &err);
    SCOPED(DbCall) call = db_call(pg, "read_fingerprints");
    VECTOR_EACH (checked, list) {
        const TargetConfig *target = &checked->view->settings->target;
        db_append(&call, "targets", db_text(target->name));
        db_append(&call, "are_functions", db_bool(target->is_function));
    }
    /* One target that cannot be looked at fails the call for all, and describing each then finds which. */
    bool was_read = pg && db_run(&call, &err);
    VECTOR_EACH (checked, list) {
        TargetState *state = &watch->states.items[queue_index(checked->queue)];
        const Table *table = state->is_missing ? NULL : checked->view->table;
        DbRow row = {call.result, (int)(checked - list->items)};
        state->is_described = was_read && span_equal(span_of(db_get_text(row, "fingerprint")),
                                                     span_of(table ? table_fingerprint(table) : NULL));
    }
}

static void describe(TargetState *state, const Context *context, Queue *queue)
{
    AUTO(QueueView) view = queue_view(queue);
    if (!view->settings || !view->settings->target.is_described) {
        queue_set_blocked(queue, BLOCKED_BY_TARGET, NULL);
        *state = (TargetState){.is_described = true};
        return;
    }
    Error err;
    Pg *pg = context_pg(context, &err);
    AUTO(Table) table = pg ? table_describe(pg, view->settings, &err) : NULL;
    shared_pg_check(context->connection);
    if (!table &&
        (!shared_pg_is_up(context->connection) || error_is_lock_wait(&err) || strcmp(err.sqlstate, "57014") == 0))
        return; /* not the table's fault */
    *state = (TargetState){.is_described = true, .is_missing = !table};
    bool suits = table && table_check_settings(table, view->settings, &err);
    if (!suits)
        queue_set_blocked(queue, BLOCKED_BY_TARGET, err.message);
    if (table)
        queue_set_table(queue, view, table);
    if (suits)
        queue_set_blocked(queue, BLOCKED_BY_TARGET, NULL);
}

/* A partitioned table's fingerprint changes with its partitions. False if there is more to do at once. */
static bool wake_partition_rows(TargetState *state, const Context *context, Queue *queue)
{
    AUTO(QueueView) view = queue_view(queue);
    if (!view->table || table_traits(view->table)->kind != TABLE_PARTITIONED ||
        state->woken_at_version == view->version)
        return true;
    Error err;
    SCOPED(DbCall) call = db_queue_call(context_pg(context, &err), "wake_partition_rows", queue_name(queue));
    db_arg(&call, "max_jobs", db_int(JOBS_PER_WAKE));
    if (!call.pg || !db_run(&call, &err))
        return true;
    bool has_more = db_get_bool(db_row(&call), "more");
    state->woken_at_version = has_more ? 0 : view->version;
    return !has_more;
}

bool targets_refresh(TargetWatch *watch, const Context *context, Queue *const *requested, size_t count)
{
    const Queues *queues = context->process->queues;
    while (watch->states.count < queues_count(queues))
        VECTOR_PUSH(&watch->states, (TargetState){0});

    Micros began = clock_monotonic();
    CheckList list = {0};
    for (size_t i = 0; i < count; i++)
        add_check(watch, &list, requested[i]);
    if (began >= watch->check_at) {
        add_turns(watch, queues, &list);
        watch->check_at = began + MAX(CHECK_INTERVAL, context->config->server.idle_max);
    }
    if (list.count)
        check_fingerprints(watch, context, &list);
    VECTOR_EACH (checked, &list)
        queue_view_unref(checked->view);
    VECTOR_FREE(&list);

    bool has_more = false;
    Micros deadline = clock_monotonic() + MAX_DESCRIBE_TIME;
    for (size_t i = 0; i < watch->states.count; i++) {
        TargetState *state = &watch->states.items[i];
        if (!state->is_described && clock_monotonic() > deadline)
            return true;
        if (!state->is_described)
            describe(state, context, queues_at(queues, i));
        has_more = !wake_partition_rows(state, context, queues_at(queues, i)) || has_more;
    }
    return has_more;
}

void targets_forget(TargetWatch *watch)
{
    watch->states.count = 0;
}

void targets_free(TargetWatch *watch)
{
    VECTOR_FREE(&watch->states);
}
