/*
 * Writes rows one by one inside the server, and reports those that fail, in one round trip however many they are.
 *
 * Each row is first tried in a subtransaction that is always rolled back, and then, if it passed, written without one.
 * That costs a good row twice, but the transaction keeps no subtransaction, of which more than 64 slow the whole
 * server.
 */
#pragma once

#include "target/function.h"
#include "target/sink.h"

/* What PL/pgSQL can tell of a row's error. Texts are empty where there is none. */
typedef struct {
    size_t index; /* of the row */
    const char *sqlstate, *message, *detail, *hint, *column, *constraint;
    bool was_raised;   /* by a RAISE */
    bool is_bad_value; /* the column's type alone refuses the value, with the same code */
} LoopFailure;

typedef struct {
    /* Given: */
    Micros time_budget; /* it stops after the row during which this runs out */
    bool stops_at_failure;
    Arena *arena;    /* for the failures */
    Arena *returned; /* for the returned values */

    /* These come back: */
    size_t reached; /* the rows before this one were tried; at least one */
    size_t written; /* of those; the others failed or were skipped */
    LoopFailure *failures;
    size_t failure_count;
} RowLoop;

/* In the open transaction. They fail, with the transaction aborted, only for an error that the loop cannot catch. */
bool sink_write_each(Sink *sink, Pg *pg, const BoundRow *rows, size_t count, RowLoop *loop, Error *err);
/* Every call needs its context. */
bool function_call_each(const Table *function, Pg *pg, const FunctionCall *calls, size_t count, RowLoop *loop,
                        Error *err);
