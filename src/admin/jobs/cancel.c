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
    bool has_command; /* this request has put one */
    bool was_applied; /* by a batch */
    Barrier barrier;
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
    return job_lookups_read(call, &job, 1, &call->arena, err);
}

static StepResult answer_with_job(PendingCall *call, Error *err)
{
    JobLookup *job = &((JobChange *)call->state)->job;
    if (!read_job(call, err) || !job_lookup_check(job, NULL, err))
        return STEP_FAILED;
    AUTO(cJSON) reports = job_lookups_report(call, &job, 1, err);
    return reports ? call_answer(call, 200, cJSON_DetachItemFromArray(reports, 0)) : STEP_FAILED;
}

static StepResult refuse_too_late(PendingCall *call, Error *err)
{
    const JobLookup *job = &((JobChange *)call->state)->job;
    if (!read_job(call, err) || !job_lookup_check(job, NULL, err))
        return STEP_FAILED;
    if (job->state == JOB_CANCELLED && is_cancel(call)) /* by someone else */
        return answer_with_job(call, err);
    if (job_state_is_waiting(job->state))
        error_set(err, ERROR_CONFLICT, "too late: some of the job's rows are written or have failed");
    else
        error_set(err, ERROR_CONFLICT, "too late: the job has ended, and its state is %s", job_state_name(job->state));
    return STEP_FAILED;
}

static StepResult wait_for_batch(const PendingCall *call, Error *err)
{
    if (!call->is_last_chance)
        return STEP_WAITING;
    error_set(err, ERROR_STILL_RUNNING,
              "a batch or a request that may have the job is still running, so it is not known yet whether the request "
              "came in "
              "time: ask again");
    return STEP_FAILED;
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

/* Step 1. */
static StepResult put_command(PendingCall *call, Error *err)
{
    JobChange *change = call->state;
    SCOPED(DbCall) put = command_call(change, "put_command");
    db_arg(&put, "delay", is_cancel(call) ? db_interval(NEVER) : remaining_delay(call));
    if (!call_run(call, &put, err))
        return STEP_FAILED;
    change->barrier = (Barrier){0};
    change->has_command = db_get_bool(db_row(&put), "stored");
    if (change->has_command)
        return STEP_PROGRESSED;
    error_set(err, ERROR_CONFLICT, "the job is being cancelled");
    return STEP_FAILED;
}

/* Step 2. */
static StepResult pass_barrier(PendingCall *call, Error *err)
{
    JobChange *change = call->state;
    if (!barrier_update(&change->barrier, call, NULL, change->job.facts.id.lane, err))
        return STEP_FAILED;
    return barrier_is_passed(&change->barrier) ? STEP_PROGRESSED : wait_for_batch(call, err);
}

/* Step 3, for a job that is still in its lane. */
static StepResult confirm(PendingCall *call, Error *err)
{
    JobChange *change = call->state;
    SCOPED(DbCall) confirmation = command_call(change, "confirm_cancel");
    if (is_cancel(call) && !call_run(call, &confirmation, err))
        return STEP_FAILED;
    if (!is_cancel(call) || db_get_bool(db_row(&confirmation), "was_there"))
        return answer_with_job(call, err);
    /* A batch has just applied the command, or a failover has lost it. Begin again. */
    change->has_command = false;
    return STEP_PROGRESSED;
}

static bool withdraw_command(PendingCall *call, Error *err)
{
    JobChange *change = call->state;
    SCOPED(DbCall) withdraw = command_call(change, "withdraw_command");
    db_arg(&withdraw, "only_release", db_bool(!is_cancel(call)));
    if (!call_run(call, &withdraw, err))
        return false;
    change->was_applied |= change->has_command && !db_get_bool(db_row(&withdraw), "was_there");
    change->has_command = false;
    return true;
}

/* For a job that has left its lane, has begun to, or was lost with it. */
static StepResult change_job_past_lane(PendingCall *call, Error *err)
{
    JobChange *change = call->state;
    /* The process of a job that seems lost may be alive, and about to confirm a command for it. */
    if (change->job.state == JOB_CANCELLED || job_loss(&change->job.facts))
        return refuse_too_late(call, err);
    if (!withdraw_command(call, err))
        return STEP_FAILED;
    if (job_is_begun(&change->job.facts) && !is_cancel(call))
        return wait_for_batch(call, err);

    SCOPED(DbCall) update = db_call(NULL, is_cancel(call) ? "cancel_waiting_job" : "release_waiting_job");
    db_arg(&update, "job_id", db_uuid(call->task->subject));
    if (!is_cancel(call))
        db_arg(&update, "delay", remaining_delay(call));
    if (!call_run(call, &update, err))
        return STEP_FAILED;
    if (db_get_bool(db_row(&update), "busy"))
        return wait_for_batch(call, err);
    /* A release that a batch has applied came in time, even if the job has ended since. */
    bool came_in_time = db_get_bool(db_row(&update), "changed") || (change->was_applied && !is_cancel(call));
    return came_in_time ? answer_with_job(call, err) : refuse_too_late(call, err);
}

static StepResult step(PendingCall *call, Error *err)
{
    JobChange *change = call->state;
    const JobLookup *job = &change->job;
    if (change->has_command && !barrier_is_passed(&change->barrier))
        return pass_barrier(call, err);
    if (!read_job(call, err))
        return STEP_FAILED;
    if (job_lookup_may_appear(call, job))
        return STEP_WAITING;
    if (!job_lookup_check(job, call->task->token, err))
        return STEP_FAILED;
    if (!job_awaits_first_batch(&job->facts, job->state))
        return change_job_past_lane(call, err);
    return change->has_command ? confirm(call, err) : put_command(call, err);
}

static const Setting RELEASE_PARAMETERS[] = {{PARAMETER(JobChange, delay, SETTING_SECONDS)}, {0}};

const Operation CANCEL_JOB = {NULL, sizeof(JobChange), prepare, step, .affects_workers = true};
const Operation RELEASE_JOB = {RELEASE_PARAMETERS, sizeof(JobChange), prepare, step, .affects_workers = true};
