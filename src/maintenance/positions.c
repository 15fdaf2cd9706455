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
    return clock_monotonic() >= positions->pace.run_at || (context->pool && !pool_is_idle(context->pool));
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
    SpoolsToTrim to_trim = {0};
    VECTOR_EACH (lane, &positions->lanes) {
        const LocalLane *local = &lane->local;
        if (recovery_is_undecided(&positions->recovery, lane))
            continue;
        spool_confirm_position(local->spool, local->info.id, local->info.position, lane->position);
        if (!store_traits(local->store).shared) /* a copy from a hand-over is not listed, but takes up capacity */
            spool_advance(queue_spool(local->queue, STORE_POSTGRES), local->info.id, lane->position);
    }
    VECTOR_EACH (lanes, &positions->queues)
        for (StoreKind store = 0; store < STORE_KINDS; store++)
            if (queue_spool(lanes->queue, store) && !queue_is_blocked_by(lanes->queue, BLOCKED_BY_RECOVERY))
                VECTOR_PUSH(&to_trim, queue_spool(lanes->queue, store));
    VECTOR_EACH (spool, &to_trim)
        spool_set_installation(*spool, positions->recovery.installation, listed_at);
    trimmer_request(positions->trimmer, to_trim, context->config->server.history);
}

/* Gives each listed lane its position. `also` is another call for the same round trip, or NULL. */
static bool read_positions(Pg *pg, SyncedLane *lanes, size_t count, DbCall *also, int64_t *installation, Error *err)
{
    SCOPED(DbCall) own = db_call(pg, "read_installation");
    db_arg(&own, "own_build", db_text(SCHEMA_BUILD));
    SCOPED(DbCall) stored = db_call(pg, "read_positions");
    for (size_t i = 0; i < count; i++)
        db_append(&stored, "lane_ids", db_int(lanes[i].local.info.id));
    DbCall *calls[] = {&own, &stored, also};
    if (!db_run_all(calls, COUNT_OF(calls), err))
        return false;
    DB_EACH_ROW (row, &stored) {
        SyncedLane *lane = &lanes[db_get_int(row, "index") - 1];
        lane->has_position = true;
        lane->position = db_get_position(row);
    }
    *installation = db_get_int(db_row(&own), "installation");
    return true;
}

bool positions_sync(Positions *positions, const Context *context, Error *err)
{
    Process *process = context->process;
    Micros began = clock_monotonic();
    Pg *pg = context_pg(context, err);
    if (!pg)
        return false;
    /* The lanes are listed first, so that a position is never older than the `oldest` that it is compared with. */
    list_lanes(positions, process->queues);
    SCOPED(DbCall) silent = db_call(pg, "read_silent_lanes");
    int64_t id;
    if (!read_positions(pg, positions->lanes.items, positions->lanes.count,
                        context->config->redis.count ? &silent : NULL, &id, err) ||
        !check_recovery(positions, context, id, err))
        return false;
    confirm_and_trim(positions, context, began);
    DB_EACH_ROW (row, &silent)
        expect_tail(positions, process->queues, row);
    if (atomic_exchange(&process->installation, id) != id)
        wakeup_signal(&process->work);
    pace_note_idle_run(&positions->pace, context, began, SYNC_INTERVAL);
    return true;
}

/* Whether PostgreSQL has each of the queue's lanes just where this process takes it to be. */
static bool is_as_assumed(const Context *context, Queue *queue)
{
    SCOPED(LocalLanes) local = {0};
    local_lanes_add(&local, queue);
    VECTOR(SyncedLane) lanes = {0};
    VECTOR_EACH (lane, &local)
        VECTOR_PUSH(&lanes, (SyncedLane){*lane});
    Error ignored; /* the whole sync meets it again */
    Pg *pg = context_pg(context, &ignored);
    int64_t id;
    bool agrees =
        pg && read_positions(pg, lanes.items, lanes.count, NULL, &id, &ignored) && id == context->process->installation;
    VECTOR_EACH (lane, &lanes) {
        const LaneInfo *info = &lane->local.info;
        agrees = agrees && info->confirmed && lane->position.start.jobs == info->position.start.jobs &&
                 lane->position.row == info->position.row;
    }
    VECTOR_FREE(&lanes);
    return agrees;
}

bool positions_sync_queue(Positions *positions, const Context *context, Queue *queue, Error *err)
{
    return (!queue_is_shared(queue) && is_as_assumed(context, queue)) || positions_sync(positions, context, err);
}

bool positions_recover(Positions *positions, const Context *context, Queue *queue, RecoverChoice choice, Error *err)
{
    return positions_sync(positions, context, err) &&
           recovery_apply(&positions->recovery, context, &positions->queues.items[queue_index(queue)], choice, err);
}
