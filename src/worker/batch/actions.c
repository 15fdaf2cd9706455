/* Decides what is done with each job before any row is read: commands, expiry, delay, groups and keys. */
#include "batch.h"

static void add_lane_jobs(Batch *batch)
{
    Position from = batch->start.position;
    VECTOR_EACH (record, &batch->records.list) {
        WaitingJob rest = {
            .id = job_id(batch->scope.lane, record),
            .first_row = from.row,
            .rows = record->rows - from.row,
            .offset = from.offset,
            .accepted_at = record->accepted_at,
            .options = record->options,
            .body = {record->body},
        };
        VECTOR_PUSH(&batch->jobs, (BatchJob){rest, record, .action = record->lost ? ACTION_LOST : ACTION_WRITE});
        from = (Position){0};
    }
}

/* A job from weir.enqueue passed no front end, so the queue's settings give its values their meaning. */
static void take_queue_settings(JobOptions *options, const JobOptions *queue)
{
    options->epoch_unit = queue->epoch_unit;
    options->time_zone = queue->time_zone;
    options->date_order = queue->date_order;
    options->decimal = queue->decimal;
    options->bytes = queue->bytes;
}

static bool read_options(Batch *batch, Error *err)
{
    const BatchJob *previous = NULL;
    VECTOR_EACH (job, &batch->jobs) {
        if (previous && span_equal(previous->rest.options, job->rest.options) &&
            span_equal(span_of(previous->rest.group), span_of(job->rest.group)) &&
            !previous->rest.id.lane == !job->rest.id.lane) {
            job->options = previous->options;
            continue;
        }
        JobOptions *options = arena_alloc(&batch->arena, sizeof *options);
        if (!job_options_decode(job->rest.options, options, &batch->arena, err))
            return false;
        if (!job->rest.id.lane)
            take_queue_settings(options, &batch->settings->job);
        options->group = job->rest.group ? job->rest.group : options->group;
        job->options = options;
        previous = job;
    }
    return true;
}

static void apply_times(Batch *batch)
{
    Micros now = clock_wall();
    VECTOR_EACH (job, &batch->jobs) {
        if (job->record)
            job->rest.expires_at = job->options->ttl ? job->rest.accepted_at + job->options->ttl : NEVER;
        if (job->action != ACTION_WRITE || !job->rest.rows)
            continue;
        if (!job->has_command && job->record && !job->rest.first_row)
            job->run_at = job->rest.accepted_at + job_delay(job->options, job->rest.accepted_at);
        if (job->rest.expires_at <= now)
            job->action = ACTION_EXPIRE;
        else if ((job->has_command || job->options->delay || job->options->run_at) && job->run_at > now)
            job->action = ACTION_DELAY;
    }
}

/* Cancels or releases the jobs that an operator has given a command for: see src/admin/cancel.c. */
static bool apply_commands(Batch *batch, Error *err)
{
    const Job *first = batch->records.list.items, *last = VECTOR_LAST(&batch->records.list);
    JobCommands commands = {0};
    bool read = db_read_commands(batch->pg, batch->scope.lane, first->start.jobs, last->end.jobs, &commands, err);
    BatchJob *job = batch->jobs.items;
    VECTOR_EACH (command, &commands) {
        while (job->record->end.jobs <= command->number)
            job++;
        if (job->action != ACTION_WRITE || job->rest.first_row)
            continue;
        job->has_command = true;
        job->run_at = command->run_at;
        job->action = command->run_at != NEVER ? ACTION_WRITE : ACTION_CANCEL;
    }
    VECTOR_FREE(&commands);
    return read;
}

static bool goes_on(const BatchJob *job)
{
    return job->action == ACTION_WRITE || job->action == ACTION_DELAY;
}

static void refuse(Batch *batch, BatchJob *job, const char *sqlstate, const char *detail)
{
    job->action = ACTION_WRITE;
    job->refusal = row_outcome_new(batch, job, sqlstate, detail);
}

static bool check_groups(Batch *batch, Error *err)
{
    size_t count = 0;
    GroupFacts *groups = NULL;
    const char *previous = NULL;
    VECTOR_EACH (job, &batch->jobs)
        if (job->options->group && job->options->group != previous) {
            groups = groups ? groups : arena_zeroed(&batch->arena, batch->jobs.count, sizeof *groups);
            previous = groups[count++].id = job->options->group;
        }
    if (!count)
        return true;
    if (!db_read_groups(batch->pg, groups, count, &batch->arena, err))
        return false;
    VECTOR_EACH (job, &batch->jobs) {
        if (!job->options->group)
            continue;
        groups += job->options->group != groups->id;
        job->outside_group = !groups->is_known || groups->has_ended;
        job->keeps_output = !job->outside_group && groups->keeps_output;
        if (job->outside_group && job->record && goes_on(job))
            refuse(batch, job, SQLSTATE_BAD_GROUP,
                   groups->is_known ? "the job's group had already ended; close a group with the number of all its jobs"
                                    : "the job's group does not exist; POST /v1/groups makes one");
    }
    return true;
}

static bool claims_key(const BatchJob *job)
{
    return job->options->key && job->record && goes_on(job) && !job->refusal;
}

static bool claim_keys(Batch *batch, Error *err)
{
    size_t count = 0;
    VECTOR_EACH (job, &batch->jobs)
        count += claims_key(job);
    if (!count)
        return true;
    KeyClaim *claims = arena_zeroed(&batch->arena, count, sizeof *claims), *claim = claims;
    VECTOR_EACH (job, &batch->jobs)
        if (claims_key(job))
            *claim++ =
                (KeyClaim){idempotency_key_hash(batch->scope.queue, job->options->key), job_id_format(job->rest.id),
                           job_body_hash(job->options, job->rest.body.data), job->rest.accepted_at};
    if (!db_claim_keys(batch->pg, batch->scope.queue, batch->settings->idempotency_window, claims, count, err))
        return false;
    VECTOR_EACH (job, &batch->jobs) {
        if (!claims_key(job))
            continue;
        claim = claims++;
        if (*claim->first_job.text && !claim->same_body) {
            refuse(batch, job, SQLSTATE_KEY_REUSED,
                   "the Idempotency-Key was used before with another body; give each new body a new key");
        } else if (*claim->first_job.text && !job->rest.first_row) {
            job->action = ACTION_REPEAT;
            job->repeats = claim->first_job.text;
        }
    }
    return true;
}

static bool claims_unique_key(const BatchJob *job)
{
    return job->options->unique && job->record && !job->rest.first_row && goes_on(job) && !job->refusal;
}

static bool claim_unique_keys(Batch *batch, Error *err)
{
    UniqueClaim *claims = NULL;
    size_t count = 0;
    VECTOR_EACH (job, &batch->jobs)
        if (claims_unique_key(job)) {
            claims = claims ? claims : arena_zeroed(&batch->arena, batch->jobs.count, sizeof *claims);
            claims[count++] = (UniqueClaim){idempotency_key_hash(batch->scope.queue, job->options->unique),
                                            job_id_format(job->rest.id), job->rest.accepted_at};
        }
    if (!count)
        return true;
    if (!db_claim_unique_keys(batch->pg, claims, count, err))
        return false;
    VECTOR_EACH (job, &batch->jobs) {
        const char *holder = claims_unique_key(job) ? claims++->holder.text : "";
        if (*holder) {
            job->action = ACTION_REPEAT;
            job->repeats = holder;
        }
    }
    return true;
}

static void hand_over_jobs(Batch *batch)
{
    VECTOR_EACH (job, &batch->jobs)
        if (job->action == ACTION_WRITE && !job->refusal && job->rest.rows)
            job->action = ACTION_HAND_OVER;
}

bool batch_choose_actions(Batch *batch, Error *err)
{
    add_lane_jobs(batch);
    VECTOR_EACH (rest, &batch->waiting_jobs.list)
        VECTOR_PUSH(&batch->jobs, (BatchJob){*rest});
    if (!read_options(batch, err) || (batch->start.has_commands && !apply_commands(batch, err)))
        return false;
    apply_times(batch);
    if (!check_groups(batch, err) || !claim_keys(batch, err) || !claim_unique_keys(batch, err))
        return false;
    if (batch->assignment.kind == WORK_HAND_OVER)
        hand_over_jobs(batch);
    return true;
}
