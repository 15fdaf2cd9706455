/* Groups rows into runs, each of which one statement can write. */
#pragma once

#include "destination.h"

/* One row to write. */
typedef struct {
    BoundRow row;
    uint32_t index;          /* its index in the caller's rows */
    uint32_t phase;          /* it is written after all the steps of lower phases */
    uint32_t updates_before; /* the number of earlier steps with the same key */
    uint32_t merged;         /* the number of later rows that were merged into it */
} Step;

typedef struct {
    const Step *steps;
    size_t count;
    const Shape *shape; /* has the columns of all its rows */
    size_t merged;      /* the sum for its steps */
    bool returns;       /* some of its rows want the values of `returning` */
} StepRun;

typedef struct {
    VECTOR(StepRun) runs;
    bool has_canonical_keys; /* so no run has two equal keys. Only for a queue that changes rows */
    Arena arena;
} Plan;

/* Replaces the plan. Writing its runs in order equals writing the rows in order, as far as the queue promises that. */
void plan_make(Plan *plan, const Destination *destination, const TargetRow *rows, size_t count);
void plan_free(Plan *plan);

/* A row's cells for the columns of its run: its own, or a copy in `scratch` with NULL for the columns that it lacks. */
static inline const Span *run_cells(const StepRun *run, size_t index, Span *scratch)
{
    const BoundRow *row = &run->steps[index].row;
    if (row->shape == run->shape)
        return row->cells;
    for (size_t i = 0, own = 0; i < run->shape->count; i++) {
        bool given = own < row->shape->count && row->shape->columns[own].index == run->shape->columns[i].index;
        scratch[i] = given ? row->cells[own++] : (Span){0};
    }
    return scratch;
}
