/* Picks the lanes to hand over, and has the PostgreSQL store copy each. */
#include "hand_over.h"

#include "db/shared_pg.h"
#include "queue/lanes.h"
#include "store/postgres.h"

#include <inttypes.h>
#include <unistd.h>

/* The pruner may lock the store's table for a moment. */
#define MAX_LOCK_WAIT (5 * SECOND)
#define RETRY_PAUSE (20 * MILLISECOND)

/* A lane that awaits an operator's choice may belong to another database. */
static bool is_left(const LocalLane *lane)
{
    return !store_traits(lane->store).shared && lane->info.position.start.jobs < lane->info.tail.jobs &&
           !queue_is_blocked_by(lane->queue, BLOCKED_BY_RECOVERY);
}

static bool copy_lane(const LocalLane *lane, Pg *pg, int64_t installation, int64_t *rows, Error *err)
{
    for (Micros deadline = clock_monotonic() + MAX_LOCK_WAIT;; usleep(RETRY_PAUSE)) {
        int64_t before = *rows;
        if (postgres_store_hand_over(lane->spool, lane->store, &lane->info, pg, installation, rows, err))
            return true;
        deadline = *rows > before ? clock_monotonic() + MAX_LOCK_WAIT : deadline;
        if (!error_is_lock_wait(err) || clock_monotonic() > deadline)
            return false;
    }
}

/* It stops at the first that fails, so that no lane goes before an earlier one. */
static bool copy_lanes(const Process *process, Queue *queue, Pg **pg, LaneIds *copied, Error *err)
{
    int64_t installation = process->installation;
    SCOPED(LocalLanes) lanes = {0};
    local_lanes_add(&lanes, queue);
    int64_t rows = 0;
    bool is_done = true;
    VECTOR_EACH (lane, &lanes) {
        if (!is_done || !is_left(lane))
            continue;
        if (!*pg && (*pg = pg_address_connect(process->database, NULL, err)))
            db_use_for_stable_calls(*pg);
        if ((is_done = *pg && copy_lane(lane, *pg, installation, &rows, err)))
            VECTOR_PUSH(copied, lane->info.id);
    }
    if (rows)
        log_info("queue %s: handed %" PRId64 " rows over to PostgreSQL", queue_name(queue), rows);
    return is_done;
}

void hand_over_run(Process *process, LaneIds *copied)
{
    AUTO(Pg) pg = NULL;
    bool is_reachable = process->installation && process->reaches_database;
    for (size_t i = 0; is_reachable && i < queues_count(process->queues); i++) {
        Queue *queue = queues_at(process->queues, i);
        Error err;
        if (copy_lanes(process, queue, &pg, copied, &err))
            continue;
        log_warning("queue %s: cannot hand over: %s", queue_name(queue), error_for_log(&err).text);
        is_reachable = pg && pg_alive(pg);
    }
}
