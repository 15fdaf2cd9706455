/* Has batch_hand_over empty each lane that no other process can reach. */
#include "worker/hand_over.h"

#include "batch/transaction.h"
#include "schedule/lanes.h"
#include "util/log.h"

#include <inttypes.h>
#include <unistd.h>

/* A batch that was just interrupted may hold its lane for a moment more. */
#define STALL_TIMEOUT (5 * SECOND)
#define RETRY_PAUSE (50 * MILLISECOND)

typedef struct {
    Process *process;
    BatchRunner *runner;
    Pg *pg;
    ReadyLanes ready;
} HandOver;

/* The oldest, so that an ordered queue's jobs arrive in order. Other processes reach a shared store anyway. */
static const ReadyLane *next_lane(HandOver *hand_over, Queue *queue, const QueueConfig *settings)
{
    lanes_find_ready(queue, settings, hand_over->process->installation, &hand_over->ready);
    VECTOR_EACH (lane, &hand_over->ready.list)
        if (!store_traits(lane->store).shared)
            return lane;
    return NULL;
}

static bool hand_over_queue(HandOver *hand_over, Queue *queue, const QueueConfig *settings, int64_t *rows, Error *err)
{
    Micros deadline = clock_monotonic() + STALL_TIMEOUT, latest = 0;
    for (const ReadyLane *lane; (lane = next_lane(hand_over, queue, settings));) {
        if (!hand_over->pg && !(hand_over->pg = pg_address_connect(hand_over->process->database, NULL, err)))
            return false;
        Assignment assignment = {.queue = queue, .store = lane->store, .lane = lane->info};
        Report report =
            batch_hand_over(hand_over->runner, hand_over->pg, &assignment, hand_over->process->installation, &latest);
        *rows += report.rows;
        *err = report.error;
        if (report.jobs)
            deadline = clock_monotonic() + STALL_TIMEOUT;
        else if (!pg_alive(hand_over->pg) || clock_monotonic() > deadline)
            return err->kind ? false : error_set(err, ERROR_DATABASE, "another batch has its lane");
        else
            usleep(RETRY_PAUSE);
    }
    return true;
}

void hand_over_run(Process *process)
{
    HandOver hand_over = {process, batch_runner_new((BatchHooks){0})};
    bool is_reachable = process->installation;
    for (size_t i = 0; is_reachable && i < queues_count(process->queues); i++) {
        Queue *queue = queues_at(process->queues, i);
        AUTO(QueueView) view = queue_view(queue);
        if (!view->settings || queue_is_blocked_by(queue, BLOCKED_BY_RECOVERY))
            continue;
        int64_t rows = 0;
        Error err;
        if (!hand_over_queue(&hand_over, queue, view->settings, &rows, &err)) {
            log_warning("queue %s: cannot hand over: %s", queue_name(queue), error_for_log(&err).text);
            is_reachable = hand_over.pg && pg_alive(hand_over.pg);
        }
        if (rows)
            log_info("queue %s: handed %" PRId64 " rows over to PostgreSQL", queue_name(queue), rows);
    }
    pg_close(hand_over.pg);
    ready_lanes_free(&hand_over.ready);
    batch_runner_free(hand_over.runner);
}
