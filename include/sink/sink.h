/* Writes bound rows to a table, by the statement that the table and the queue's mode call for. */
#pragma once

#include "table/binder.h"

typedef struct Sink Sink;

typedef struct {
    size_t written; /* on success; the other rows were skipped */
    size_t suspect; /* on failure, a hint: the index of the row that PostgreSQL named, or SIZE_MAX */
} SinkOutcome;

/* The table and the settings outlive it. One thread at a time. */
Sink *sink_new(const Table *table, const QueueConfig *queue);
void sink_free(Sink *sink);
DEFINE_AUTO(Sink, sink_free)

/*
 * How many of the rows one transaction should take; at least one, if there are any. Each update of a row makes
 * PostgreSQL walk the versions that its transaction has left, so a hot key needs a commit now and then.
 */
size_t sink_reach(Sink *sink, const BoundRow *rows, size_t count);

/*
 * Writes the rows, as if one by one in order, in the open transaction. After a failure, which pg_fault judges, the
 * caller rolls back to a savepoint. With no rows it still runs a statement, to learn whether the table takes any.
 */
bool sink_write(Sink *sink, Pg *pg, const BoundRow *rows, size_t count, SinkOutcome *outcome, Error *err);
