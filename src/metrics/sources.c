/* Keeps the sources' counters in a list that only grows, so that it is read without a lock. */
#include "metrics/sources.h"

#include "metrics/metrics.h"

#include <inttypes.h>
#include <stdatomic.h>

enum { FIRST_REFUSAL = 400, REFUSALS = 200 };

typedef struct SourceCounters {
    struct SourceCounters *next;
    const char *name;
    _Atomic int64_t requests, rows, filtered, refusals[REFUSALS];
} SourceCounters;

static SourceCounters *_Atomic newest;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

static SourceCounters *find(const char *name)
{
    SourceCounters *counters = newest;
    while (counters && strcmp(counters->name, name) != 0)
        counters = counters->next;
    return counters;
}

static SourceCounters *counters_of(const char *name)
{
    SourceCounters *counters = find(name);
    if (counters)
        return counters;
    LOCKED(&adding);
    if (!(counters = find(name))) {
        counters = NEW(SourceCounters);
        counters->name = memory_strdup(name);
        counters->next = newest;
        newest = counters;
    }
    return counters;
}

void metrics_count_source_reply(const char *source, int status)
{
    SourceCounters *counters = counters_of(source);
    counters->requests++;
    if (status >= FIRST_REFUSAL && status < FIRST_REFUSAL + REFUSALS)
        counters->refusals[status - FIRST_REFUSAL]++;
}

void metrics_count_source_rows(const char *source, uint32_t rows, uint32_t filtered)
{
    SourceCounters *counters = counters_of(source);
    counters->rows += rows;
    counters->filtered += filtered;
}

SourceTotals metrics_source_totals(const char *source)
{
    const SourceCounters *counters = counters_of(source);
    SourceTotals totals = {.requests = counters->requests, .rows = counters->rows, .filtered = counters->filtered};
    for (int i = 0; i < REFUSALS; i++)
        totals.refused += counters->refusals[i];
    return totals;
}

static void print_refusals(const SourceCounters *counters, Buffer *out)
{
    for (int i = 0; i < REFUSALS; i++)
        /* 401 is always printed: an alert on its rate needs the series to exist before the first refusal. */
        if (counters->refusals[i] || FIRST_REFUSAL + i == 401)
            buffer_printf(out, "weir_source_refusals_total{source=\"%s\",status=\"%d\"} %" PRId64 "\n", counters->name,
                          FIRST_REFUSAL + i, (int64_t)counters->refusals[i]);
}

void metrics_print_sources(Names sources, Buffer *out)
{
    if (!sources.count)
        return;
    metrics_print_heading(out, "source_requests_total", "counter", "Requests to the source that were answered.");
    for (size_t i = 0; i < sources.count; i++)
        buffer_printf(out, "weir_source_requests_total{source=\"%s\"} %" PRId64 "\n", sources.items[i],
                      (int64_t)counters_of(sources.items[i])->requests);
    metrics_print_heading(out, "source_rows_total", "counter", "Rows that came through the source and were stored.");
    for (size_t i = 0; i < sources.count; i++)
        buffer_printf(out, "weir_source_rows_total{source=\"%s\"} %" PRId64 "\n", sources.items[i],
                      (int64_t)counters_of(sources.items[i])->rows);
    metrics_print_heading(out, "source_filtered_rows_total", "counter", "Rows that the source's when left out.");
    for (size_t i = 0; i < sources.count; i++)
        buffer_printf(out, "weir_source_filtered_rows_total{source=\"%s\"} %" PRId64 "\n", sources.items[i],
                      (int64_t)counters_of(sources.items[i])->filtered);
    metrics_print_heading(out, "source_refusals_total", "counter", "Requests to the source that got an error.");
    for (size_t i = 0; i < sources.count; i++)
        print_refusals(counters_of(sources.items[i]), out);
}
