/*
 * Calls a function of sql/functions/ with named, typed arguments, and reads its result by column name.
 *
 *     SCOPED(DbCall) call = db_call(pg, "knows_queue");
 *     db_arg(&call, "queue_name", db_text(name));
 *     bool known = db_run(&call, err) && db_get_bool(db_row(&call), "is_known");
 *
 * A wrong name or type is never read as zero: for an argument the call fails, and for a column an assertion does.
 */
#pragma once

#include "job/job.h"
#include "pg/pg.h"

/* What stands before the name of an internal function, schema included. */
#define DB_FUNCTION_PREFIX "weir.internal_"

#define DB_BEGIN "begin isolation level read committed"

typedef enum { DB_BOOL, DB_BIGINT, DB_TEXT, DB_BYTEA, DB_UUID, DB_TIME, DB_INTERVAL, DB_BIGINT_ARRAY } DbType;

typedef struct {
    DbType type;
    bool is_null;
    bool may_escape; /* see db_any_text */
    int64_t number;
    Span bytes;
} DbValue;

/* NULL, a span without data, an empty UUID and NEVER stand for SQL's null, in arguments and in results. */
DbValue db_bool(bool value);
DbValue db_int(int64_t value);
DbValue db_int_or_null(int64_t value); /* null for 0 */
DbValue db_text(const char *text);
/* Text that may hold anything: invalid UTF-8 is replaced, and a database that is not UTF-8 gets \u escapes. */
DbValue db_any_text(Span text);
DbValue db_bytes(Span bytes);
DbValue db_uuid(const char *text);
/* A macro, so that the text lasts until the end of the db_arg or db_append that it stands in. */
#define db_job_id(id) db_uuid(job_id_format(id).text)
DbValue db_time(Micros wall);
DbValue db_interval(Micros duration);

typedef struct {
    const char *name;
    DbType type;
    bool is_array;
    PgArray values;
} DbArgument;

typedef struct {
    Pg *pg;
    const char *function;
    VECTOR(DbArgument) arguments;
    size_t next; /* the argument that db_append expects next */
    PGresult *result;
    bool is_stable; /* the function is not internal, so any build's will do */
} DbCall;

/* Names are not copied; values are. `pg` may be set later, but before any db_any_text is added. */
DbCall db_call(Pg *pg, const char *function);
/* The same, with the argument `queue_name`. */
DbCall db_queue_call(Pg *pg, const char *function, const char *queue);
/* The same, with the argument `process_name`. If `pg` is NULL the argument is missing, so do not run the call. */
DbCall db_process_call(Pg *pg, const char *function, const char *process);
/* Leaves a call of the same function, without arguments. */
void db_call_free(DbCall *call);
DEFINE_SCOPED(DbCall, db_call_free)

void db_arg(DbCall *call, const char *name, DbValue value);
/* Adds an element to an array argument, which exists from its first element on. */
void db_append(DbCall *call, const char *name, DbValue value);
/* The length of the longest array argument. */
size_t db_appended(const DbCall *call);
/* The bytes of all arguments. */
size_t db_call_size(const DbCall *call);
/* Equal for calls with equal arguments. */
uint64_t db_call_hash(const DbCall *call);

bool db_run(DbCall *call, Error *err);
/* In one round trip, and so in one transaction. Null entries are left out. */
bool db_run_all(DbCall *const *calls, size_t count, Error *err);
/* See pg_query_apart. */
bool db_run_apart(DbCall *call, Error *err);
/* Leaves it to go out with the next round trip, as pg_defer does. It has no result. */
void db_defer(const DbCall *call);
/* Begins a transaction in the same round trip, and leaves it open. */
bool db_begin_with(DbCall *call, Error *err);
/* The halves of db_run, on the terms of pg_send_transaction. */
void db_send(const DbCall *call);
bool db_receive(DbCall *call, Error *err);

typedef struct {
    const PGresult *result;
    int index;
} DbRow;

/* The only row of a call that has succeeded. If the function returns a set, first check that there is one. */
DbRow db_row(const DbCall *call);
size_t db_row_count(const DbCall *call);
#define DB_EACH_ROW(row, call) for (DbRow row = {(call)->result, 0}; row.index < PQntuples(row.result); row.index++)

/* A null number or boolean reads as 0. Texts and spans live as long as the call. */
bool db_get_bool(DbRow row, const char *column);
int64_t db_get_int(DbRow row, const char *column);
const char *db_get_text(DbRow row, const char *column);
const char *db_copy_text(DbRow row, const char *column, Arena *arena);
Span db_get_bytes(DbRow row, const char *column);
Span db_copy_bytes(DbRow row, const char *column, Arena *arena);
Uuid db_get_uuid(DbRow row, const char *column);
Micros db_get_time(DbRow row, const char *column);
Micros db_get_interval(DbRow row, const char *column);
/* A bigint[], to be passed on to another call. */
DbValue db_get_int_array(DbRow row, const char *column);

/*
 * Due times cross the boundary as intervals from now, so that weir's clock need not agree with PostgreSQL's.
 * The time that a message takes on its way can only make them later.
 */
DbValue db_time_until(Micros wall, Micros now);
Micros db_get_due_time(DbRow row, const char *column);

LaneOffset db_get_offset(DbRow row, const char *jobs, const char *rows, const char *bytes);
/* Reads the columns jobs, rows, bytes, next_row and next_offset. */
Position db_get_position(DbRow row);
/* Adds the arguments to_jobs, to_rows and to_bytes. */
void db_arg_offset(DbCall *call, LaneOffset offset);
/* Adds those, and to_row and to_offset. */
void db_arg_position(DbCall *call, Position position);
