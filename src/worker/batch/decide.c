/* The step that decides what is done with each job before any row is read: commands, expiry, delay, groups and keys. */
#include "replay.h"

static void apply_verdict(BatchJob *job, Micros now)
{
    static const EarlierRun NONE = {0};
    WaitingJob *rest = &job->job.rest;
    const JobOptions *options = job->job.options;
    if (!job->has_command && job_is_new(job) && (options->delay || options->run_at))
        job->wait.run_at = rest->accepted_at + job_delay(options, rest->accepted_at);
    if (job->wait.run_at || (job->record && (options->delay || options->run_at)))
        job->rank = RANK_NONE;
    const EarlierRun *earlier = job->earlier ? job->earlier : &NONE;
    JobTerms terms = {
        {rest->first_row, (uint64_t)rest->first_row + rest->rows}, job_is_new(job), job->wait.run_at, rest->expires_at};
    Verdict verdict = verdict_for(terms, earlier, now);
    job->action = verdict.action;
    job->is_late = verdict.is_late;
    job->holds_key_until = verdict.holds_key_until;
    if (verdict.is_late)
        rest->expires_at = NEVER;
    job->repeats_unique_key = verdict.action == ACTION_REPEAT && earlier->kind == DECISION_DUPLICATE;
}

static bool apply_verdicts(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    VECTOR_EACH (job, jobs) {
        Micros ttl = job->job.options->ttl;
        if (job->record)
            job->job.rest.expires_at = ttl ? job->job.rest.accepted_at + ttl : NEVER;
    }
    Micros now = clock_wall();
    if (!replay_recall(batch, jobs, now, err))
        return false;
    VECTOR_EACH (job, jobs) {
        if (job->action == ACTION_WRITE)
            apply_verdict(job, now);
        if (job->action == ACTION_REPEAT)
            job->repeats = arena_strdup(batch->arena, job_id_format(job->earlier->original).text);
    }
    return true;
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

static void refuse(const BatchContext *batch, BatchJob *job, const char *sqlstate, const char *detail)
{
    job->action = ACTION_WRITE;
    job->repeats = NULL;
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
        if (refusal && job->record && job_goes_on(job))
            refuse(batch, job, SQLSTATE_BAD_GROUP, refusal);
    }
    return true;
}

/* A replay claims the key again, because the client may have sent the job a second time since the earlier run. */
static bool claims_key(const BatchJob *job)
{
    return job->job.options->key && job->record && (job_goes_on(job) || job->repeats_unique_key) && !job->outcome;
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
            job->repeats_unique_key = false;
        }
    }
    return true;
}

static bool claims_unique_key(const BatchJob *job)
{
    return job->job.options->unique && job_is_new(job) && job_goes_on(job) && !job->outcome;
}

static bool claim_unique_keys(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    UniqueClaim *claims = NULL;
    size_t count = 0;
    VECTOR_EACH (job, jobs)
        if (claims_unique_key(job)) {
            claims = claims ? claims : arena_zeroed(batch->arena, jobs->count, sizeof *claims);
            claims[count++] =
                (UniqueClaim){idempotency_key_hash(batch->scope->queue, job->job.options->unique),
                              job_id_format(job->job.rest.id), job->job.rest.accepted_at, job->holds_key_until,
                              job->earlier && job->earlier->kind == DECISION_ADMITTED};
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
            job->repeats_unique_key = true;
        }
    }
    return true;
}

bool batch_decide(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    if (batch->start->has_commands && !apply_commands(batch, jobs, err))
        return false;
    return apply_verdicts(batch, jobs, err) && check_groups(batch, jobs, err) && claim_keys(batch, jobs, err) &&
           claim_unique_keys(batch, jobs, err);
}
