/* Decides when a stopping process has done all that it can. */
#include "stop.h"

#include "queue/lanes.h"
#include "util/log.h"

#include <inttypes.h>

#define TICK (10 * MILLISECOND)

int await_signal(const sigset_t *signals, Micros time)
{
    return sigtimedwait(signals, NULL, &(struct timespec){time / SECOND, time % SECOND * 1000});
}

bool signal_asks_to_stop(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGQUIT;
}

/* False at the monotonic deadline, or at another signal to stop. */
static bool wait_a_tick(const Stop *stop, Micros deadline)
{
    return clock_monotonic() < deadline && !signal_asks_to_stop(await_signal(stop->signals, TICK));
}

/* A blocked queue is not waited for if its rows can be handed over to PostgreSQL. */
static bool is_worth_waiting_for(Queue *queue, bool can_hand_over)
{
    AUTO(QueueView) view = queue_view(queue);
    SCOPED(Buffer) reason = {0};
    return view->settings && !queue_is_paused(queue) && !queue_is_blocked_by(queue, BLOCKED_BY_RECOVERY) &&
           !(can_hand_over && queue_reason(queue, &reason));
}

/* A Redis lane has no end while other processes post, so only the jobs that were there at first count. */
static bool has_backlog(const LocalLanes *at_first, bool can_hand_over)
{
    VECTOR_EACH (goal, at_first) {
        if (goal->info.position.start.jobs >= goal->info.tail.jobs || !is_worth_waiting_for(goal->queue, can_hand_over))
            continue;
        SCOPED(LocalLanes) now = {0};
        local_lanes_add(&now, goal->queue);
        VECTOR_EACH (lane, &now)
            if (lane->info.id == goal->info.id && !lane->info.held &&
                lane->info.position.start.jobs < goal->info.tail.jobs)
                return true;
    }
    return false;
}

/* A worker tier has accepted nothing, and other workers can go on with its shared lanes. */
static void list_own_lanes(const Stop *stop, LocalLanes *lanes)
{
    local_lanes_add_all(lanes, stop->process->queues);
    size_t kept = 0;
    VECTOR_EACH (lane, lanes)
        if (stop->server || !store_traits(lane->store).shared)
            lanes->items[kept++] = *lane;
    lanes->count = kept;
}

void stop_drain(const Stop *stop)
{
    AUTO(Config) config = process_config(stop->process);
    if (stop->server) {
        server_announce_stop(stop->server);
        for (Micros deadline = clock_monotonic() + config->server.shutdown_delay; wait_a_tick(stop, deadline);)
            continue;
        server_refuse(stop->server);
    }
    if (!stop->pool)
        return;
    /* A post that was taken a moment ago is not in its lane until its sync has ended. */
    Micros deadline = clock_monotonic() + config->server.drain_timeout;
    while (stop->server && server_is_storing(stop->server))
        if (!wait_a_tick(stop, deadline))
            return;

    SCOPED(LocalLanes) lanes = {0};
    if (stop->writes_backlog)
        list_own_lanes(stop, &lanes);
    bool has_work;
    do {
        has_work = has_backlog(&lanes, config->server.hand_over && stop->process->reaches_database);
        pool_suspend(stop->pool, !has_work || !stop->writes_backlog);
    } while ((has_work || !pool_is_idle(stop->pool)) && wait_a_tick(stop, deadline));
}

static bool is_listed(const LaneIds *ids, LaneId id)
{
    VECTOR_EACH (each, ids)
        if (*each == id)
            return true;
    return false;
}

/* Adds to the totals of each store. */
static void report_queue(Queue *queue, const LaneIds *handed_over, uint64_t totals[STORE_KINDS])
{
    uint64_t rows[STORE_KINDS] = {0};
    SCOPED(LocalLanes) lanes = {0};
    local_lanes_add(&lanes, queue);
    VECTOR_EACH (lane, &lanes) {
        const LaneInfo *info = &lane->info;
        rows[is_listed(handed_over, info->id) ? STORE_POSTGRES : lane->store] +=
            info->tail.rows - MIN(info->tail.rows, info->position.start.rows + info->position.row);
    }
    for (StoreKind store = 0; store < STORE_KINDS; store++) {
        totals[store] += rows[store];
        if (rows[store])
            log_warning("queue %s: %" PRIu64 " pending rows %s", queue_name(queue), rows[store],
                        store_traits(store).after_stop);
    }
}

void stop_report_backlog(const Process *process, const LaneIds *handed_over)
{
    uint64_t totals[STORE_KINDS] = {0}, pending = 0, on_disk = 0;
    for (size_t i = 0; i < queues_count(process->queues); i++)
        report_queue(queues_at(process->queues, i), handed_over, totals);
    for (StoreKind store = 0; store < STORE_KINDS; store++) {
        pending += totals[store];
        on_disk += store_needs_data_dir(store) ? totals[store] : 0;
    }
    AUTO(Config) config = process_config(process);
    if (on_disk)
        log_warning("stopped, with %" PRIu64
                    " acknowledged rows that only the data directory %s has. Keep it: to write "
                    "them, start weir on it again, or run `weir work --stop-when-empty` there",
                    on_disk, config->server.data_dir);
    else
        log_info("stopped%s", pending ? "" : ", with no rows pending");
}
