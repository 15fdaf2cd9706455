/* Where a queue's lanes in this process ended at one moment, to tell when the jobs accepted by then have left them. */
#pragma once

#include "queue/queue.h"

typedef struct {
    LaneId lane;
    LaneOffset tail;
} LaneMark;

typedef struct {
    Queue *queue;
    LaneMark *items;
    size_t count;
} LaneMarks;

LaneMarks lane_marks_take(Queue *queue, Arena *arena);
/* Whether PostgreSQL has confirmed a position at or past each mark. */
bool lane_marks_are_passed(const LaneMarks *marks);
int64_t lane_marks_rows_left(const LaneMarks *marks);
