/* Calls the functions of sql/functions/calls.sql that run callbacks. */
#include "db/calls.h"

#include "db/schema.h"

enum { LOCK_TIMEOUT_MS = 1000, MAX_BODY_BYTES = 16 << 20 };

bool db_begin_calls(Pg *pg, Error *err)
{
    SCOPED(DbCall) call = db_call(pg, "prepare_transaction");
    db_arg(&call, "own_build", db_text(SCHEMA_BUILD));
    db_arg(&call, "lock_timeout_ms", db_int(LOCK_TIMEOUT_MS));
    return db_begin_with(&call, err);
}

static Call read_call(DbRow row, Arena *arena)
{
    return (Call){
        .id = db_get_uuid(row, "id"),
        .attempts = db_get_int(row, "attempts"),
        .job = db_get_uuid(row, "job"),
        .group = db_get_uuid(row, "about_group"),
        .queue = db_copy_text(row, "queue", arena),
        .job_name = db_copy_text(row, "job_name", arena),
        .totals = {db_get_int(row, "total_rows"), db_get_int(row, "failed"), db_get_int(row, "expired"),
                   db_get_int(row, "cancelled"), db_get_bool(row, "is_duplicate")},
        .created_at = db_get_time(row, "created_at"),
        .options = db_copy_bytes(row, "options", arena),
        .body = db_copy_bytes(row, "body", arena),
    };
}

bool db_take_calls(Pg *pg, const CallChoice *choice, Arena *arena, Calls *calls, Error *err)
{
    SCOPED(DbCall) detach = db_call(pg, "detach_calls_from_groups");
    db_arg(&detach, "callback_name", db_text(choice->callback));
    SCOPED(DbCall) take = db_call(pg, "take_calls");
    db_arg(&take, "callback_name", db_text(choice->callback));
    db_arg(&take, "category_name", db_text(choice->category));
    db_arg(&take, "max_calls", db_int(choice->limit));
    db_arg(&take, "max_bytes", db_int(MAX_BODY_BYTES));
    db_arg(&take, "lease", db_interval(choice->lease));
    if (!db_run_all((DbCall *[]){choice->lease == NEVER ? NULL : &detach, &take}, 2, err))
        return false;
    DB_EACH_ROW (row, &take)
        VECTOR_PUSH(calls, read_call(row, arena));
    return true;
}

bool db_stage_call_rows(Pg *pg, int64_t part, Span rows, Error *err)
{
    SCOPED(DbCall) call = db_call(pg, "stage_call_rows");
    db_arg(&call, "part", db_int(part));
    db_arg(&call, "rows", db_any_text(rows));
    return db_run(&call, err);
}

bool db_run_call(Pg *pg, Call *call, const char *function, int64_t staged_parts, Span rows, Span info, Error *err)
{
    SCOPED(DbCall) run = db_call(pg, "run_call");
    db_arg(&run, "call_id", db_uuid(call->id.text));
    db_arg(&run, "function_name", db_text(function));
    db_arg(&run, "staged_parts", db_int(staged_parts));
    db_arg(&run, "rows", db_any_text(rows));
    db_arg(&run, "info", db_any_text(info));
    bool ran = db_run(&run, err);
    call->signals = ran && db_get_bool(db_row(&run), "signals");
    return ran;
}

bool db_commit_calls(Pg *pg, const Calls *calls, Error *err)
{
    SCOPED(DbCall) update = db_call(pg, "update_called_groups");
    VECTOR_EACH (call, calls)
        if (*call->group.text) {
            db_append(&update, "group_ids", db_uuid(call->group.text));
            db_append(&update, "signals", db_bool(call->signals));
        }
    return (!db_appended(&update) || db_run(&update, err)) && pg_commit(pg, err);
}

bool db_drop_call(Pg *pg, Uuid id, Error *err)
{
    SCOPED(DbCall) call = db_call(pg, "drop_calls");
    db_append(&call, "call_ids", db_uuid(id.text));
    return db_run(&call, err);
}

bool db_fail_call(Pg *pg, Uuid id, const char *reason, Micros retry_in, Error *err)
{
    SCOPED(DbCall) call = db_call(pg, "fail_call");
    db_arg(&call, "call_id", db_uuid(id.text));
    db_arg(&call, "reason", db_any_text(span_of(reason)));
    db_arg(&call, "retry_in", db_interval(retry_in));
    return db_run(&call, err);
}
