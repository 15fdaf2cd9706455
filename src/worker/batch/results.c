/* Turns what a batch did with its jobs and rows into records for the weir schema, and works out the new position. */
#include "recorder.h"

#include <assert.h>

static void record_gap(Recorder *recorder)
{
    const Job *record = recorder->job->record;
    const char *detail = arena_copy(&recorder->batch->arena, record->body).data;
    int64_t rows = (int64_t)(record->end.rows - record->start.rows) - recorder->job->rest.first_row;
    batch_result_add_gap(recorder->result, record->start.jobs, record->end.jobs, rows, detail);
    if (rows)
        record_unread_rows(recorder, 0, rows, row_outcome_new(recorder->batch, recorder->job, "XX001", detail),
                           SPAN(""));
}

/* A job's own callback gets its rows in every case but that of a repeat, and on_failure gets them if any fails. */
static bool keeps_body(const Recorder *recorder)
{
    const BatchJob *job = recorder->job;
    return (job->options->callback && job->record && !job->rest.first_row && !job->repeats) ||
           (recorder->batch->settings->on_failure && (recorder->outcome.failed || recorder->has_waiting_rows));
}

void record_whole_job_waiting(Recorder *recorder, Micros run_at, const RowOutcome *last_try)
{
    const BatchJob *job = recorder->job;
    const WaitingJob *rest = &job->rest;
    RowRange range = {recorder->id.text, rest->first_row, rest->rows,     0,
                      rest->accepted_at, rest->options,   rest->body.data};
    WaitInfo info = {run_at, rest->expires_at, recorder->outcome.group, rest->offset};
    if (last_try) {
        range.attempts = last_try->attempts;
        range.sqlstate = last_try->sqlstate;
        range.detail = last_try->detail;
        info.needs_partition = last_try->needs_partition;
        recorder->has_waiting_rows = true;
    }
    if (!job->record) {
        batch_result_postpone(recorder->result, rest, &range, info);
        return;
    }
    info.part_ends = batch_index_body(recorder->batch, job);
    info.body_is_kept = keeps_body(recorder) && !rest->first_row;
    info.handed_over = job->action == ACTION_HAND_OVER;
    batch_result_wait(recorder->result, &range, info);
}

/* Sets `done` to how many of the job's rows are dealt with. */
static bool record_action(Recorder *recorder, size_t count, uint32_t *done)
{
    uint32_t rows = *done = recorder->job->rest.rows;
    switch (recorder->job->action) {
    case ACTION_WRITE:
        return record_unwritten_rows(recorder, count, done);
    case ACTION_DELAY:
        record_whole_job_waiting(recorder, recorder->job->run_at, NULL);
        break;
    case ACTION_HAND_OVER:
        record_whole_job_waiting(recorder, recorder->result->now, NULL);
        break;
    case ACTION_EXPIRE:
        recorder->outcome.expired = rows;
        break;
    case ACTION_CANCEL:
        recorder->outcome.cancelled = rows;
        break;
    case ACTION_REPEAT:
        recorder->result->counts.of[COUNT_SKIPPED] += rows;
        break;
    case ACTION_LOST:
        record_gap(recorder);
        break;
    }
    return true;
}

/* A body from a lane is sent to PostgreSQL once, however many batches its job takes. */
static bool keep_body_if_needed(Recorder *recorder)
{
    const BatchJob *job = recorder->job;
    bool is_kept = false;
    if (!keeps_body(recorder))
        return true;
    if (job->record && job->rest.first_row &&
        !db_has_job_body(recorder->batch->pg, job->rest.id, &is_kept, recorder->err))
        return false;
    if (!is_kept)
        batch_result_keep_body(recorder->result, &job->rest);
    return true;
}

static void record_outcome(Recorder *recorder, uint32_t done)
{
    const BatchJob *job = recorder->job;
    const JobOptions *options = job->options;
    Uuid key_hash = options->key ? idempotency_key_hash(recorder->batch->scope.queue, options->key) : (Uuid){0};
    JobOutcome outcome = recorder->outcome;
    outcome.job = recorder->id.text;
    outcome.rows = job->record ? job->record->rows : job->rest.rows;
    outcome.left_in_lane = job->record ? job->rest.rows - done : 0;
    outcome.duplicate_of = job->repeats;
    outcome.key_hash = key_hash.text;
    outcome.name = options->name;
    outcome.callback = job->record ? options->callback : NULL;
    outcome.on_failure = recorder->batch->settings->on_failure;
    batch_result_add_outcome(recorder->result, &outcome);
}

/* A job that is simply written, and that nothing depends on, costs no record. */
static bool needs_record(const BatchJob *job, const BatchRow *rows, size_t count)
{
    const JobOptions *options = job->options;
    if (!job->record || job->action != ACTION_WRITE || job->has_command || job->rest.first_row || job->broken ||
        options->name || options->group || options->callback || options->unique)
        return true;
    for (size_t i = 0; i < count; i++)
        if (rows[i].outcome)
            return true;
    return false;
}

/* Sets `done` to how many of the job's rows are dealt with. */
static bool record_job(Recorder *recorder, const BatchJob *job, size_t count, uint32_t *done)
{
    recorder->job = job;
    recorder->rows = count ? recorder->batch->rows.items + job->first_index : NULL;
    *done = job->is_large ? job->rest.rows : (uint32_t)count;
    if (job->returned && count && !record_returned(recorder, count))
        return false;
    if (!needs_record(job, recorder->rows, count))
        return true;
    recorder->id = job_id_format(job->rest.id);
    recorder->outcome = (JobOutcome){.group = job->outside_group ? NULL : job->options->group};
    recorder->has_waiting_rows = false;
    if (!record_action(recorder, count, done))
        return false;
    if (job->record && job->has_command)
        batch_result_drop_command(recorder->result, job->record->start.jobs);
    if (job->action == ACTION_LOST)
        return true;
    record_outcome(recorder, *done);
    return keep_body_if_needed(recorder) && batch_result_flush(recorder->result, recorder->err);
}

/* Moves the lane's position, or the row of weir.jobs, past the rows that are done. */
static void advance(Recorder *recorder, size_t count, uint32_t done)
{
    const BatchJob *job = recorder->job;
    bool is_whole = done == job->rest.rows;
    assert(is_whole || recorder->rows);
    uint32_t offset = is_whole ? 0 : recorder->rows[count - 1].decoded.end + job->rest.body.omitted;
    if (job->is_large && !job->record && recorder->has_waiting_rows)
        return; /* it stays where it is */
    if (!job->record)
        batch_result_use(recorder->result, &job->rest, done, offset,
                         is_whole ? NULL : batch_index_body(recorder->batch, job));
    else if (is_whole)
        recorder->result->position = (Position){job->record->end};
    else
        recorder->result->position = (Position){job->record->start, job->rest.first_row + done, offset};
}

bool batch_record_results(Batch *batch, BatchResult *result, Report *report, Error *err)
{
    Recorder recorder = {batch, result, .err = err};
    result->counts.of[COUNT_WRITTEN] = batch->written;
    result->counts.of[COUNT_SKIPPED] = batch->skipped;
    result->position = batch->start.position;
    result->tail_rows = batch->assignment.lane.tail.rows;
    bool recorded = true;
    VECTOR_EACH (job, &batch->jobs) {
        size_t count = MIN(job->row_count, batch->reached - job->first_index);
        uint32_t done;
        if ((job->row_count && !count) || !(recorded = record_job(&recorder, job, count, &done)))
            break;
        advance(&recorder, count, done);
        report->rows += done;
        if (done < job->rest.rows)
            break;
        report->jobs++;
    }
    buffer_free(&recorder.options);
    buffer_free(&recorder.body);
    return recorded;
}

/* False if the values do not fit. */
static bool list_returned(const BatchJob *job, WrittenJob *written)
{
    size_t size = 0;
    for (size_t i = 0; job->returned && i < job->rest.rows; i++) {
        Span value = job->returned[i].data ? job->returned[i] : SPAN("null");
        if (size + value.size + sizeof ",]" > sizeof written->returned)
            return false;
        written->returned[size++] = i ? ',' : '[';
        memcpy(written->returned + size, value.data, value.size);
        size += value.size;
        written->returned[size] = ']';
    }
    return true;
}

void batch_announce_results(Batch *batch, size_t count, Position position)
{
    Queue *queue = batch->assignment.queue;
    if (!batch->scope.lane || !queue_has_waiters(queue))
        return;
    WrittenJob *written = arena_zeroed(&batch->arena, count + 1, sizeof *written), *next = written;
    for (const BatchJob *job = batch->jobs.items; job < batch->jobs.items + count; job++) {
        const BatchRow *rows = job->row_count ? batch->rows.items + job->first_index : NULL;
        *next = (WrittenJob){job->rest.id};
        next += !needs_record(job, rows, job->row_count) && list_returned(job, next);
    }
    recent_batches_add(queue_recent_batches(queue), batch->scope.lane, position.start.jobs, written,
                       (size_t)(next - written));
}
