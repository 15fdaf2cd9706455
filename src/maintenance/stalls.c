/* Turns what pg_stat_activity and pg_locks show into reasons. */
#include "stalls.h"

#include "queue/lanes.h"

/* Batches wait for each other now and then, and that is no reason to call a queue blocked. */
#define NOTABLE_LOCK_WAIT (500 * MILLISECOND)
/* A batch that gave up on a lock soon waits for it again, so the lock stays the queue's reason for this long. */
#define LOCK_MEMORY (5 * SECOND)

static const char STANDBY_REASON[] = "a commit waits for a synchronous standby. Bring the standby back, or take it out "
                                     "of synchronous_standby_names";

static bool has_backlog(Queue *queue)
{
    SCOPED(LocalLanes) lanes = {0};
    local_lanes_add(&lanes, queue);
    VECTOR_EACH (lane, &lanes)
        if (lane->info.position.start.jobs < lane->info.tail.jobs)
            return true;
    return false;
}

static void report_standby(const Queues *queues, const BusyQueues *busy, bool waits)
{
    for (size_t i = 0; i < queues_count(queues); i++)
        if (!waits || has_backlog(queues_at(queues, i)))
            queue_set_blocked(queues_at(queues, i), BLOCKED_BY_STANDBY, waits ? STANDBY_REASON : NULL);
    for (size_t i = 0; waits && i < busy->count; i++)
        queue_set_blocked(busy->items[i], BLOCKED_BY_STANDBY, STANDBY_REASON);
}

/* A queue whose batches give up early has none waiting, so for that one the locks on its table count too. */
static void ask_about_locks(DbCall *call, Queue *queue)
{
    AUTO(QueueView) view = queue_view(queue);
    bool has_failed = queue_is_blocked_by(queue, BLOCKED_BY_BATCH);
    bool has_table = view->settings && view->settings->target.is_described && !view->settings->target.is_function;
    db_append(call, "queues", db_text(queue_name(queue)));
    db_append(call, "min_waits", db_interval(has_failed ? 0 : NOTABLE_LOCK_WAIT));
    db_append(call, "targets", db_text(has_failed && has_table ? view->settings->target.name : NULL));
}

static void explain_lock(DbRow row, Buffer *out)
{
    const char *user = db_get_text(row, "holder_user"), *application = db_get_text(row, "holder_application");
    Micros since = db_get_time(row, "holder_since");
    buffer_printf(out, "a batch waits for a lock that backend %d holds (user %s", (int)db_get_int(row, "holder_pid"),
                  user ? user : "unknown");
    if (application)
        buffer_printf(out, ", application %s", application);
    if (since != NEVER)
        buffer_printf(out, ", in a transaction since %s", clock_format(since).text);
    buffer_add_char(out, ')');
}

static void report_locks(Stalls *stalls, const Queues *queues, const DbCall *waits)
{
    Micros now = clock_monotonic();
    while (stalls->lock_seen_at.count < queues_count(queues))
        VECTOR_PUSH(&stalls->lock_seen_at, 0);
    DB_EACH_ROW (row, waits) {
        Queue *queue = queues_find_any(queues, span_of(db_get_text(row, "queue")));
        SCOPED(Buffer) reason = {0};
        explain_lock(row, &reason);
        queue_set_blocked(queue, BLOCKED_BY_LOCK, buffer_text(&reason));
        stalls->lock_seen_at.items[queue_index(queue)] = now;
    }
    for (size_t i = 0; i < stalls->lock_seen_at.count; i++) {
        Micros *seen_at = &stalls->lock_seen_at.items[i];
        Queue *queue = queues_at(queues, i);
        if (*seen_at && *seen_at < now &&
            (now > *seen_at + LOCK_MEMORY || !queue_is_blocked_by(queue, BLOCKED_BY_BATCH))) {
            queue_set_blocked(queue, BLOCKED_BY_LOCK, NULL);
            *seen_at = 0;
        }
    }
}

static bool check(Stalls *stalls, const Context *context, const BusyQueues *busy, Error *err)
{
    const Queues *queues = context->process->queues;
    Pg *pg = context_pg(context, err);
    bool waits_for_standby;
    if (!pg || !pool_renew_leases(context->pool, pg, err) ||
        !pool_watch_backends(context->pool, pg, &waits_for_standby, err))
        return false;
    if (waits_for_standby || stalls->waits_for_standby)
        report_standby(queues, busy, waits_for_standby);
    stalls->waits_for_standby = waits_for_standby;

    SCOPED(DbCall) waits = db_call(pg, "read_lock_waits");
    VECTOR_EACH (queue, busy)
        if (!queue_is_blocked_by(*queue, BLOCKED_BY_BATCH))
            ask_about_locks(&waits, *queue);
    for (size_t i = 0; i < queues_count(queues); i++)
        if (queue_is_blocked_by(queues_at(queues, i), BLOCKED_BY_BATCH))
            ask_about_locks(&waits, queues_at(queues, i));
    if (db_appended(&waits) && !db_run(&waits, err))
        return false;
    report_locks(stalls, queues, &waits);
    return true;
}

bool stalls_check(Stalls *stalls, const Context *context, Error *err)
{
    if (!context->pool)
        return true;
    BusyQueues busy = {0};
    pool_list_busy_queues(context->pool, &busy);
    bool checked = check(stalls, context, &busy, err);
    VECTOR_FREE(&busy);
    return checked;
}

void stalls_free(Stalls *stalls)
{
    VECTOR_FREE(&stalls->lock_seen_at);
}
