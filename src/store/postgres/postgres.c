/* The driver of the PostgreSQL store, and the process's list of its spools. */
#include "store/postgres.h"

#include "../shared.h"
#include "lanes.h"
#include "read.h"
#include "writer.h"

/* Its owner has the lane's jobs in memory, and its clients wait there. So others step in only if it falls behind. */
#define OWNER_HEAD_START SECOND
/* Blocks that are not written by then, as in a paused queue, make room for others. */
#define MAX_RECENT_AGE (5 * SECOND)

PostgresStore *postgres_store_new(void)
{
    PostgresStore *store = NEW(PostgresStore);
    *store = (PostgresStore){.lock = PTHREAD_MUTEX_INITIALIZER};
    store->writer = writer_new(store);
    return store;
}

void postgres_store_free(PostgresStore *store)
{
    writer_free(store->writer);
    if (store->backends)
        backends_free(store->backends);
    VECTOR_FREE(&store->spools);
    free(store);
}

void postgres_store_connect(Stores *stores, PgAddress *address, const char *process, bool has_workers)
{
    stores->postgres->process = process;
    stores->postgres->has_workers = has_workers;
    stores->postgres->backends = backends_new(address, 1);
}

bool postgres_store_watch(Stores *stores, Pg *pg, Error *err)
{
    stores->postgres->watched_at = clock_monotonic();
    return backends_watch(stores->postgres->backends, pg, &(bool){false}, err);
}

static bool open_spool(Spool *spool, Error *err)
{
    (void)err;
    PostgresSpool *state = spool->state = NEW(PostgresSpool);
    *state = (PostgresSpool){.unscheduled = PTHREAD_COND_INITIALIZER};
    LOCKED(&spool->stores->postgres->lock);
    VECTOR_PUSH(&spool->stores->postgres->spools, spool);
    return true;
}

static void await_writer(Spool *spool)
{
    PostgresWriter *writer = spool->stores->postgres->writer;
    PostgresSpool *state = postgres_spool(spool);
    LOCKED(&spool->lock);
    writer_hurry(writer);
    Wakeup *wakeup = writer_schedule(writer, spool);
    if (wakeup)
        wakeup_signal(wakeup);
    while (state->is_scheduled)
        pthread_cond_wait(&state->unscheduled, &spool->lock);
}

static void close_spool(Spool *spool)
{
    await_writer(spool);
    PostgresStore *store = spool->stores->postgres;
    writer_await_multi_queue(store->writer);
    LOCKED(&store->lock);
    for (size_t i = 0; i < store->spools.count; i++)
        if (store->spools.items[i] == spool)
            VECTOR_REMOVE(&store->spools, i);
    while (spool->lanes.count)
        lanes_drop(spool, postgres_lane(spool->lanes.items[0]));
    free(spool->state);
}

/* The pruner removes the jobs themselves. */
static void trim(Spool *spool, Micros history)
{
    (void)history;
    LOCKED(&spool->lock);
    for (size_t i = spool->lanes.count; i-- > 0;) {
        PostgresLane *lane = postgres_lane(spool->lanes.items[i]);
        if (lane->is_gone && !lane_has_pending(&lane->base))
            lanes_drop(spool, lane);
        else
            lanes_drop_recent(spool, lane, clock_monotonic() - MAX_RECENT_AGE);
    }
}

static void drop_written(Spool *spool, LaneId id)
{
    LOCKED(&spool->lock);
    PostgresLane *lane = postgres_lane(spool_find(spool, id));
    if (lane)
        lanes_drop_recent(spool, lane, 0);
}

static bool is_healthy(Spool *spool, Error *why_not)
{
    return writer_is_healthy(spool->stores->postgres->writer, why_not);
}

static bool enqueue(Spool *spool, Append *append, Error *err)
{
    if (!is_healthy(spool, err))
        return false;
    message_list_add(&postgres_spool(spool)->waiting, &append->message);
    return true;
}

static void enqueue_multi_queue(Stores *stores, Append *first)
{
    writer_add_multi_queue(stores->postgres->writer, first);
}

static void flush(Spool *spool, WakeupList *writers)
{
    wakeup_list_add(writers, writer_schedule(spool->stores->postgres->writer, spool));
}

static void update_lanes(Spool *spool)
{
    VECTOR_EACH (lane, &spool->lanes) {
        LaneInfo *info = &(*lane)->info;
        info->held = postgres_lane(*lane)->is_left_to_owner && !spool->limits.ordered && !info->sealed &&
                     info->waiting_since > clock_wall() - OWNER_HEAD_START;
    }
}

const Driver POSTGRES_DRIVER = {
    .traits = {.shared = true, .durable = true, .in_database = true, .after_stop = "stay in PostgreSQL"},
    .open = open_spool,
    .close = close_spool,
    .read = postgres_read,
    .trim = trim,
    .refresh = lanes_refresh_spool,
    .advanced = drop_written,
    .enqueue_multi_queue = enqueue_multi_queue,
    .enqueue = enqueue,
    .flush = flush,
    .is_healthy = is_healthy,
    .update_lanes = update_lanes,
};
