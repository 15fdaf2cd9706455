/* Keeps the counts of attempts by queue, for as long as the process runs. */
#include "metrics/attempts.h"

#include "util/vector.h"

#include <string.h>

const char *const ATTEMPT_RESULT_NAMES[ATTEMPT_RESULTS] = {"succeeded", "failed", "unreachable"};

typedef struct {
    char *queue;
    AttemptCounts counts;
} QueueAttempts;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(QueueAttempts) entries; /* under lock */

/* Under lock. */
static AttemptCounts *counts_of(const char *queue)
{
    VECTOR_EACH (entry, &entries)
        if (strcmp(entry->queue, queue) == 0)
            return &entry->counts;
    VECTOR_PUSH(&entries, (QueueAttempts){memory_strdup(queue)});
    return &VECTOR_LAST(&entries)->counts;
}

void metrics_begin_attempt(const char *queue)
{
    LOCKED(&lock);
    counts_of(queue)->under_way++;
}

void metrics_end_attempt(const char *queue, AttemptResult result, Micros took)
{
    LOCKED(&lock);
    AttemptCounts *counts = counts_of(queue);
    counts->under_way--;
    counts->ended[result]++;
    counts->took += took;
}

AttemptCounts metrics_attempts(const char *queue)
{
    LOCKED(&lock);
    return *counts_of(queue);
}
