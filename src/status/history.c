/* A ring of sample times, and for each queue a ring of levels. A level that is not known is NAN. */
#include "status/history.h"

#include "queue_status.h"
#include "util/json.h"

#include <math.h>
#include <search.h>

enum { POINTS = HOUR / HISTORY_INTERVAL };
#define MAX_SAMPLE_GAP (2 * HISTORY_INTERVAL)

typedef enum { LEVEL_ACCEPTED, LEVEL_WRITTEN, LEVEL_PENDING, LEVEL_DELAYED, LEVELS } Level;
enum { RATES = LEVEL_PENDING }; /* the levels before it are rows a second */
static const char *const LEVEL_NAMES[LEVELS] = {"accepted", "written", "pending", "delayed"};

typedef struct {
    float of[LEVELS];
} Levels;

/* A queue's totals at a sample. */
typedef struct {
    int64_t accepted;               /* with what this process has accepted since the stats were read */
    int64_t read_accepted, written; /* as they were read */
} Totals;

typedef struct {
    char *name;      /* first, for the search tree */
    uint64_t sample; /* the count of samples when it was last seen */
    Totals totals;
    Levels *ring; /* NULL while every level has been 0: most of many queues are idle */
} Series;

typedef struct {
    Micros taken_at; /* monotonic */
    Micros as_of;    /* of the stats; 0 if they were never read */
    bool is_fresh;   /* they were read since the sample before */
} Moment;

struct History {
    uint64_t samples;
    Moment last;
    Micros times[POINTS];
    Levels sums[POINTS];
    void *series; /* a tree of tsearch(3) */
};

History *history_new(void)
{
    return NEW(History);
}

static void series_free(void *node)
{
    Series *series = node;
    free(series->name);
    free(series->ring);
    free(series);
}

void history_free(History *history)
{
    tdestroy(history->series, series_free);
    free(history);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static Series *find_series(const History *history, const char *name)
{
    Series *const *found = tfind(&name, &history->series, compare_names);
    return found ? *found : NULL;
}

static Series *find_or_add_series(History *history, const char *name)
{
    Series *series = find_series(history, name);
    if (!series) {
        series = NEW(Series);
        series->name = memory_strdup(name);
        tsearch(series, &history->series, compare_names);
    }
    return series;
}

static float per_second(int64_t change, Micros elapsed)
{
    return (float)((double)MAX(change, 0) * SECOND / (double)elapsed);
}

/* Each rate is taken over the time between the very readings that it is the difference of. */
static Levels rates_between(Totals before, Moment then, Totals after, Moment now)
{
    Levels levels = {{NAN, NAN}};
    if (!then.taken_at || now.taken_at - then.taken_at > MAX_SAMPLE_GAP || !then.as_of != !now.as_of)
        return levels;
    if (now.is_fresh && then.is_fresh)
        levels.of[LEVEL_ACCEPTED] = per_second(after.read_accepted - before.read_accepted, now.as_of - then.as_of);
    else
        levels.of[LEVEL_ACCEPTED] = per_second(after.accepted - before.accepted, now.taken_at - then.taken_at);
    if (now.is_fresh)
        levels.of[LEVEL_WRITTEN] = per_second(after.written - before.written, now.as_of - then.as_of);
    return levels;
}

static void store(Series *series, size_t slot, Levels levels)
{
    for (Level level = 0; level < LEVELS && !series->ring; level++)
        if (levels.of[level] > 0)
            series->ring = memory_zeroed(POINTS, sizeof(Levels));
    if (series->ring)
        series->ring[slot] = levels;
}

static Levels sample_queue(History *history, const QueueStatus *status, const QueueStats *read, Moment now)
{
    Series *series = find_or_add_series(history, status->name);
    const int64_t *counts = status->counts.of;
    Totals totals = {counts[COUNT_ACCEPTED], read ? read->counts.of[COUNT_ACCEPTED] : 0, counts[COUNT_WRITTEN]};
    bool was_seen = series->sample && series->sample == history->samples;
    Levels levels = rates_between(was_seen ? series->totals : totals, history->last, totals, now);
    levels.of[LEVEL_PENDING] = (float)counts[COUNT_PENDING];
    levels.of[LEVEL_DELAYED] = (float)counts[COUNT_DELAYED];
    /* A queue that was away for a while has left old levels in the ring. */
    for (uint64_t missed = series->sample; series->ring && missed < MIN(history->samples, series->sample + POINTS);)
        series->ring[missed++ % POINTS] = (Levels){0};
    store(series, history->samples % POINTS, levels);
    series->totals = totals;
    series->sample = history->samples + 1;
    return levels;
}

void history_sample(History *history, const StatusInput *input)
{
    Moment now = {clock_monotonic(), input->stats ? input->stats->as_of : 0};
    now.is_fresh = now.as_of > history->last.as_of;
    Levels sum = rates_between((Totals){0}, history->last, (Totals){0}, now);
    sum.of[LEVEL_DELAYED] = input->stats ? 0 : NAN;
    SCOPED(QueueStatuses) statuses = {0};
    queue_statuses_add_all(&statuses, input);
    VECTOR_EACH (status, &statuses.list) {
        Levels levels = sample_queue(history, status, stats_queue(input->stats, status->name), now);
        for (Level level = 0; level < LEVELS; level++)
            sum.of[level] += levels.of[level];
    }
    history->times[history->samples % POINTS] = clock_wall();
    history->sums[history->samples++ % POINTS] = sum;
    history->last = now;
}

static float level_of(const History *history, const char *queue, uint64_t sample, Level level)
{
    const Series *series = find_series(history, queue);
    return series && series->ring && sample < series->sample ? series->ring[sample % POINTS].of[level] : 0;
}

/* What is not known of the sum of all queues is not known of any. */
static void add_levels(cJSON *object, const History *history, const Names *queues, uint64_t sample, Level end)
{
    for (Level level = 0; level < end; level++) {
        float value = history->samples ? history->sums[sample % POINTS].of[level] : NAN;
        if (queues && !isnan(value)) {
            value = 0;
            for (size_t i = 0; i < queues->count; i++)
                value += level_of(history, queues->items[i], sample, level);
        }
        if (isnan(value))
            cJSON_AddNullToObject(object, LEVEL_NAMES[level]);
        else
            cJSON_AddNumberToObject(object, LEVEL_NAMES[level], (double)(int64_t)((double)value * 10 + 0.5) / 10);
    }
}

void history_add_rates(const History *history, const char *queue, cJSON *reply)
{
    add_levels(cJSON_AddObjectToObject(reply, "rates"), history, &(Names){&queue, 1}, history->samples - 1,
               (Level)RATES);
}

cJSON *history_to_json(const History *history, const Names *queues)
{
    cJSON *reply = cJSON_CreateObject();
    json_add_integer(reply, "interval", HISTORY_INTERVAL / SECOND);
    cJSON *items = cJSON_AddArrayToObject(reply, "items");
    for (uint64_t sample = history->samples - MIN(history->samples, POINTS); sample < history->samples; sample++) {
        cJSON *item = json_append_object(items);
        json_add_time(item, "at", history->times[sample % POINTS]);
        add_levels(item, history, queues, sample, LEVELS);
    }
    return reply;
}
