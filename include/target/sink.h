/* Writes bound rows to a table, by the statement that the table and the queue's mode call for. */
#pragma once

#include "table/binder.h"

typedef struct Sink Sink;

typedef struct {
    size_t written; /* on success; the other rows were skipped */
    size_t suspect; /* on failure, a hint: the index of the row that PostgreSQL named, or SIZE_MAX */
} SinkOutcome;

/* The table and the settings must outlive the sink. One thread at a time. */
Sink *sink_new(const Table *table, const QueueConfig *queue);
void sink_free(Sink *sink);
DEFINE_AUTO(Sink, sink_free)

/*
 * How many of the rows, from the first, one transaction should write; at least one, if there are any. It limits the
 * updates of any one key, because PostgreSQL walks all the row versions that the transaction has made so far for each
 * of them.
 */
size_t sink_row_limit(Sink *sink, const BoundRow *rows, size_t count);

/*
 * Writes the rows in the open transaction, with the same result as writing them one by one in order. After a failure
 * the caller must roll back to a savepoint. With no rows it still runs a statement, to test whether the table can be
 * written. Returned values are put in the arena.
 */
bool sink_write(Sink *sink, Pg *pg, const BoundRow *rows, size_t count, Arena *arena, SinkOutcome *outcome, Error *err);
