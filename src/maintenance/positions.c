/* One sync: lists the local lanes, asks PostgreSQL about them in one round trip, and acts on the answers. */
#include "positions.h"

#include "db/schema.h"

#define SYNC_INTERVAL (400 * MILLISECOND)

void positions_open(Positions *positions, const Process *process)
{
    recovery_open(&positions->recovery, process->stores);
    positions->trimmer = trimmer_start();
}

void positions_close(Positions *positions)
{
    trimmer_stop(positions->trimmer);
    recovery_close(&positions->recovery);
    VECTOR_FREE(&positions->lanes);
    VECTOR_FREE(&positions->queues);
}

bool positions_are_due(const Positions *positions, const Context *context)
{
    return clock_steady() >= positions->pace.run_at || (context->pool && !pool_is_idle(context->pool));
}

static void list_lanes(Positions *positions, const Queues *queues)
{
    SCOPED(LocalLanes) lanes = {0};
    positions->lanes.count = positions->queues.count = 0;
    for (size_t i = 0; i < queues_count(queues); i++) {
        size_t before = lanes.count;
        local_lanes_add(&lanes, queues_at(queues, i));
        VECTOR_PUSH(&positions->queues, (QueueLanes){queues_at(queues, i), .count = lanes.count - before});
    }
    VECTOR_EACH (lane, &lanes)
        VECTOR_PUSH(&positions->lanes, (SyncedLane){*lane});
    size_t first = 0;
    VECTOR_EACH (queue, &positions->queues) {
        queue->items = queue->count ? positions->lanes.items + first : NULL;
        first += queue->count;
    }
}

/* Tells a shared store of a lane that PostgreSQL has heard to be longer than this process finds it. */
static void expect_tail(const Positions *positions, const Queues *queues, DbRow row)
{
    Queue *queue = queues_find(queues, span_of(db_get_text(row, "queue")));
    if (!queue || queue_index(queue) >= positions->queues.count)
        return;
    LaneId id = db_get_int(row, "id");
    uint64_t jobs = (uint64_t)db_get_int(row, "tail_jobs");
    VECTOR_EACH (lane, &positions->queues.items[queue_index(queue)])
        if (lane->local.info.id == id && lane->local.info.tail.jobs >= jobs)
            return;
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue_spool(queue, kind))
            spool_expect_tail(queue_spool(queue, kind), db_get_text(row, "server"), id, db_get_position(row).start,
                              jobs, (uint64_t)db_get_int(row, "tail_rows"));
}

static bool check_recovery(Positions *positions, const Context *context, int64_t installation, Error *err)
{
    Recovery *recovery = &positions->recovery;
    VECTOR_EACH (lanes, &positions->queues)
        recovery_mark_foreign(recovery, lanes, installation);
    recovery->installation = installation;
    VECTOR_EACH (lanes, &positions->queues)
        if (!recovery_check_queue(recovery, context, lanes, err))
            return false;
    recovery_save(recovery, context->process);
    return true;
}

static void confirm_and_trim(Positions *positions, const Context *context, Micros listed_at)
{
    Spools to_trim = {0};
    VECTOR_EACH (lane, &positions->lanes) {
        const LocalLane *local = &lane->local;
        if (!recovery_is_undecided(&positions->recovery, lane))
            spool_confirm_position(local->spool, local->info.id, local->info.position, lane->position);
    }
    VECTOR_EACH (lanes, &positions->queues)
        for (StoreKind store = 0; store < STORE_KINDS; store++)
            if (queue_spool(lanes->queue, store) && !queue_is_blocked_by(lanes->queue, BLOCKED_BY_RECOVERY))
                VECTOR_PUSH(&to_trim, queue_spool(lanes->queue, store));
    VECTOR_EACH (spool, &to_trim)
        spool_set_installation(*spool, positions->recovery.installation, listed_at);
    trimmer_request(positions->trimmer, to_trim, context->config->server.history);
}

bool positions_sync(Positions *positions, const Context *context, Error *err)
{
    Process *process = context->process;
    Micros began = clock_steady();
    Pg *pg = context_pg(context, err);
    if (!pg)
        return false;
    /* The lanes are listed first, so that a position is never older than the `oldest` that it is compared with. */
    list_lanes(positions, process->queues);
    SCOPED(DbCall) installation = db_call(pg, "read_installation");
    db_arg(&installation, "own_build", db_text(SCHEMA_BUILD));
    SCOPED(DbCall) stored = db_call(pg, "read_positions");
    VECTOR_EACH (lane, &positions->lanes)
        db_append(&stored, "lane_ids", db_int(lane->local.info.id));
    SCOPED(DbCall) silent = db_call(pg, "read_silent_lanes");
    DbCall *calls[] = {&installation, &stored, context->config->redis.count ? &silent : NULL};
    if (!db_run_all(calls, COUNT_OF(calls), err))
        return false;

    DB_EACH_ROW (row, &stored) {
        SyncedLane *lane = &positions->lanes.items[db_get_int(row, "index") - 1];
        lane->has_position = true;
        lane->position = db_get_position(row);
    }
    int64_t id = db_get_int(db_row(&installation), "installation");
    if (!check_recovery(positions, context, id, err))
        return false;
    confirm_and_trim(positions, context, began);
    DB_EACH_ROW (row, &silent)
        expect_tail(positions, process->queues, row);
    if (atomic_exchange(&process->installation, id) != id)
        wakeup_signal(&process->work);
    pace_note_idle_run(&positions->pace, context, began, SYNC_INTERVAL);
    return true;
}

bool positions_recover(Positions *positions, const Context *context, Queue *queue, RecoverChoice choice, Error *err)
{
    return positions_sync(positions, context, err) &&
           recovery_apply(&positions->recovery, context, &positions->queues.items[queue_index(queue)], choice, err);
}
