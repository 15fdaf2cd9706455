/* What a queue writes to: a table, a view or a function, as PostgreSQL describes it. Never changes; any thread. */
#pragma once

#include "config/config.h"
#include "pg/pg.h"

typedef struct Table Table;

/* Asks PostgreSQL. A target that is missing fails with its sqlstate, and leaves an open transaction usable. */
Table *table_describe(Pg *pg, const QueueConfig *queue, Error *err);
/* The description as text, for the data directory. table_parse fails on one that was made for another target. */
Span table_text(const Table *table);
Table *table_parse(Span text, const QueueConfig *queue, Error *err);

Table *table_ref(Table *table);
void table_unref(Table *table);
DEFINE_AUTO(Table, table_unref)

/* The qualified name, quoted for SQL. */
const char *table_sql_name(const Table *table);
/* Equals weir.fingerprint(target, is_function) for as long as the description is true. */
const char *table_fingerprint(const Table *table);
/* Fails, naming the cure, where the settings ask for what the table lacks: a column, or a key for `conflict`. */
bool table_suits(const Table *table, const QueueConfig *queue, Error *err);
