/* Finds out what running batches are stuck on, a lock or a standby, and makes that their queues' reason. */
#pragma once

#include "context.h"

/* Zero is ready. */
typedef struct {
    VECTOR(Micros) lock_seen_at; /* by queue_index; monotonic */
    bool waits_for_standby;
} Stalls;

/* Asks PostgreSQL only while batches run or are blocked. */
bool stalls_check(Stalls *stalls, const Context *context, Error *err);
void stalls_free(Stalls *stalls);
