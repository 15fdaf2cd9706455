/* The thread that appends for all queues, on one connection. Any thread. */
#pragma once

#include "postgres.h"

/* Its thread starts with the first job. */
PostgresWriter *writer_new(PostgresStore *store);
/* After every spool is closed. */
void writer_free(PostgresWriter *writer);

/* Has it take the spool's waiting appends. Needs the spool's lock, and returns the Wakeup to signal, or NULL. */
Wakeup *writer_schedule(PostgresWriter *writer, Spool *spool);
/* Has it store a multi-queue append. */
void writer_add_multi_queue(PostgresWriter *writer, Append *first);
/* Returns once no multi-queue append waits or is under way. */
void writer_await_multi_queue(PostgresWriter *writer);
/* False from a failed append until PostgreSQL takes one again. */
bool writer_is_healthy(PostgresWriter *writer, Error *why_not);
/* From now on it does not wait for a late answer. */
void writer_hurry(PostgresWriter *writer);
