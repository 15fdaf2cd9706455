/* The step that decides what is done with each job before any row is read: commands, expiry, delay, groups and keys. */
#include "step.h"

static void apply_times(BatchJobs *jobs)
{
    Micros now = clock_wall();
    VECTOR_EACH (job, jobs) {
        WaitingJob *rest = &job->job.rest;
        const JobOptions *options = job->job.options;
        if (job->record)
            rest->expires_at = options->ttl ? rest->accepted_at + options->ttl : NEVER;
        if (job->action != ACTION_WRITE || !rest->rows)
            continue;
        if (!job->has_command && job->record && !rest->first_row && (options->delay || options->run_at))
            job->wait.run_at = rest->accepted_at + job_delay(options, rest->accepted_at);
        if (job->wait.run_at)
            job->turn = TURN_NONE;
        if (rest->expires_at <= now)
            job->action = ACTION_EXPIRE;
        else if (job->wait.run_at > now)
            job->action = ACTION_WAIT;
    }
}

/* Cancels or releases the jobs that an operator has given a command for: see src/admin/jobs/cancel.c. */
static bool apply_commands(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    uint64_t first = batch->start->position.start.jobs, end = first;
    VECTOR_EACH (job, jobs)
        end = job->record ? job->record->end.jobs : end;
    JobCommands commands = {0};
    bool read = db_read_commands(batch->pg, batch->scope->lane, first, end, &commands, err);
    BatchJob *job = jobs->items;
    VECTOR_EACH (command, &commands) {
        while (!job->record || job->record->end.jobs <= command->number)
            job++;
        if (job->action != ACTION_WRITE || job->job.rest.first_row)
            continue;
        job->has_command = true;
        job->wait.run_at = command->run_at;
        job->action = command->run_at != NEVER ? ACTION_WRITE : ACTION_CANCEL;
    }
    VECTOR_FREE(&commands);
    return read;
}

static bool goes_on(const BatchJob *job)
{
    return job->action == ACTION_WRITE || job->action == ACTION_WAIT;
}

static void refuse(const BatchContext *batch, BatchJob *job, const char *sqlstate, const char *detail)
{
    job->action = ACTION_WRITE;
    job->outcome = outcome_failed(sqlstate, detail, job->job.rest.attempts, batch->arena);
}

/* The front end has checked all this, unless PostgreSQL was too slow to tell. */
static const char *why_not_in_group(const GroupFacts *group, const JobOptions *options)
{
    if (!group->is_known)
        return "the job's group does not exist; POST /v1/groups makes one";
    if (group->token && options->token && strcmp(group->token, options->token) != 0)
        return "the job's group belongs to another token";
    return group->has_ended ? "the job's group had already ended; close a group with the number of all its jobs" : NULL;
}

static bool check_groups(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    size_t count = 0;
    GroupFacts *groups = NULL;
    const char *previous = NULL;
    VECTOR_EACH (job, jobs)
        if (job->job.options->group && job->job.options->group != previous) {
            groups = groups ? groups : arena_zeroed(batch->arena, jobs->count, sizeof *groups);
            previous = groups[count++].id = job->job.options->group;
        }
    if (!count)
        return true;
    if (!db_read_groups(batch->pg, groups, count, batch->arena, err))
        return false;
    VECTOR_EACH (job, jobs) {
        if (!job->job.options->group)
            continue;
        groups += job->job.options->group != groups->id;
        const char *refusal = why_not_in_group(groups, job->job.options);
        job->job.group = refusal ? NULL : groups->id;
        job->job.keeps_output = !refusal && groups->keeps_output;
        if (refusal && job->record && goes_on(job))
            refuse(batch, job, SQLSTATE_BAD_GROUP, refusal);
    }
    return true;
}

static bool claims_key(const BatchJob *job)
{
    return job->job.options->key && job->record && goes_on(job) && !job->outcome;
}

static bool claim_keys(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    size_t count = 0;
    VECTOR_EACH (job, jobs)
        count += claims_key(job);
    if (!count)
        return true;
    KeyClaim *claims = arena_zeroed(batch->arena, count, sizeof *claims), *claim = claims;
    VECTOR_EACH (job, jobs)
        if (claims_key(job))
            *claim++ = (KeyClaim){idempotency_key_hash(batch->scope->queue, job->job.options->key),
                                  job_id_format(job->job.rest.id),
                                  job_body_hash(job->job.options, job->job.rest.body.data), job->job.rest.accepted_at};
    if (batch->assumes) {
        db_assume_new_keys(batch->pg, batch->scope->queue, claims, count);
        return true;
    }
    if (!db_claim_keys(batch->pg, batch->scope->queue, batch->settings->idempotency_window, claims, count, err))
        return false;
    VECTOR_EACH (job, jobs) {
        if (!claims_key(job))
            continue;
        claim = claims++;
        if (*claim->first_job.text && !claim->same_body) {
            refuse(batch, job, SQLSTATE_KEY_REUSED,
                   "the Idempotency-Key was used before with another body; give each new body a new key");
        } else if (*claim->first_job.text && !job->job.rest.first_row) {
            job->action = ACTION_REPEAT;
            job->repeats = claim->first_job.text;
        }
    }
    return true;
}

static bool claims_unique_key(const BatchJob *job)
{
    return job->job.options->unique && job->record && !job->job.rest.first_row && goes_on(job) && !job->outcome;
}

static bool claim_unique_keys(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    UniqueClaim *claims = NULL;
    size_t count = 0;
    VECTOR_EACH (job, jobs)
        if (claims_unique_key(job)) {
            claims = claims ? claims : arena_zeroed(batch->arena, jobs->count, sizeof *claims);
            claims[count++] = (UniqueClaim){idempotency_key_hash(batch->scope->queue, job->job.options->unique),
                                            job_id_format(job->job.rest.id), job->job.rest.accepted_at};
        }
    if (!count)
        return true;
    if (!db_claim_unique_keys(batch->pg, claims, count, err))
        return false;
    VECTOR_EACH (job, jobs) {
        const char *holder = claims_unique_key(job) ? claims++->holder.text : "";
        if (*holder) {
            job->action = ACTION_REPEAT;
            job->repeats = holder;
        }
    }
    return true;
}

bool batch_decide(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    if (batch->start->has_commands && !apply_commands(batch, jobs, err))
        return false;
    apply_times(jobs);
    return check_groups(batch, jobs, err) && claim_keys(batch, jobs, err) && claim_unique_keys(batch, jobs, err);
}
