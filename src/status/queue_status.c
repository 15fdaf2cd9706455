/* Merges a queue's cached stats with this process's own lanes and settings. */
#include "queue_status.h"

#include "queue/gate.h"
#include "queue/lanes.h"

const char *const QUEUE_STATE_NAMES[QUEUE_STATES] = {"running", "paused", "blocked"};

ProcessQueue status_local_queue(const Process *process, Queue *queue, const QueueView *view, Arena *arena)
{
    const QueueConfig *settings = view->settings;
    bool is_usable = view->table && !queue_is_blocked_by(queue, BLOCKED_BY_TARGET);
    const char *target = queue_target(settings, arena);
    const char *sql_name = settings->target.is_described ? NULL : target;
    if (is_usable)
        sql_name = arena_strdup(arena, table_sql_name(view->table));
    SCOPED(Buffer) reason = {0};
    return (ProcessQueue){
        .process = process->name,
        .target = target,
        .mode = settings->target.is_described ? MODE_NAMES[settings->mode] : settings->target.key,
        .store = STORE_NAMES[settings->store],
        .category = arena_strdup(arena, settings->category),
        .sql_name = callback_of_queue(settings->name) ? NULL : sql_name,
        .ordered = settings->ordered,
        .idempotency_window = settings->idempotency_window,
        .reason = queue_reason(queue, &reason) ? arena_strdup(arena, buffer_text(&reason)) : NULL,
    };
}

/* Any process's reason counts. */
static void find_settings(QueueStatus *status, const StatusInput *input, const QueueStats *stats, Arena *arena)
{
    AUTO(QueueView) view = status->local ? queue_view(status->local) : NULL;
    status->is_configured = view && view->settings;
    if (status->is_configured)
        status->settings = status_local_queue(input->process, status->local, view, arena);
    status->reason = status->settings.reason;
    for (size_t i = 0; stats && i < stats->processes.count; i++) {
        const ProcessQueue *other = &stats->processes.items[i];
        if (strcmp(other->process, input->process->name) == 0)
            continue;
        status->is_in_other_process = true;
        if (!status->settings.process)
            status->settings = *other;
        if (!status->reason && other->reason)
            status->reason = arena_printf(arena, "in process %s: %s", other->process, other->reason);
    }
    if (!status->settings.process)
        status->reason = "the queue is not configured in any running process: its rows are kept until it is";
    else if (input->outage)
        status->reason = input->outage;
}

static LaneStats *find_or_add_lane(QueueStatus *status, const StatusInput *input, const LocalLane *lane, Arena *arena)
{
    VECTOR_EACH (known, &status->lanes)
        if (known->id == lane->info.id)
            return known;
    LaneStats unreported = {
        .id = lane->info.id,
        .store = STORE_NAMES[lane->store],
        .server = *lane->info.server ? arena_strdup(arena, lane->info.server) : NULL,
        .owner = input->process->name,
        .sealed = lane->info.sealed,
        .seen_at = clock_wall(),
        .waiting_since = NEVER,
    };
    VECTOR_PUSH(&status->lanes, unreported);
    return VECTOR_LAST(&status->lanes);
}

/*
 * Rows that came after the stats were read are accepted and pending. Those that have left since stay pending, so that
 * the counts balance: what became of them is not known. They are only taken out of the backlog.
 */
static void add_local_lanes(QueueStatus *status, const StatusInput *input, Arena *arena)
{
    SCOPED(LocalLanes) lanes = {0};
    local_lanes_add(&lanes, status->local);
    VECTOR_EACH (lane, &lanes) {
        LaneStats *stats = find_or_add_lane(status, input, lane, arena);
        int64_t passed = (int64_t)(lane->info.position.start.rows + lane->info.position.row);
        /* Without any stats, all that is known is what this process has yet to write. */
        int64_t newer = MAX((int64_t)lane->info.tail.rows - (input->stats ? stats->accepted : passed), 0);
        stats->accepted += newer;
        stats->pending += newer;
        status->counts.of[COUNT_ACCEPTED] += newer;
        status->counts.of[COUNT_PENDING] += newer;
        int64_t left = input->stats && lane->info.confirmed ? passed - (stats->accepted - stats->pending) : 0;
        left = MIN(MAX(left, 0), stats->pending);
        status->backlog += newer - left;
        Micros since = lane->info.waiting_since ? lane->info.waiting_since : NEVER;
        stats->waiting_since = left ? since : MIN(stats->waiting_since, since);
    }
}

static void find_refusal(QueueStatus *status, const StatusInput *input, Arena *arena)
{
    AUTO(QueueView) view = status->local ? queue_view(status->local) : NULL;
    Error why;
    if (!view || !view->settings) {
        status->refusal = "the queue is not configured in this process";
    } else if (input->process->refuses_posts) {
        status->refusal = "weir is stopping";
    } else if (!spool_accepts(queue_intake(status->local, view), &why)) {
        status->would_drop = why.kind == ERROR_FULL && view->settings->when_full == FULL_DROP;
        status->refusal = status->would_drop ? NULL : arena_strdup(arena, why.message);
    } else if (input->outage && view->settings->store == STORE_POSTGRES) { /* its spool learns that only from a post */
        status->refusal = "jobs of this queue are stored in PostgreSQL, which does not take them now";
    }
}

int64_t status_max_attempts(Span stored_options, const QueueConfig *queue)
{
    SCOPED(Arena) arena = {0};
    JobOptions options;
    Error ignored;
    if (!job_options_decode(stored_options, &options, &arena, &ignored))
        return 0;
    return options.max_attempts || !queue ? options.max_attempts : queue->job.max_attempts;
}

static QueueStatus make_status(const StatusInput *input, const char *name, Queue *local, const QueueStats *stats,
                               Arena *arena)
{
    QueueStatus status = {name, local};
    Micros oldest = NEVER;
    if (stats) {
        status.counts = stats->counts;
        status.backlog = stats->counts.of[COUNT_PENDING];
        status.retries = stats->retries;
        status.last_failure = stats->last_failure;
        oldest = stats->due_since;
        VECTOR_EACH (lane, &stats->lanes)
            VECTOR_PUSH(&status.lanes, *lane);
    }
    if (local)
        add_local_lanes(&status, input, arena);
    VECTOR_EACH (lane, &status.lanes)
        oldest = lane->pending > 0 ? MIN(oldest, lane->waiting_since) : oldest;
    status.oldest_age = MAX(clock_wall() - oldest, 0);

    find_settings(&status, input, stats, arena);
    status.stranded_rows = warnings_stranded_rows(stats);
    status.warnings = warnings_find(stats, local, arena);
    /* It quotes PostgreSQL, which may speak of any queue. */
    status.warnings.of[WARNING_MAINTENANCE] = local && token_has_all_queues(input->token) ? input->problem : NULL;
    find_refusal(&status, input, arena);
    AUTO(QueueView) view = local ? queue_view(local) : NULL;
    if (status.retries.rows)
        status.max_attempts = status_max_attempts(status.retries.options, view ? view->settings : NULL);
    bool paused = local ? queue_is_paused(local) : stats->paused;
    status.state = paused ? QUEUE_PAUSED : status.reason ? QUEUE_BLOCKED : QUEUE_RUNNING;
    return status;
}

/* A queue that no running process is configured with is shown for as long as it has rows. */
static bool is_shown(const QueueStatus *status)
{
    const int64_t *counts = status->counts.of;
    return status->settings.process || counts[COUNT_PENDING] + counts[COUNT_DELAYED] + counts[COUNT_FAILED] > 0;
}

bool queue_statuses_add(QueueStatuses *statuses, const StatusInput *input, const char *name)
{
    Queue *local = queues_find(input->process->queues, span_of(name));
    const QueueStats *stats = stats_queue(input->stats, name);
    if ((!local && !stats) || callback_of_queue(name) || !token_has_queue(input->token, name))
        return false;
    QueueStatus status = make_status(input, name, local, stats, &statuses->arena);
    if (!is_shown(&status)) {
        VECTOR_FREE(&status.lanes);
        return false;
    }
    VECTOR_PUSH(&statuses->list, status);
    return true;
}

void queue_statuses_add_all(QueueStatuses *statuses, const StatusInput *input)
{
    const Queues *queues = input->process->queues;
    for (size_t i = 0; i < queues_count(queues); i++)
        queue_statuses_add(statuses, input, queue_name(queues_at(queues, i)));
    for (size_t i = 0; input->stats && i < input->stats->queues.count; i++) {
        const char *name = input->stats->queues.items[i].name;
        if (!queues_find(queues, span_of(name)))
            queue_statuses_add(statuses, input, name);
    }
}

void queue_statuses_free(QueueStatuses *statuses)
{
    VECTOR_EACH (status, &statuses->list)
        VECTOR_FREE(&status->lanes);
    VECTOR_FREE(&statuses->list);
    arena_free(&statuses->arena);
}
