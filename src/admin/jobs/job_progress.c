/* Reads how far jobs have come, and puts into words why they wait. */
#include "job_progress.h"

#include "db/jobs.h"

static bool has_progress(const JobLookup *job)
{
    return job->facts.has_outcome || job_state_is_waiting(job->state);
}

/* False if the queue is running. A block's reason may quote other callers' rows, so only a reader is told it. */
static bool explain_queue(const Execution *exec, const JobReport *report, DbRow row, Buffer *out)
{
    Queue *local = queues_find(exec->context->process->queues, span_of(report->job->facts.queue));
    SCOPED(Buffer) block = {0};
    if (!local || !queue_reason(local, &block))
        buffer_add_text(&block, db_get_text(row, "blocked_by"));
    bool may_read = !report->token || report->token->permissions & MAY_READ;
    if (db_get_bool(row, "is_paused"))
        buffer_add_text(out, "the queue is paused");
    else if (!db_get_bool(row, "is_served") && !config_queue(exec->config, report->job->facts.queue))
        buffer_add_text(out, "the queue is not configured in any running process");
    else if (block.size)
        buffer_printf(out, "the queue is blocked%s%s", may_read ? ": " : "", may_read ? buffer_text(&block) : "");
    return out->size;
}

static void explain_job(const JobLookup *job, DbRow row, Buffer *out)
{
    const char *detail = db_get_text(row, "detail");
    if (db_get_bool(row, "is_held"))
        buffer_add_text(out, detail);
    else if (db_get_bool(row, "needs_partition"))
        buffer_printf(out, "it waits for a partition: %s", detail ? detail : "");
    else if (detail)
        buffer_printf(out, "it waits for another attempt: %s", detail);
    else
        buffer_add_text(out, job->state == JOB_DELAYED ? "it is delayed until run_at" : "it waits for its turn");
}

static void add_waiting(const Execution *exec, const JobReport *report, DbRow row)
{
    int64_t attempts = MAX(db_get_int(row, "attempts"), 0);
    const QueueConfig *queue = attempts ? config_queue(exec->config, report->job->facts.queue) : NULL;
    int64_t most = attempts ? status_max_attempts(db_get_bytes(row, "options"), queue) : 0;
    json_add_integer(report->report, "attempts", attempts);
    if (most && db_get_text(row, "detail"))
        json_add_integer(report->report, "max_attempts", most);
    if (db_get_time(row, "expires_at") != NEVER)
        json_add_time(report->report, "expires_at", db_get_time(row, "expires_at"));
    if (db_get_text(row, "waiting_rows"))
        cJSON_AddRawToObject(report->report, "waiting_rows", db_get_text(row, "waiting_rows"));
    bool is_running = db_get_bool(row, "is_running");
    cJSON_AddBoolToObject(report->report, "running", is_running);
    SCOPED(Buffer) reason = {0};
    if (!explain_queue(exec, report, row, &reason) && !is_running)
        explain_job(report->job, row, &reason);
    if (reason.size)
        json_add_text(report->report, "reason", buffer_text(&reason));
}

static void add_ended(cJSON *report, DbRow row)
{
    if (db_get_time(row, "ended_at") != NEVER)
        json_add_time(report, "ended_at", db_get_time(row, "ended_at"));
    if (db_get_int(row, "attempts") >= 0)
        json_add_integer(report, "attempts", db_get_int(row, "attempts"));
}

bool job_progress_add(Execution *exec, const JobReport *reports, size_t count, Error *err)
{
    SCOPED(DbCall) progress = db_call(NULL, "read_job_progress");
    for (const JobReport *each = reports; each < reports + count; each++)
        if (has_progress(each->job)) {
            db_append_job(&progress, each->job->facts.id);
            db_append(&progress, "queues", db_text(each->job->facts.queue));
        }
    if (db_appended(&progress) && !exec_call(exec, &progress, err))
        return false;
    DbRow row = {progress.result, -1};
    for (const JobReport *each = reports; each < reports + count; each++) {
        const JobLookup *job = each->job;
        row.index += has_progress(job);
        Micros accepted_at = has_progress(job) ? db_get_time(row, "accepted_at") : NEVER;
        json_add_time(each->report, "accepted_at", accepted_at != NEVER ? accepted_at : job->facts.id.second * SECOND);
        if (job_state_is_waiting(job->state))
            add_waiting(exec, each, row);
        else if (job->facts.has_outcome)
            add_ended(each->report, row);
        else if (job->state == JOB_DONE) /* or it would have a record */
            json_add_integer(each->report, "attempts", 1);
    }
    return true;
}
