/*
 * Finds the two cases that need an operator's choice: a database that is not the one the lanes were written to, and a
 * position below the oldest job that is kept.
 */
#pragma once

#include "context.h"
#include "queue/lanes.h"

/* A local lane, with what PostgreSQL says of it. */
typedef struct {
    LocalLane local;
    bool has_position; /* it has a row in weir.lanes */
    Position position;
} SyncedLane;

/* The lanes of one queue. */
typedef struct {
    Queue *queue;
    SyncedLane *items;
    size_t count;
} QueueLanes;

/* A lane that was there when the database turned out to be another. */
typedef struct {
    LaneId id;
    int64_t installation; /* where it was being written */
} ForeignLane;

typedef struct {
    int64_t installation; /* 0 until the state file or the database has named one */
    VECTOR(ForeignLane) foreign;
    char *last_process; /* that had the data directory before this one, or NULL */
    Buffer saved_state;
} Recovery;

/* Reads the data directory's state file. */
void recovery_open(Recovery *recovery, Stores *stores);
void recovery_close(Recovery *recovery);

/* Call these three in order, with fresh positions. The first two are for each queue. */
void recovery_mark_foreign(Recovery *recovery, const QueueLanes *lanes, int64_t installation);
/* Blocks the queue if an operator must choose. */
bool recovery_check_queue(Recovery *recovery, const Context *context, const QueueLanes *lanes, Error *err);
void recovery_save(Recovery *recovery, const Process *process);

/* Whether the lane was written to another database, and nobody has said what to do with it. */
bool recovery_is_undecided(const Recovery *recovery, const SyncedLane *lane);
bool recovery_apply(const Recovery *recovery, const Context *context, const QueueLanes *lanes, RecoverChoice choice,
                    Error *err);
