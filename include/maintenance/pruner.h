/* Runs the steps of sql/functions/prune.sql. Each has its own transaction and its own time, so none stops another. */
#pragma once

#include "maintenance/lender.h"
#include "status/cache.h"

typedef struct Pruner Pruner;

/* It begins as postponed for ever. A step that keeps failing is shown through the cache. */
Pruner *pruner_start(Process *process, Lender *lender, SharedPg *shared, StatusCache *cache);
/* Waits for the step that is running. */
void pruner_stop(Pruner *pruner);
/* Any thread. No step begins for this long, which may be NEVER. */
void pruner_postpone(Pruner *pruner, Micros delay);
