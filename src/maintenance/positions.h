/* Compares this process's lanes with their positions in PostgreSQL, which a failover may have set back. */
#pragma once

#include "recovery.h"
#include "trimmer.h"

typedef struct {
    Recovery recovery;
    Trimmer *trimmer;
    VECTOR(SyncedLane) lanes;  /* as of the last sync */
    VECTOR(QueueLanes) queues; /* the same lanes, by queue_index */
    Pace pace;                 /* of an idle process's syncs */
} Positions;

void positions_open(Positions *positions, const Process *process);
void positions_close(Positions *positions);

bool positions_are_due(const Positions *positions, const Context *context);
/* Corrects the spools, has them trimmed, blocks the queues that need recovery, and only then lets workers run. */
bool positions_sync(Positions *positions, const Context *context, Error *err);
/* The same for a caller who needs only this queue: while it has nothing to correct, the others are not read. */
bool positions_sync_queue(Positions *positions, const Context *context, Queue *queue, Error *err);
/* Syncs first, so that the choice is about the lanes as they are now. */
bool positions_recover(Positions *positions, const Context *context, Queue *queue, RecoverChoice choice, Error *err);
