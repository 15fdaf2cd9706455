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

/* With hand_over, the rows of a blocked queue have somewhere else to go. */
static bool is_worth_waiting_for(Queue *queue, const Config *config)
{
    AUTO(QueueView) view = queue_view(queue);
    SCOPED(Buffer) reason = {0};
    return view->settings && !queue_is_paused(queue) && !queue_is_blocked_by(queue, BLOCKED_BY_RECOVERY) &&
           !(config->server.hand_over && queue_reason(queue, &reason));
}

/* A Redis lane has no end while other processes post, so only the jobs that were there at first count. */
static bool has_backlog(const LocalLanes *at_first, const Config *config)
{
    VECTOR_EACH (goal, at_first) {
        if (goal->info.position.start.jobs >= goal->info.tail.jobs || !is_worth_waiting_for(goal->queue, config))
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
        has_work = has_backlog(&lanes, config);
        pool_suspend(stop->pool, !has_work || !stop->writes_backlog);
    } while ((has_work || !pool_is_idle(stop->pool)) && wait_a_tick(stop, deadline));
}

static void report_queue(Queue *queue, bool *has_rows)
{
    uint64_t rows[STORE_KINDS] = {0};
    SCOPED(LocalLanes) lanes = {0};
    local_lanes_add(&lanes, queue);
    VECTOR_EACH (lane, &lanes) {
        const LaneInfo *info = &lane->info;
        rows[lane->store] += info->tail.rows - MIN(info->tail.rows, info->position.start.rows + info->position.row);
    }
    for (StoreKind store = 0; store < STORE_KINDS; store++)
        if (rows[store]) {
            log_warning("queue %s: %" PRIu64 " pending rows %s", queue_name(queue), rows[store],
                        store_traits(store).after_stop);
            *has_rows = true;
        }
}

void stop_report_backlog(const Process *process)
{
    bool has_rows = false;
    for (size_t i = 0; i < queues_count(process->queues); i++)
        report_queue(queues_at(process->queues, i), &has_rows);
    log_info("stopped%s", has_rows ? "" : ", with no rows pending");
}
