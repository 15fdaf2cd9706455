/*
 * The loop that writes rows one by one inside the server. Each row is first tried in a subtransaction that is always
 * rolled back, and then, if it passed, written without one. That costs a good row twice, but the transaction keeps no
 * subtransaction, of which more than 64 slow the whole server.
 */
#pragma once

#include "driver.h"

/* How a kind of target puts its rows into the loop. */
typedef struct {
    /* Adds PL/pgSQL that writes a row of this shape from $1, $2, ... and sets `row_count`, and perhaps `returned`. */
    void (*add_code)(const Target *target, const BoundRow *row, Buffer *code);
    /* Adds the values of $1, $2, ..., which begin with the row's cells. */
    void (*add_parameters)(const Target *target, const TargetRow *row, PgArray *parameters);
} LoopSteps;

bool row_loop_run(const Target *target, const LoopSteps *steps, Pg *pg, const TargetRow *rows, size_t count,
                  RowLoop *loop, Error *err);
