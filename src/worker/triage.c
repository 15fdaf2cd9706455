/* Decides what is done with each job before any row is read: orders, expiry, delay, idempotency keys and groups. */
#include "batch.h"

Verdict *verdict_new(Batch *batch, const Part *part, const char *sqlstate, const char *detail)
{
    Verdict *verdict = arena_alloc(&batch->arena, sizeof *verdict);
    *verdict = (Verdict){FATE_FAILS, arena_strdup(&batch->arena, sqlstate), arena_strdup(&batch->arena, detail),
                         .attempts = part->piece.attempts + 1};
    return verdict;
}

static void add_lane_parts(Batch *batch)
{
    Position from = batch->opening.position;
    VECTOR_EACH (job, &batch->jobs.list) {
        Piece piece = {
            .job = job_id(batch->scope.lane, job),
            .first_row = from.row,
            .rows = job->rows - from.row,
            .offset = from.offset,
            .accepted_at = job->accepted_at,
            .options = job->options,
            .body = job->body,
        };
        VECTOR_PUSH(&batch->parts, (Part){piece, job, .course = job->lost ? COURSE_LOST : COURSE_WRITE});
        from = (Position){0};
    }
}

/* A job from weir.enqueue passed no front end, so the queue's settings give its values their meaning. */
static void take_queue_settings(JobOptions *options, const JobOptions *queue)
{
    options->epoch_unit = queue->epoch_unit;
    options->time_zone = queue->time_zone;
    options->date_order = queue->date_order;
}

static bool read_options(Batch *batch, Error *err)
{
    const Part *previous = NULL;
    VECTOR_EACH (part, &batch->parts) {
        if (previous && span_equal(previous->piece.options, part->piece.options) &&
            !previous->piece.job.lane == !part->piece.job.lane) {
            part->options = previous->options;
            continue;
        }
        JobOptions *options = arena_alloc(&batch->arena, sizeof *options);
        if (!job_options_decode(part->piece.options, options, &batch->arena, err))
            return false;
        if (!part->piece.job.lane)
            take_queue_settings(options, &batch->settings->job);
        part->options = options;
        previous = part;
    }
    return true;
}

static void follow_clock(Batch *batch)
{
    Micros now = clock_wall();
    VECTOR_EACH (part, &batch->parts) {
        if (part->course != COURSE_WRITE || !part->piece.rows)
            continue;
        if (!part->ordered && part->job && !part->piece.first_row)
            part->run_at = part->piece.accepted_at + part->options->delay;
        if (part_expiry(part) <= now)
            part->course = COURSE_EXPIRE;
        else if ((part->ordered || part->options->delay) && part->run_at > now)
            part->course = COURSE_DELAY;
    }
}

static bool obey_orders(Batch *batch, Error *err)
{
    const Job *first = batch->jobs.list.items, *last = VECTOR_LAST(&batch->jobs.list);
    Orders orders = {0};
    bool read = ledger_read_orders(batch->pg, batch->scope.lane, first->start.jobs, last->end.jobs, &orders, err);
    Part *part = batch->parts.items;
    VECTOR_EACH (order, &orders) {
        while (part->job->end.jobs <= order->number)
            part++;
        if (part->course != COURSE_WRITE || part->piece.first_row)
            continue;
        part->ordered = true;
        part->run_at = order->run_at;
        part->course = order->run_at ? COURSE_WRITE : COURSE_CANCEL;
    }
    VECTOR_FREE(&orders);
    return read;
}

static bool goes_on(const Part *part)
{
    return part->course == COURSE_WRITE || part->course == COURSE_DELAY;
}

static void refuse(Batch *batch, Part *part, const char *sqlstate, const char *detail)
{
    part->course = COURSE_WRITE;
    part->refusal = verdict_new(batch, part, sqlstate, detail);
}

static bool check_groups(Batch *batch, Error *err)
{
    size_t count = 0;
    GroupFacts *groups = NULL;
    const char *previous = NULL;
    VECTOR_EACH (part, &batch->parts)
        if (part->options->group && part->options->group != previous) {
            groups = groups ? groups : arena_zeroed(&batch->arena, batch->parts.count, sizeof *groups);
            previous = groups[count++].id = part->options->group;
        }
    if (!count)
        return true;
    if (!ledger_read_groups(batch->pg, groups, count, err))
        return false;
    VECTOR_EACH (part, &batch->parts) {
        if (!part->options->group)
            continue;
        groups += part->options->group != groups->id;
        part->outside_group = !groups->exists || groups->ended;
        part->keeps_output = !part->outside_group && groups->keeps_output;
        if (part->outside_group && part->job && goes_on(part))
            refuse(batch, part, SQLSTATE_BAD_GROUP,
                   groups->exists ? "the job's group had already ended; close a group with the number of all its jobs"
                                  : "the job's group does not exist; POST /v1/groups makes one");
    }
    return true;
}

static bool claims_key(const Part *part)
{
    return part->options->key && part->job && goes_on(part) && !part->refusal;
}

static bool claim_keys(Batch *batch, Error *err)
{
    size_t count = 0;
    VECTOR_EACH (part, &batch->parts)
        count += claims_key(part);
    if (!count)
        return true;
    Claim *claims = arena_zeroed(&batch->arena, count, sizeof *claims), *claim = claims;
    VECTOR_EACH (part, &batch->parts)
        if (claims_key(part))
            *claim++ = (Claim){ledger_key_hash(batch->scope.queue, part->options->key), job_id_format(part->piece.job),
                               ledger_body_hash(part->piece.body), part->piece.accepted_at};
    if (!ledger_claim_keys(batch->pg, batch->scope.queue, batch->settings->idempotency_window, claims, count, err))
        return false;
    VECTOR_EACH (part, &batch->parts) {
        if (!claims_key(part))
            continue;
        claim = claims++;
        if (*claim->first_job.text && !claim->same_body) {
            refuse(batch, part, SQLSTATE_KEY_REUSED,
                   "the Idempotency-Key was used before with another body; give each new body a new key");
        } else if (*claim->first_job.text && !part->piece.first_row) {
            part->course = COURSE_REPEAT;
            part->repeats = claim->first_job.text;
        }
    }
    return true;
}

bool batch_triage(Batch *batch, Error *err)
{
    add_lane_parts(batch);
    VECTOR_EACH (piece, &batch->pieces.list)
        VECTOR_PUSH(&batch->parts, (Part){*piece});
    if (!read_options(batch, err) || (batch->opening.has_orders && !obey_orders(batch, err)))
        return false;
    follow_clock(batch);
    return check_groups(batch, err) && claim_keys(batch, err);
}
