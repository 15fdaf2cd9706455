/*
 * Waits for the batches that may have missed a pause or a job command.
 *
 * A batch takes its advisory locks first, and reads pauses and commands afterwards. So a batch that takes its lock
 * after such a row was committed is sure to see it. Only those that held the lock at that moment may not, and once
 * they have ended, the barrier is passed. Later batches do not count, so a busy queue cannot keep it closed.
 */
#pragma once

#include "operation.h"

typedef struct {
    const char *queue; /* set this, for all of a queue, */
    LaneId lane;       /* or this */

    const char **transactions; /* of the batches that are still running */
    size_t count;
} Barrier;

/* Call it after the row is committed, until `count` is 0. */
bool barrier_update(Barrier *barrier, Execution *exec, Error *err);
