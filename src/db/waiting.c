/* Calls the functions of sql/functions/waiting.sql that read. */
#include "db/waiting.h"

#include <inttypes.h>

static BodyPart read_part(DbRow row, Arena *arena)
{
    return (BodyPart){db_copy_bytes(row, "data", arena), (uint32_t)db_get_int(row, "omitted"),
                      db_get_bool(row, "is_cut")};
}

bool db_get_waiting_ids(DbRow row, Arena *arena, WaitingJob *job, Error *err)
{
    Uuid group = db_get_uuid(row, "group_id");
    job->row_id = db_get_int(row, "row_id");
    job->rows = (uint32_t)db_get_int(row, "rows");
    job->group = *group.text ? arena_strdup(arena, group.text) : NULL;
    return job_id_parse(span_of(db_get_uuid(row, "job").text), &job->id) ||
           error_set(err, ERROR_DATABASE, "row %" PRId64 " of weir.jobs was not made by weir", job->row_id);
}

bool db_get_waiting_job(DbRow row, Arena *arena, WaitingJob *job, Error *err)
{
    job->first_row = (uint32_t)db_get_int(row, "first_row") - 1;
    job->offset = (uint32_t)db_get_int(row, "next_offset");
    job->attempts = db_get_int(row, "attempts");
    job->accepted_at = db_get_time(row, "accepted_at");
    job->expires_at = db_get_due_time(row, "expires_in");
    job->options = db_copy_bytes(row, "options", arena);
    return db_get_waiting_ids(row, arena, job, err);
}

bool db_take_due_jobs(Pg *pg, const BatchScope *scope, Share share, Arena *arena, WaitingJobs *jobs, Error *err)
{
    SCOPED(DbCall) call = db_call(pg, "take_due_jobs");
    db_arg(&call, "queue_name", db_text(scope->queue));
    db_arg(&call, "category_name", db_text(scope->waiting_category));
    db_arg(&call, "max_rows", db_int(share.rows));
    db_arg(&call, "max_bytes", db_int(share.bytes));
    db_arg(&call, "workers", db_int(share.workers));
    db_arg(&call, "is_ordered", db_bool(scope->keeps_order));
    jobs->more_are_due = false;
    if (!db_run(&call, err))
        return false;
    DB_EACH_ROW (row, &call) {
        WaitingJob job = {.body = read_part(row, arena),
                          .is_indexed = db_get_bool(row, "is_indexed"),
                          .sqlstate = db_copy_text(row, "sqlstate_before", arena)};
        if (!db_get_waiting_job(row, arena, &job, err))
            return false;
        VECTOR_PUSH(&jobs->list, job);
        jobs->more_are_due = db_get_bool(row, "more_are_due");
    }
    return true;
}

bool db_read_waiting_part(Pg *pg, WaitingJob *job, int64_t wanted, Arena *arena, Error *err)
{
    SCOPED(DbCall) call = db_call(pg, "read_waiting_part");
    db_arg(&call, "row_id", db_int(job->row_id));
    db_arg(&call, "from_offset", db_int(job->offset));
    db_arg(&call, "wanted", db_int(wanted));
    if (!db_run(&call, err))
        return false;
    if (!PQntuples(call.result))
        return error_set(err, ERROR_DATABASE, "row %" PRId64 " of weir.jobs is gone", job->row_id);
    job->body = read_part(db_row(&call), arena);
    return true;
}

bool db_read_due_work(Pg *pg, void (*each)(void *context, const DueWork *work), void *context, Error *err)
{
    SCOPED(DbCall) call = db_call(pg, "read_due_work");
    if (!db_run(&call, err))
        return false;
    DB_EACH_ROW (row, &call)
        each(context, &(DueWork){db_get_bool(row, "is_call"), db_get_text(row, "name"), db_get_text(row, "category"),
                                 db_get_due_time(row, "run_in")});
    return true;
}
