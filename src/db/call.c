/* Builds a call's statement and its parameters, and runs it. */
#include "db/call.h"

#include "types.h"
#include "util/text.h"

#include <assert.h>
#include <endian.h>
#include <gnutls/gnutls.h>
#include <xxhash.h>

static const struct {
    const char *name;
    uint32_t oid;
} TYPES[] = {
    [DB_BOOL] = {"boolean", OID_BOOL},
    [DB_BIGINT] = {"bigint", OID_BIGINT},
    [DB_TEXT] = {"text", OID_TEXT},
    [DB_BYTEA] = {"bytea", OID_BYTEA},
    [DB_UUID] = {"uuid", OID_UUID},
    [DB_TIME] = {"timestamptz", OID_TIMESTAMPTZ},
    [DB_INTERVAL] = {"interval", OID_INTERVAL},
    [DB_BIGINT_ARRAY] = {"bigint[]", OID_BIGINT_ARRAY},
};

DbValue db_bool(bool value)
{
    return (DbValue){DB_BOOL, .number = value};
}

DbValue db_int(int64_t value)
{
    return (DbValue){DB_BIGINT, .number = value};
}

DbValue db_int_or_null(int64_t value)
{
    return (DbValue){DB_BIGINT, !value, .number = value};
}

DbValue db_text(const char *text)
{
    return (DbValue){DB_TEXT, !text, .bytes = span_of(text)};
}

DbValue db_any_text(Span text)
{
    return (DbValue){DB_TEXT, !text.data, .may_escape = true, .bytes = text};
}

DbValue db_bytes(Span bytes)
{
    return (DbValue){DB_BYTEA, !bytes.data, .bytes = bytes};
}

DbValue db_uuid(const char *text)
{
    return (DbValue){DB_UUID, !text || !*text, .bytes = span_of(text)};
}

DbValue db_time(Micros wall)
{
    return (DbValue){DB_TIME, wall == NEVER, .number = wall - POSTGRES_EPOCH};
}

DbValue db_interval(Micros duration)
{
    return (DbValue){DB_INTERVAL, duration == NEVER, .number = duration};
}

DbValue db_time_until(Micros wall, Micros now)
{
    return db_interval(wall == NEVER ? NEVER : wall - now);
}

DbCall db_call(Pg *pg, const char *function)
{
    return (DbCall){pg, function};
}

DbCall db_queue_call(Pg *pg, const char *function, const char *queue)
{
    DbCall call = db_call(pg, function);
    db_arg(&call, "queue_name", db_text(queue));
    return call;
}

DbCall db_process_call(Pg *pg, const char *function, const char *process)
{
    DbCall call = db_call(pg, function);
    if (pg)
        db_arg(&call, "process_name", db_any_text(span_of(process)));
    return call;
}

void db_call_free(DbCall *call)
{
    VECTOR_EACH (argument, &call->arguments)
        pg_array_free(&argument->values);
    VECTOR_FREE(&call->arguments);
    PQclear(call->result);
    *call = db_call(call->pg, call->function);
}

static void add_any_text(PgArray *values, Span text, bool is_unicode)
{
    SCOPED(Buffer) valid = {0};
    SCOPED(Buffer) escaped = {0};
    if (text_valid_prefix(text) < text.size) {
        buffer_add(&valid, text);
        buffer_text(&valid);
        text_replace_invalid(valid.data);
        text = span_of(valid.data);
    }
    if (!is_unicode) {
        text_add_ascii(&escaped, text);
        text = buffer_span(&escaped);
    }
    pg_array_add(values, text);
}

/* What is no UUID goes as no bytes, which PostgreSQL refuses. */
static void add_uuid(PgArray *values, Span text)
{
    char digits[UUID_LENGTH], bytes[UUID_BYTES];
    gnutls_datum_t hex = {(unsigned char *)digits};
    for (size_t i = 0; text.size <= UUID_LENGTH && i < text.size; i++)
        if (text.data[i] != '-')
            digits[hex.size++] = text.data[i];
    size_t size = sizeof bytes;
    pg_array_add(values, (Span){bytes, gnutls_hex_decode(&hex, bytes, &size) == 0 && size == UUID_BYTES ? size : 0});
}

static void add_value(const DbCall *call, PgArray *values, DbValue value)
{
    /* An interval is microseconds, then days and months, which stay 0. */
    const uint64_t words[] = {htobe64((uint64_t)value.number), 0};
    if (value.is_null)
        pg_array_add(values, (Span){0});
    else if (value.may_escape)
        add_any_text(values, value.bytes, pg_is_unicode(call->pg));
    else if (value.type == DB_UUID)
        add_uuid(values, value.bytes);
    else if (value.type == DB_BOOL)
        pg_array_add(values, (Span){value.number ? "\1" : "\0", 1});
    else if (value.bytes.data)
        pg_array_add(values, value.bytes);
    else
        pg_array_add(values, (Span){(const char *)words, value.type == DB_INTERVAL ? sizeof words : sizeof *words});
}

void db_arg(DbCall *call, const char *name, DbValue value)
{
    VECTOR_PUSH(&call->arguments, (DbArgument){name, value.type});
    add_value(call, &VECTOR_LAST(&call->arguments)->values, value);
}

void db_append(DbCall *call, const char *name, DbValue value)
{
    DbArgument *argument = NULL;
    for (size_t i = 0; !argument && i < call->arguments.count; i++) {
        DbArgument *candidate = &call->arguments.items[call->next++ % call->arguments.count];
        argument = strcmp(candidate->name, name) == 0 ? candidate : NULL;
    }
    if (!argument) {
        VECTOR_PUSH(&call->arguments, (DbArgument){name, value.type, .is_array = true});
        argument = VECTOR_LAST(&call->arguments);
    }
    assert(argument->is_array && argument->type == value.type);
    add_value(call, &argument->values, value);
}

void db_arg_offset(DbCall *call, LaneOffset offset)
{
    db_arg(call, "to_jobs", db_int((int64_t)offset.jobs));
    db_arg(call, "to_rows", db_int((int64_t)offset.rows));
    db_arg(call, "to_bytes", db_int((int64_t)offset.bytes));
}

void db_arg_position(DbCall *call, Position position)
{
    db_arg_offset(call, position.start);
    db_arg(call, "to_row", db_int(position.row));
    db_arg(call, "to_offset", db_int(position.offset));
}

size_t db_appended(const DbCall *call)
{
    size_t longest = 0;
    VECTOR_EACH (argument, &call->arguments)
        if (argument->is_array)
            longest = MAX(longest, argument->values.count);
    return longest;
}

size_t db_call_size(const DbCall *call)
{
    size_t size = 0;
    VECTOR_EACH (argument, &call->arguments)
        size += argument->values.items.size;
    return size;
}

uint64_t db_call_hash(const DbCall *call)
{
    uint64_t hash = 0;
    VECTOR_EACH (argument, &call->arguments)
        hash = XXH3_64bits_withSeed(argument->values.items.data, argument->values.items.size, hash);
    return hash;
}

static PgStatement build_statement(const DbCall *call, Arena *arena, PgParams *params)
{
    SCOPED(Buffer) sql = {0};
    buffer_printf(&sql, "select * from %s%s(", call->is_stable ? "weir." : DB_FUNCTION_PREFIX, call->function);
    VECTOR_EACH (argument, &call->arguments) {
        if (argument->is_array)
            pg_param_array(params, &argument->values, TYPES[argument->type].oid);
        else
            pg_param_bytes(params, pg_array_first(&argument->values));
        buffer_printf(&sql, "%s\"%s\" => $%zu::%s%s", params->list.count > 1 ? ", " : "", argument->name,
                      params->list.count, TYPES[argument->type].name, argument->is_array ? "[]" : "");
    }
    buffer_add_char(&sql, ')');
    return (PgStatement){arena_copy(arena, buffer_span(&sql)).data, params};
}

/* `first_sql` is optional. */
static bool run_calls(const char *first_sql, DbCall *const *calls, size_t count, Error *err)
{
    SCOPED(Arena) arena = {0};
    PgStatement *statements = arena_zeroed(&arena, count + 1, sizeof *statements), *next = statements;
    PgParams *params = arena_zeroed(&arena, count, sizeof *params);
    Pg *pg = NULL;
    if (first_sql)
        *next++ = (PgStatement){first_sql};
    for (size_t i = 0; i < count; i++)
        if (calls[i]) {
            pg = calls[i]->pg;
            *next++ = build_statement(calls[i], &arena, &params[i]);
        }
    bool succeeded = !pg || pg_query_all(pg, statements, (size_t)(next - statements), err);

    next = statements;
    if (first_sql)
        PQclear(next++->result);
    for (size_t i = 0; i < count; i++)
        if (calls[i]) {
            assert(!calls[i]->result);
            calls[i]->result = next++->result;
            if (!succeeded) /* its transaction is lost */
                PQclear(TAKE(calls[i]->result));
            pg_params_free(&params[i]);
        }
    return succeeded;
}

bool db_run(DbCall *call, Error *err)
{
    return run_calls(NULL, &call, 1, err);
}

bool db_run_all(DbCall *const *calls, size_t count, Error *err)
{
    return run_calls(NULL, calls, count, err);
}

bool db_run_apart(DbCall *call, Error *err)
{
    SCOPED(Arena) arena = {0};
    SCOPED(PgParams) params = {0};
    PgStatement statement = build_statement(call, &arena, &params);
    bool ran = pg_query_apart(call->pg, &statement, err);
    call->result = statement.result;
    return ran;
}

void db_defer(const DbCall *call)
{
    SCOPED(Arena) arena = {0};
    SCOPED(PgParams) params = {0};
    pg_defer(call->pg, build_statement(call, &arena, &params).sql, &params);
}

void db_send(const DbCall *call)
{
    SCOPED(Arena) arena = {0};
    SCOPED(PgParams) params = {0};
    PgStatement statement = build_statement(call, &arena, &params);
    pg_send_transaction(call->pg, &statement);
}

bool db_receive(DbCall *call, Error *err)
{
    PgStatement statement = {0};
    bool ran = pg_receive_transaction(call->pg, &statement, err);
    call->result = statement.result;
    return ran;
}

bool db_begin_with(DbCall *call, Error *err)
{
    return run_calls(DB_BEGIN, &call, 1, err);
}
