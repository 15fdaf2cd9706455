/* One review: reads how the claims stand, and then changes all that must change, together. */
#include "claims.h"

#include "queue/gate.h"

#include <unistd.h>

/* For the appends that went the old way. If they take longer, the next review tries again. */
#define MAX_SETTLING (100 * MILLISECOND)

typedef VECTOR(Queue *) QueueList;

/* Its `pg` is NULL while there is no connection. */
static DbCall process_call(const Context *context, const char *function, Error *err)
{
    return db_process_call(context_pg(context, err), function, context->process->name);
}

static bool is_storing(Queue *queue, bool in_shared_stores)
{
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue_spool(queue, kind) && store_traits(kind).shared == in_shared_stores &&
            spool_is_storing(queue_spool(queue, kind)))
            return true;
    return false;
}

/* Adds to the call those of the queues whose appends to such stores have all come back. */
static void add_settled(DbCall *call, const QueueList *queues, bool in_shared_stores)
{
    Micros deadline = clock_monotonic() + MAX_SETTLING;
    VECTOR_EACH (queue, queues) {
        while (is_storing(*queue, in_shared_stores) && clock_monotonic() < deadline)
            usleep(MILLISECOND);
        if (!is_storing(*queue, in_shared_stores))
            db_append(call, "queues", db_text(queue_name(*queue)));
    }
}

static Queue *queue_of(const Context *context, DbRow row)
{
    return queues_find(context->process->queues, span_of(db_get_text(row, "queue")));
}

/* The lanes that a queue has from now on belong to the new epoch. */
static void end_own_lanes(Queue *queue)
{
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue_spool(queue, kind) && !store_traits(kind).shared)
            spool_end_lanes(queue_spool(queue, kind));
}

/* No post may reach the journal while an earlier one is on its way to PostgreSQL, so the gates are closed meanwhile. */
static bool take(const Context *context, const QueueList *queues, Error *err)
{
    if (!queues->count)
        return true;
    SCOPED(DbCall) call = process_call(context, "take_claims", err);
    if (!call.pg)
        return false;
    VECTOR_EACH (queue, queues)
        if (queue_gate(*queue) == GATE_SHARED)
            queue_turn_gate(*queue, GATE_CLOSED);
    add_settled(&call, queues, true);
    bool ran = !db_appended(&call) || db_run(&call, err);
    DB_EACH_ROW (row, &call)
        if (queue_gate(queue_of(context, row)) == GATE_CLOSED) {
            end_own_lanes(queue_of(context, row));
            queue_turn_gate(queue_of(context, row), GATE_OWN);
            log_debug("queue %s: no other process takes it, so its jobs stay in this one", db_get_text(row, "queue"));
        }
    VECTOR_EACH (queue, queues)
        if (queue_gate(*queue) == GATE_CLOSED)
            queue_turn_gate(*queue, GATE_SHARED);
    return ran;
}

static void share(Queue *queue)
{
    AUTO(QueueView) view = queue_view(queue);
    if (!queue_has_gate(view) || queue_gate(queue) == GATE_SHARED)
        return;
    queue_turn_gate(queue, GATE_SHARED);
    log_info("queue %s: other processes take it too, so its jobs go through PostgreSQL, in one order",
             queue_name(queue));
}

void claims_abandon(const Process *process)
{
    for (size_t i = 0; process->roles.takes_posts && i < queues_count(process->queues); i++)
        share(queues_at(process->queues, i));
}

/* `call` already has the names of queues that this process does not know. */
static bool release(const Context *context, Heartbeat *heartbeat, const QueueList *queues, DbCall *call, Error *err)
{
    VECTOR_EACH (queue, queues)
        share(*queue);
    add_settled(call, queues, false);
    return !db_appended(call) || (heartbeat_send(heartbeat, context, err) && db_run(call, err));
}

static void report_stranded(Queue *queue, const char *owner)
{
    Error why;
    error_set(
        &why, ERROR_CONFLICT,
        "the queue is ordered, and earlier rows are in the journal of %s, which has gone. Start weir on that data "
        "directory or, if it is lost, POST /v1/queues/%s/resume?recover=forget",
        owner ? owner : "", queue_name(queue));
    queue_set_blocked(queue, BLOCKED_BY_ORDER, owner ? why.message : NULL);
}

static bool is_wanted(const Process *process, Queue *queue)
{
    AUTO(QueueView) view = queue_view(queue);
    return process->roles.takes_posts && queue_has_gate(view);
}

bool claims_review(Claims *claims, const Context *context, Heartbeat *heartbeat, Error *err)
{
    const Process *process = context->process;
    SCOPED(DbCall) review = process_call(context, "review_claims", err);
    for (size_t i = 0; i < queues_count(process->queues); i++) {
        Queue *queue = queues_at(process->queues, i);
        if (is_wanted(process, queue))
            db_append(&review, "wanted", db_text(queue_name(queue)));
        else if (queue_is_blocked_by(queue, BLOCKED_BY_ORDER))
            report_stranded(queue, NULL);
    }
    if (claims->has_none && !db_appended(&review))
        return true;
    if (!review.pg || !db_run(&review, err))
        return false;
    claims->has_none = !db_row_count(&review);

    QueueList to_take = {0}, to_release = {0};
    SCOPED(DbCall) releasing = process_call(context, "release_claims", err);
    DB_EACH_ROW (row, &review) {
        Queue *queue = queue_of(context, row);
        if (!queue) {
            db_append(&releasing, "queues", db_text(db_get_text(row, "queue")));
            continue;
        }
        report_stranded(queue, db_get_text(row, "stranded_in"));
        bool has_claim = db_get_bool(row, "has_claim"), is_own = queue_gate(queue) == GATE_OWN;
        bool may_claim = db_get_bool(row, "may_claim");
        if (may_claim && !(has_claim && is_own))
            VECTOR_PUSH(&to_take, queue);
        if (!may_claim && (has_claim || is_own))
            VECTOR_PUSH(&to_release, queue);
    }
    bool done = release(context, heartbeat, &to_release, &releasing, err) && take(context, &to_take, err);
    VECTOR_FREE(&to_take);
    VECTOR_FREE(&to_release);
    return done;
}
