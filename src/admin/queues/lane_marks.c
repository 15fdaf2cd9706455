/* Compares the lanes' positions with their marks. */
#include "lane_marks.h"

#include "queue/lanes.h"

LaneMarks lane_marks_take(Queue *queue, Arena *arena)
{
    SCOPED(LocalLanes) lanes = {0};
    local_lanes_add(&lanes, queue);
    LaneMarks marks = {queue, arena_zeroed(arena, lanes.count + 1, sizeof(LaneMark))};
    VECTOR_EACH (lane, &lanes)
        if (lane->info.tail.jobs)
            marks.items[marks.count++] = (LaneMark){lane->info.id, lane->info.tail};
    return marks;
}

static bool compare(const LaneMarks *marks, int64_t *rows_left)
{
    SCOPED(LocalLanes) lanes = {0};
    local_lanes_add(&lanes, marks->queue);
    bool are_passed = true;
    VECTOR_EACH (lane, &lanes)
        for (const LaneMark *mark = marks->items; mark < marks->items + marks->count; mark++) {
            Position position = lane->info.position;
            if (mark->lane != lane->info.id)
                continue;
            are_passed = are_passed && lane->info.confirmed && position.start.jobs >= mark->tail.jobs;
            *rows_left += MAX((int64_t)(mark->tail.rows - position.start.rows - position.row), 0);
        }
    return are_passed;
}

bool lane_marks_are_passed(const LaneMarks *marks)
{
    return compare(marks, &(int64_t){0});
}

int64_t lane_marks_rows_left(const LaneMarks *marks)
{
    int64_t rows = 0;
    compare(marks, &rows);
    return rows;
}
