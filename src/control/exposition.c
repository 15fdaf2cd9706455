/* The queues' status as Prometheus text. Queue names have no characters that a label would need escaped. */
#include "metrics/metrics.h"
#include "status.h"

#include <inttypes.h>

/* Failed rows leave their count when they are retried or forgotten, so it is a gauge. */
static const struct {
    const char *count, *name, *type, *help;
} SERIES[COUNT_KINDS] = {
    {"accepted", "rows_accepted_total", "counter", "Rows accepted."},
    {"pending", "rows_pending", "gauge", "Rows that wait for a worker."},
    {"delayed", "rows_delayed", "gauge", "Rows that wait for their time."},
    {"written", "rows_written_total", "counter", "Rows written."},
    {"skipped", "rows_skipped_total", "counter", "Rows skipped as repeats, conflicts or older versions."},
    {"failed", "rows_failed", "gauge", "Failed rows that are kept."},
    {"expired", "rows_expired_total", "counter", "Rows that were not written within their ttl."},
    {"cancelled", "rows_cancelled_total", "counter", "Rows cancelled."},
    {"forgotten", "rows_forgotten_total", "counter", "Rows forgotten after failing, or lost with a memory store."},
    {"dropped", "rows_dropped_total", "counter", "Rows that a full queue dropped."},
};

static void print_states(const cJSON *queues, Buffer *out)
{
    static const char *const STATES[] = {"running", "paused", "blocked"};
    metrics_print_heading(out, "queue_state", "gauge", "1 for the state that the queue is in.");
    for (const cJSON *queue = queues->child; queue; queue = queue->next)
        for (size_t i = 0; i < COUNT_OF(STATES); i++)
            buffer_printf(out, "weir_queue_state{queue=\"%s\",state=\"%s\"} %d\n", json_text(queue, "name"), STATES[i],
                          strcmp(json_text(queue, "state"), STATES[i]) == 0);
}

void exposition_print(const Situation *situation, bool database_answers, Buffer *out)
{
    metrics_print(out);
    metrics_print_heading(out, "database_up", "gauge", "1 while PostgreSQL answers this process.");
    buffer_printf(out, "weir_database_up %d\n", database_answers && !situation->outage);

    AUTO(cJSON) status = status_of_queues(situation);
    const cJSON *queues = json_get(status, "items");
    for (size_t i = 0; i < COUNT_KINDS; i++) {
        /* Before the books are read, a counter would look as if it had been reset. */
        if (!situation->books && strcmp(SERIES[i].count, "pending") != 0)
            continue;
        metrics_print_heading(out, SERIES[i].name, SERIES[i].type, SERIES[i].help);
        for (const cJSON *queue = queues->child; queue; queue = queue->next)
            buffer_printf(out, "weir_%s{queue=\"%s\"} %" PRId64 "\n", SERIES[i].name, json_text(queue, "name"),
                          json_integer(json_get(queue, "counts"), SERIES[i].count));
    }
    metrics_print_heading(out, "oldest_age_seconds", "gauge", "How long the oldest pending row has waited.");
    for (const cJSON *queue = queues->child; queue; queue = queue->next)
        buffer_printf(out, "weir_oldest_age_seconds{queue=\"%s\"} %.3f\n", json_text(queue, "name"),
                      json_get(queue, "oldest_age")->valuedouble);
    print_states(queues, out);
}
