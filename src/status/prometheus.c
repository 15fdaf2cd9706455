/* The text of GET /metrics. The names of queues and callbacks have no characters that a label would need escaped. */
#include "metrics/attempts.h"
#include "metrics/metrics.h"
#include "metrics/sources.h"
#include "queue_status.h"

#include <inttypes.h>

static void print_counts(const QueueStatuses *statuses, const StatusInput *input, Buffer *out)
{
    for (CountKind kind = 0; kind < COUNT_KINDS; kind++) {
        /* Before the stats are read, a counter would look as if it had been reset. */
        if (!input->stats && kind != COUNT_PENDING)
            continue;
        const CountInfo *count = &COUNTS[kind];
        metrics_print_heading(out, count->metric, count->metric_type, count->help);
        VECTOR_EACH (status, &statuses->list)
            buffer_printf(out, "weir_%s{queue=\"%s\"} %" PRId64 "\n", count->metric, status->name,
                          status->counts.of[kind]);
    }
}

static void print_warnings(const QueueStatuses *statuses, Buffer *out)
{
    metrics_print_heading(out, "rows_stranded", "gauge", "Pending rows in a journal that no running process has.");
    VECTOR_EACH (status, &statuses->list)
        buffer_printf(out, "weir_rows_stranded{queue=\"%s\"} %" PRId64 "\n", status->name, status->stranded_rows);
    metrics_print_heading(out, "queue_warnings", "gauge", "How many warnings the queue's status has.");
    VECTOR_EACH (status, &statuses->list) {
        int count = 0;
        for (WarningKind kind = 0; kind < WARNING_KINDS; kind++)
            count += status->warnings.of[kind] != NULL;
        buffer_printf(out, "weir_queue_warnings{queue=\"%s\"} %d\n", status->name, count);
    }
}

typedef VECTOR(const char *) NameList;

/* What a queue is called in a label. */
static const char *shown(const char *queue)
{
    return callback_of_queue(queue) ? callback_of_queue(queue) : queue;
}

/* The metrics of this process's attempts, for the queues that have these names. */
static void print_attempts(const char *subject, const char *label, const NameList *names, Buffer *out)
{
    SCOPED(Arena) arena = {0};
    const char *total = arena_printf(&arena, "%s_attempts_total", subject);
    const char *seconds = arena_printf(&arena, "%s_attempt_seconds_total", subject);
    const char *under_way = arena_printf(&arena, "%s_attempts_under_way", subject);
    metrics_print_heading(out, total, "counter", "Attempts that this process has made, by result.");
    VECTOR_EACH (name, names)
        for (AttemptResult result = 0; result < ATTEMPT_RESULTS; result++)
            buffer_printf(out, "weir_%s{%s=\"%s\",result=\"%s\"} %" PRId64 "\n", total, label, shown(*name),
                          ATTEMPT_RESULT_NAMES[result], metrics_attempts(*name).ended[result]);
    metrics_print_heading(out, seconds, "counter", "The time that those attempts took.");
    VECTOR_EACH (name, names)
        buffer_printf(out, "weir_%s{%s=\"%s\"} %.6f\n", seconds, label, shown(*name),
                      (double)metrics_attempts(*name).took / SECOND);
    metrics_print_heading(out, under_way, "gauge", "Attempts that this process is making.");
    VECTOR_EACH (name, names)
        buffer_printf(out, "weir_%s{%s=\"%s\"} %" PRId64 "\n", under_way, label, shown(*name),
                      metrics_attempts(*name).under_way);
}

typedef struct {
    int64_t waiting, failed;
    Micros due_since;
} CallStats;

static CallStats calls_of(const Stats *stats, const char *name)
{
    const QueueStats *queue = stats_queue(stats, name);
    if (!queue)
        return (CallStats){.due_since = NEVER};
    const int64_t *counts = queue->counts.of;
    return (CallStats){counts[COUNT_PENDING] + counts[COUNT_DELAYED], counts[COUNT_FAILED], queue->due_since};
}

static void print_calls(const Stats *stats, const NameList *names, Buffer *out)
{
    metrics_print_heading(out, "calls_waiting", "gauge", "Calls of a callback that have yet to succeed.");
    VECTOR_EACH (name, names)
        buffer_printf(out, "weir_calls_waiting{callback=\"%s\"} %" PRId64 "\n", shown(*name),
                      calls_of(stats, *name).waiting);
    metrics_print_heading(out, "calls_failed", "gauge", "Calls of a callback that have failed permanently.");
    VECTOR_EACH (name, names)
        buffer_printf(out, "weir_calls_failed{callback=\"%s\"} %" PRId64 "\n", shown(*name),
                      calls_of(stats, *name).failed);
    metrics_print_heading(out, "calls_oldest_age_seconds", "gauge", "For how long the earliest call has been due.");
    VECTOR_EACH (name, names)
        buffer_printf(out, "weir_calls_oldest_age_seconds{callback=\"%s\"} %.3f\n", shown(*name),
                      (double)MAX(stats->as_of - calls_of(stats, *name).due_since, 0) / SECOND);
}

static void print_urls_and_callbacks(const StatusInput *input, Buffer *out)
{
    AUTO(Config) config = process_config(input->process);
    NameList names = {0};
    VECTOR_EACH (queue, &config->queues)
        if (queue->target.sends_requests)
            VECTOR_PUSH(&names, queue->name);
    print_attempts("url", "queue", &names, out);
    names.count = 0;
    VECTOR_EACH (callback, &config->callbacks)
        VECTOR_PUSH(&names, callback->name);
    print_attempts("callback", "callback", &names, out);
    if (input->stats) {
        VECTOR_EACH (queue, &input->stats->queues) { /* a callback that was removed may have left calls */
            if (!callback_of_queue(queue->name) || config_any_queue(config, queue->name))
                continue;
            CallStats calls = calls_of(input->stats, queue->name);
            if (calls.waiting || calls.failed)
                VECTOR_PUSH(&names, queue->name);
        }
        print_calls(input->stats, &names, out);
    }
    VECTOR_FREE(&names);
}

static void print_sources(const Process *process, Buffer *out)
{
    AUTO(Config) config = process_config(process);
    SCOPED(Arena) arena = {0};
    Names names = {arena_zeroed(&arena, config->sources.count, sizeof(char *)), 0};
    VECTOR_EACH (source, &config->sources)
        names.items[names.count++] = source->name;
    metrics_print_sources(names, out);
}

void status_print_metrics(const StatusInput *input, Buffer *out)
{
    metrics_print(out);
    print_sources(input->process, out);
    metrics_print_heading(out, "database_up", "gauge", "1 while PostgreSQL answers this process.");
    buffer_printf(out, "weir_database_up %d\n", input->is_fresh && !input->outage);

    SCOPED(QueueStatuses) statuses = {0};
    queue_statuses_add_all(&statuses, input);
    print_counts(&statuses, input, out);
    print_warnings(&statuses, out);
    metrics_print_heading(out, "oldest_age_seconds", "gauge", "How long the oldest pending row has waited.");
    VECTOR_EACH (status, &statuses.list)
        buffer_printf(out, "weir_oldest_age_seconds{queue=\"%s\"} %.3f\n", status->name,
                      (double)status->oldest_age / SECOND);
    metrics_print_heading(out, "queue_state", "gauge", "1 for the state that the queue is in.");
    VECTOR_EACH (status, &statuses.list)
        for (QueueState state = 0; state < QUEUE_STATES; state++)
            buffer_printf(out, "weir_queue_state{queue=\"%s\",state=\"%s\"} %d\n", status->name,
                          QUEUE_STATE_NAMES[state], status->state == state);
    print_urls_and_callbacks(input, out);
}
