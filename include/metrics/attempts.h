/* Counts this process's attempts at the requests or the calls of each queue. Any thread. */
#pragma once

#include "util/clock.h"

#include <stdbool.h>

typedef enum { ATTEMPT_SUCCEEDED, ATTEMPT_FAILED, ATTEMPT_UNREACHABLE, ATTEMPT_RESULTS } AttemptResult;
extern const char *const ATTEMPT_RESULT_NAMES[ATTEMPT_RESULTS];

typedef struct {
    int64_t under_way, ended[ATTEMPT_RESULTS];
    Micros took; /* all that have ended */
} AttemptCounts;

static inline AttemptResult attempt_result(bool succeeded, bool was_reached)
{
    return succeeded ? ATTEMPT_SUCCEEDED : was_reached ? ATTEMPT_FAILED : ATTEMPT_UNREACHABLE;
}

void metrics_begin_attempt(const char *queue);
void metrics_end_attempt(const char *queue, AttemptResult result, Micros took);
AttemptCounts metrics_attempts(const char *queue);
