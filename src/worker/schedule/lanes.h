/* Which of a queue's lanes have work that may start, in what order. */
#pragma once

#include "db/waiting.h"
#include "queue/queue.h"

typedef struct {
    LaneInfo info;
    StoreKind store;
    Predecessor after;
} ReadyLane;

typedef struct {
    VECTOR(ReadyLane) list;
    bool has_work_soon; /* once a Redis server has recorded the installation that its lanes are written to */
    LaneInfos scratch;
} ReadyLanes;

/* Replaces the list. Of an ordered queue, it leaves out the lanes that wait for an earlier one. */
void lanes_find_ready(Queue *queue, const QueueConfig *settings, int64_t installation, ReadyLanes *ready);
void ready_lanes_free(ReadyLanes *ready);
