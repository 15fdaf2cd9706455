/*
 * Cancelling and releasing a job: DELETE /v1/jobs/{id} and POST /v1/jobs/{id}/release.
 *
 * A cancel answers 200 only if no row of the job was or will be written, although a batch, in any process, may be
 * writing it at that moment. How depends on where the job is.
 *
 * A job that waits in weir.jobs is locked and deleted there by one transaction, as soon as no batch has it locked.
 *
 * Every posted job begins in a lane, even a delayed one. There it cannot be removed, so a batch has to skip it:
 *
 *   1. Commit a command in weir.job_commands. Every batch that starts from now on sees it (apply_commands in
 *      src/worker/batch/actions.c), and counts the job as cancelled in place of writing it.
 *   2. Wait for the batch that held the lane already, if there is one (barrier.h). It may have missed the command.
 *   3. Look at the job again. If it is still in the lane, untouched, no batch can write it any more: mark the command
 *      as confirmed, which makes the job's state `cancelled`, and answer 200. If that batch did take it, withdraw the
 *      command, and go by what became of the job: it was cancelled after all (200), it has moved to weir.jobs (cancel
 *      it there), or rows were written (409).
 *
 * If the process dies or gives up during step 2, the command stays, and may still take effect. That is why the answer
 * is then "ask again". A release goes the same way, with a command that holds a time.
 */
#include "../barrier.h"
#include "../parameters.h"
#include "job_lookup.h"

typedef struct {
    Micros delay; /* a release's */
    JobLookup job;
} JobChange;

static bool is_cancel(const PendingCall *call)
{
    return call->task->operation == &CANCEL_JOB;
}

static bool prepare(PendingCall *call, Error *err)
{
    return job_lookup_open_subject(call, &((JobChange *)call->state)->job, err);
}

static bool read_job(PendingCall *call, Error *err)
{
    JobLookup *job = &((JobChange *)call->state)->job;
    if (!job_lookups_read(call, &job, 1, &call->arena, err))
        return false;
    if (job->facts.totals.rows > STEP_ROWS && call->loan.kind != LOAN_LONG) {
        loan_end(&call->loan);
        call->loan.kind = LOAN_LONG;
    }
    return true;
}

static bool answer_with_job(PendingCall *call, Error *err)
{
    JobLookup *job = &((JobChange *)call->state)->job;
    if (!read_job(call, err) || !job_lookup_check(job, NULL, err))
        return false;
    AUTO(cJSON) reports = job_lookups_report(call, &job, 1, err);
    return call_answer(call, 200, cJSON_DetachItemFromArray(reports, 0));
}

static bool refuse_too_late(PendingCall *call, Error *err)
{
    const JobLookup *job = &((JobChange *)call->state)->job;
    if (!read_job(call, err) || !job_lookup_check(job, NULL, err))
        return false;
    if (job->state == JOB_CANCELLED && is_cancel(call)) /* by someone else */
        return answer_with_job(call, err);
    if (job_state_is_waiting(job->state))
        return error_set(err, ERROR_CONFLICT, "too late: some of the job's rows are written or have failed");
    return error_set(err, ERROR_CONFLICT, "too late: the job has ended, and its state is %s",
                     job_state_name(job->state));
}

static bool wait_for_batch(PendingCall *call, Error *err)
{
    return call_pause(call) ||
           error_set(err, ERROR_STILL_RUNNING,
                     "a batch or a request that may have the job is still running, so it is not known yet whether the "
                     "request came in time: ask again");
}

static DbCall command_call(const JobChange *change, const char *function)
{
    DbCall query = db_call(NULL, function);
    db_arg(&query, "lane_id", db_int(change->job.facts.id.lane));
    db_arg(&query, "job_number", db_int(change->job.facts.id.number));
    return query;
}

/* A release's delay counts from the request. */
static DbValue remaining_delay(const PendingCall *call)
{
    return db_interval(MAX(((JobChange *)call->state)->delay - (clock_steady() - call->began), 0));
}

/* Steps 1 and 2. */
static bool put_command(PendingCall *call, Error *err)
{
    JobChange *change = call->state;
    SCOPED(DbCall) put = command_call(change, "put_command");
    db_arg(&put, "delay", is_cancel(call) ? db_interval(NEVER) : remaining_delay(call));
    if (!call_run(call, &put, err))
        return false;
    if (!db_get_bool(db_row(&put), "stored"))
        return error_set(err, ERROR_CONFLICT, "the job is being cancelled");
    Barrier barrier = {.lane = change->job.facts.id.lane};
    while (barrier_update(&barrier, call, err)) {
        if (!barrier.count)
            return true;
        if (!wait_for_batch(call, err))
            break;
    }
    return false;
}

/* Runs one of the functions that say whether the command `was_there`. */
static bool settle_command(PendingCall *call, bool confirms, bool *was_there, Error *err)
{
    SCOPED(DbCall) update = command_call(call->state, confirms ? "confirm_cancel" : "withdraw_command");
    if (!confirms)
        db_arg(&update, "only_release", db_bool(!is_cancel(call)));
    if (!call_run(call, &update, err))
        return false;
    *was_there = db_get_bool(db_row(&update), "was_there");
    return true;
}

/* One transaction, however large the job is: all of it is cancelled, or none. */
static bool cancel_waiting_job(PendingCall *call, bool *changed, Error *err)
{
    do {
        SCOPED(DbCall) cancel = db_call(NULL, "cancel_waiting_job");
        db_arg(&cancel, "job_id", db_uuid(call->task->subject));
        if (!call_run(call, &cancel, err))
            return false;
        *changed = db_get_bool(db_row(&cancel), "changed");
        if (!db_get_bool(db_row(&cancel), "busy"))
            return true;
    } while (wait_for_batch(call, err));
    return false;
}

/* Each part is a step. One with a row that a batch or a request has is tried again after the others. */
static bool release_parts(PendingCall *call, const DbCall *parts, bool *changed, bool *has_moved_on, Error *err)
{
    bool *is_done = arena_zeroed(&call->arena, db_row_count(parts) + 1, sizeof *is_done), is_busy;
    do {
        is_busy = false;
        DB_EACH_ROW (part, parts) {
            if (is_done[part.index])
                continue;
            SCOPED(DbCall) release = db_call(NULL, "release_waiting_rows");
            db_arg(&release, "row_ids", db_get_int_array(part, "row_ids"));
            db_arg(&release, "delay", remaining_delay(call));
            if (!call_run(call, &release, err))
                return false;
            *changed |= db_get_bool(db_row(&release), "changed");
            *has_moved_on |= db_get_bool(db_row(&release), "has_moved_on");
            is_done[part.index] = !db_get_bool(db_row(&release), "busy");
            is_busy |= !is_done[part.index];
            if (is_done[part.index] && !call_next_step(call) && (size_t)part.index + 1 < db_row_count(parts))
                return error_set(err, ERROR_STOPPING,
                                 "weir is stopping, and has released a part of the job: ask again");
        }
    } while (is_busy && wait_for_batch(call, err));
    return !is_busy;
}

/* Rows that a batch takes meanwhile may come back to wait, under higher ids. */
static bool release_waiting_job(PendingCall *call, bool *changed, Error *err)
{
    int64_t after = 0;
    for (bool has_moved_on = true; has_moved_on;) {
        SCOPED(DbCall) parts = db_call(NULL, "split_waiting_job");
        db_arg(&parts, "job_id", db_uuid(call->task->subject));
        db_arg(&parts, "after", db_int(after));
        db_arg(&parts, "part_size", db_int(STEP_ROWS));
        has_moved_on = false;
        if (!call_run(call, &parts, err) || !release_parts(call, &parts, changed, &has_moved_on, err))
            return false;
        DB_EACH_ROW (part, &parts)
            after = MAX(after, db_get_int(part, "last_id"));
    }
    return true;
}

/* For a job that has left its lane, has begun to, or was lost with it. */
static bool change_job_past_lane(PendingCall *call, bool has_command, Error *err)
{
    const JobLookup *job = &((JobChange *)call->state)->job;
    /* The process of a job that seems lost may be alive, and about to confirm a command for it. */
    if (job->state == JOB_CANCELLED || job_loss(&job->facts))
        return refuse_too_late(call, err);
    bool was_there;
    if (!settle_command(call, false, &was_there, err))
        return false;
    /* A release that a batch has applied came in time, even if the job has ended since. */
    bool came_in_time = has_command && !was_there && !is_cancel(call);
    while (!is_cancel(call) && job_is_begun(&job->facts))
        if (!wait_for_batch(call, err) || !read_job(call, err))
            return false;
    if (!(is_cancel(call) ? cancel_waiting_job : release_waiting_job)(call, &came_in_time, err))
        return false;
    return came_in_time ? answer_with_job(call, err) : refuse_too_late(call, err);
}

static bool run(PendingCall *call, Error *err)
{
    const JobLookup *job = &((JobChange *)call->state)->job;
    do {
        if (!read_job(call, err))
            return false;
    } while (job_lookup_may_appear(call, job) && call_pause(call));
    if (!job_lookup_check(job, call->task->token, err))
        return false;

    bool has_command = false;
    while (job_awaits_first_batch(&job->facts, job->state)) {
        if (!put_command(call, err) || !read_job(call, err))
            return false;
        has_command = true;
        if (!job_awaits_first_batch(&job->facts, job->state))
            break;
        if (is_cancel(call) && !settle_command(call, true, &has_command, err))
            return false;
        if (has_command)
            return answer_with_job(call, err);
        /* A batch has just applied the command, or a failover has lost it. */
        if (!read_job(call, err))
            return false;
    }
    return change_job_past_lane(call, has_command, err);
}

static const Setting RELEASE_PARAMETERS[] = {{PARAMETER(JobChange, delay, SETTING_SECONDS)}, {0}};

const Operation CANCEL_JOB = {NULL, sizeof(JobChange), prepare, run, .affects_workers = true};
const Operation RELEASE_JOB = {RELEASE_PARAMETERS, sizeof(JobChange), prepare, run, .affects_workers = true};
