/* The target of a callback's function. Each row is a call: see sql/functions/calls.sql. */
#include "../driver.h"
#include "metrics/attempts.h"
#include "target/payload.h"

static void open_callback(Target *target)
{
    target->traits = (TargetTraits){.runs_user_code = true, .may_be_slow = true};
}

/* Sends all but the last part of the rows ahead, so that only one is in memory at a time. */
static bool call_function(const char *function, Pg *pg, const TargetJob *job, const Payload *payload, Error *err)
{
    SCOPED(Buffer) rows = {0};
    int64_t staged = 0;
    for (uint32_t position = 0; (position = payload_add_rows(payload, position, &rows)); rows.size = 0) {
        SCOPED(DbCall) stage = db_call(pg, "stage_call_rows");
        db_arg(&stage, "part", db_int(++staged));
        db_arg(&stage, "rows", db_any_text(buffer_span(&rows)));
        if (!db_run(&stage, err))
            return false;
    }
    SCOPED(DbCall) run = db_call(pg, "run_call");
    db_arg(&run, "function_name", db_text(function));
    db_arg(&run, "staged_parts", db_int(staged));
    db_arg(&run, "rows", db_any_text(buffer_span(&rows)));
    db_arg(&run, "info", db_any_text(payload->info));
    db_arg(&run, "group_id", db_uuid(job->group));
    db_arg(&run, "category", db_text(job->category));
    return db_run(&run, err);
}

static bool run_call(const char *function, Pg *pg, const TargetRow *row, Error *err)
{
    SCOPED(DbCall) read = db_call(pg, "call_body");
    db_arg(&read, "job_id", db_job_id(row->job->rest.id));
    if (!db_run(&read, err))
        return false;
    KeptBody kept = {0};
    DB_EACH_ROW (found, &read)
        kept = (KeptBody){db_get_bytes(found, "kept_options"), db_get_bytes(found, "kept_body")};
    SCOPED(Arena) arena = {0};
    Payload payload;
    Error cause;
    if (!payload_of_call(row->bound.cells[0], kept, row->job->worker, &arena, &payload, &cause))
        return error_invalid(err, "22P02", "%s", cause.message);
    return call_function(function, pg, row->job, &payload, err);
}

static bool write_rows(Target *target, Pg *pg, const TargetRow *rows, size_t count, Arena *arena, TargetResult *result,
                       Error *err)
{
    (void)arena;
    for (; result->written < count; result->written++) {
        Micros began = clock_monotonic();
        metrics_begin_attempt(target->queue->name);
        bool has_run = run_call(target->queue->function, pg, &rows[result->written], err);
        metrics_end_attempt(target->queue->name, attempt_result(has_run, pg_alive(pg)), clock_monotonic() - began);
        if (!has_run) {
            result->suspect = result->written;
            return false;
        }
    }
    return true;
}

const TargetDriver CALLBACK_DRIVER = {write_rows, .open = open_callback};
