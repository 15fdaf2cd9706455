/* Keeps each queue's description of its table true. */
#pragma once

#include "context.h"

typedef struct {
    bool is_described; /* for the present settings and connection */
    bool is_missing;
    uint64_t woken_at_version; /* of the queue, when the rows that wait for a partition were last made due */
} TargetState;

/* Zero is ready. */
typedef struct {
    VECTOR(TargetState) states; /* by queue_index */
    size_t next;                /* the queue whose fingerprint is checked next */
    Micros check_at;            /* monotonic */
} TargetWatch;

/* Checks the `requested` queues and some others, and describes what has changed. True if it ran out of time. */
bool targets_refresh(TargetWatch *watch, const Context *context, Queue *const *requested, size_t count);
/* Has every table described again. */
void targets_forget(TargetWatch *watch);
void targets_free(TargetWatch *watch);
