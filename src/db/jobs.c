/* The arguments and columns of read_jobs, in sql/functions/jobs.sql. */
#include "db/jobs.h"

void db_append_job(DbCall *call, JobId id)
{
    db_append(call, "job_ids", db_job_id(id));
    db_append(call, "lane_ids", db_int(id.lane));
    db_append(call, "numbers", db_int(id.number));
}

void db_get_job_facts(DbRow row, Arena *arena, JobFacts *facts)
{
    *facts = (JobFacts){
        .id = facts->id,
        .queue = facts->is_local ? facts->queue : db_copy_text(row, "queue", arena),
        .read_at = db_get_time(row, "read_at"),
        .is_local = facts->is_local,
        .lane_is_known = db_get_bool(row, "lane_is_known"),
        .passed_jobs = (uint64_t)db_get_int(row, "passed_jobs"),
        .reported_jobs = (uint64_t)db_get_int(row, "reported_jobs"),
        .next_row = (uint32_t)db_get_int(row, "next_row"),
        .lane_is_lost = db_get_bool(row, "lane_is_lost"),
        .gap = db_copy_text(row, "gap", arena),
        .command_run_at = db_get_time(row, "command_run_at"),
        .cancel_is_confirmed = db_get_bool(row, "cancel_is_confirmed"),
        .has_outcome = db_get_bool(row, "has_outcome"),
        .totals = {db_get_int(row, "rows"), db_get_int(row, "failed"), db_get_int(row, "expired"),
                   db_get_int(row, "cancelled"), *db_get_uuid(row, "duplicate_of").text},
        .duplicate_of = db_get_uuid(row, "duplicate_of"),
        .group = db_get_uuid(row, "group_id"),
        .name = db_copy_text(row, "name", arena),
        .partly_in_lane = db_get_bool(row, "partly_in_lane"),
        .is_repeat = db_get_bool(row, "is_repeat"),
        .waiting_run_at = db_get_time(row, "waiting_run_at"),
        .waiting_is_delayed = db_get_bool(row, "waiting_is_delayed"),
        .has_failed_rows = db_get_bool(row, "has_failed_rows"),
    };
}
