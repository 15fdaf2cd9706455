/* Builds and runs the DO block of a row loop. */
#pragma once

#include "target/row_loop.h"

/* Zero is empty. */
typedef struct {
    Buffer writes, value_checks; /* the branches of two CASE statements */
    size_t statement_count, max_width;
    PgArray statements, widths,
        cells;               /* the rows: for each, its statement and its number of cells, and all the cells */
    VECTOR(Span *) returned; /* for each row, as in a BoundRow */
} LoopBlock;

void loop_block_free(LoopBlock *block);
DEFINE_SCOPED(LoopBlock, loop_block_free)

/* Adds PL/pgSQL that writes a row from $1, $2, ... and sets `row_count`, and perhaps `returned`. Returns its number. */
size_t loop_block_add_statement(LoopBlock *block, const char *code);
/* If the statement that was added last fails, this parameter is cast to the type, to learn whether it is the cause. */
void loop_block_add_value_check(LoopBlock *block, size_t parameter, const Column *column);
void loop_block_add_row(LoopBlock *block, size_t statement, const Span *cells, size_t width, Span *returned);

bool loop_block_run(const LoopBlock *block, Pg *pg, RowLoop *loop, Error *err);
