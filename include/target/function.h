/* Calls a queue's function for rows, many in one statement. */
#pragma once

#include "table/binder.h"

typedef struct {
    BoundRow row;
    Span context; /* the value of weir.job from this row on; no data keeps the one before */
} FunctionCall;

/*
 * Runs in the open transaction, in order. With `announce`, PostgreSQL sends a notice before each new context, with the
 * code WR020 and the call's number, from 1. With no calls it still checks that the function may be run. Returned values
 * are put in the arena.
 */
bool function_call(const Table *function, Pg *pg, const FunctionCall *calls, size_t count, bool announce, Arena *arena,
                   Error *err);
