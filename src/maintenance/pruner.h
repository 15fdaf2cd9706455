/* Runs the steps of sql/functions/prune.sql. Each has its own transaction and its own time, so none stops another. */
#pragma once

#include "context.h"

enum { PRUNE_STEPS = 12 };

typedef struct {
    Pace pace;
    int failures; /* in a row */
    Error error;  /* the latest of them */
} PruneStep;

/* Zero is ready. */
typedef struct {
    PruneStep steps[PRUNE_STEPS];
} Pruner;

/* Runs one step if any is due, and returns when the next is. A step that keeps failing is shown through the cache. */
Micros pruner_run(Pruner *pruner, const Context *context, StatusCache *cache);
void pruner_postpone(Pruner *pruner, Micros delay);
