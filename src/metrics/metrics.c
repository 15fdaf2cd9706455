/* Keeps the metrics in atomic variables, and prints them in Prometheus's text format. */
#include "metrics/metrics.h"

#include <inttypes.h>
#include <stdatomic.h>

static const struct {
    const char *name, *type, *help;
} NUMBERS[METRIC_NUMBERS] = {
    [METRIC_DB_CONNECTIONS] = {"db_connections", "gauge", "Open connections to PostgreSQL."},
    [METRIC_HTTP_CONNECTIONS] = {"http_connections", "gauge", "Open connections from clients."},
    [METRIC_WORKERS_BUSY] = {"workers_busy", "gauge", "Workers that are running a batch."},
    [METRIC_BATCH_RETRIES] = {"batch_retries_total", "counter", "Batches that were rolled back, to be tried again."},
    [METRIC_STORE_FAILURES] = {"store_failures_total", "counter", "Writes or syncs that a store failed."},
};

/* Each bucket's bound is four times the one before. */
enum { BUCKETS = 10, FIRST_REFUSAL = 400, REFUSALS = 200 };
static const struct {
    const char *name, *help;
    int64_t first_bound;
    double unit;
} HISTOGRAMS[METRIC_HISTOGRAMS] = {
    [METRIC_BATCH_ROWS] = {"batch_rows", "Rows in each batch.", 1, 1},
    [METRIC_SYNC_TIME] = {"sync_seconds", "Time to make a group of jobs durable in the store.", 100, 1e6},
    [METRIC_COMMIT_TIME] = {"commit_seconds", "Time for the round trip that has a batch's COMMIT.", 100, 1e6},
    [METRIC_BATCH_TIME] = {"batch_seconds", "Time for a whole batch.", 250, 1e6},
};

static _Atomic int64_t numbers[METRIC_NUMBERS], refusals[REFUSALS];
static struct {
    _Atomic int64_t buckets[BUCKETS + 1], sum;
} histograms[METRIC_HISTOGRAMS];

void metrics_add(NumberMetric metric, int64_t change)
{
    numbers[metric] += change;
}

static int64_t bound(HistogramMetric metric, int bucket)
{
    return HISTOGRAMS[metric].first_bound << (2 * bucket);
}

void metrics_observe(HistogramMetric metric, int64_t value)
{
    int bucket = 0;
    while (bucket < BUCKETS && value > bound(metric, bucket))
        bucket++;
    histograms[metric].buckets[bucket]++;
    histograms[metric].sum += value;
}

void metrics_count_refusal(int status)
{
    if (status >= FIRST_REFUSAL && status < FIRST_REFUSAL + REFUSALS)
        refusals[status - FIRST_REFUSAL]++;
}

void metrics_print_heading(Buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP weir_%s %s\n# TYPE weir_%s %s\n", name, help, name, type);
}

static void print_histogram(HistogramMetric metric, Buffer *out)
{
    const char *name = HISTOGRAMS[metric].name;
    double unit = HISTOGRAMS[metric].unit;
    int64_t count = 0;
    metrics_print_heading(out, name, "histogram", HISTOGRAMS[metric].help);
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        count += histograms[metric].buckets[bucket];
        buffer_printf(out, "weir_%s_bucket{le=\"%g\"} %" PRId64 "\n", name, (double)bound(metric, bucket) / unit,
                      count);
    }
    count += histograms[metric].buckets[BUCKETS];
    buffer_printf(out, "weir_%s_bucket{le=\"+Inf\"} %" PRId64 "\nweir_%s_sum %.6f\nweir_%s_count %" PRId64 "\n", name,
                  count, name, (double)histograms[metric].sum / unit, name, count);
}

void metrics_print(Buffer *out)
{
    for (int i = 0; i < METRIC_NUMBERS; i++) {
        metrics_print_heading(out, NUMBERS[i].name, NUMBERS[i].type, NUMBERS[i].help);
        buffer_printf(out, "weir_%s %" PRId64 "\n", NUMBERS[i].name, (int64_t)numbers[i]);
    }
    for (int i = 0; i < METRIC_HISTOGRAMS; i++)
        print_histogram((HistogramMetric)i, out);
    metrics_print_heading(out, "refusals_total", "counter", "Requests that were answered with an error, by status.");
    for (int i = 0; i < REFUSALS; i++)
        /* 503 is always printed: an alert on its rate needs the series to exist before the first refusal. */
        if (refusals[i] || FIRST_REFUSAL + i == 503)
            buffer_printf(out, "weir_refusals_total{status=\"%d\"} %" PRId64 "\n", FIRST_REFUSAL + i,
                          (int64_t)refusals[i]);
}
