/* Reads the rows of a batch's jobs, against the table as it is now. */
#include "large_job.h"

/* With batch_rows, these bound a batch's memory. An atomic job past either is a large one. */
enum { MAX_FIELDS = 500000, MAX_ATOMIC_ROWS = 50000 };

typedef struct {
    Batch *batch;
    size_t max_rows;
    size_t fields; /* read so far */
} RowReader;

/* A URL takes any row that could be read. */
static void check_last_row(Batch *batch, const BatchJob *job)
{
    BatchRow *row = VECTOR_LAST(&batch->rows);
    const Error *defect = row->decoded.defect;
    if (defect)
        row->outcome = row_outcome_new(batch, job, *defect->sqlstate ? defect->sqlstate : "22P02", defect->message);
}

static void bind_last_row(Batch *batch, const BatchJob *job)
{
    BatchRow *row = VECTOR_LAST(&batch->rows);
    BoundRow bound;
    RowError problem;
    if (binder_bind(batch->binder, &row->decoded, job->options, job->rest.accepted_at, &batch->arena, &bound,
                    &problem)) {
        bound.returned = job->returned ? &job->returned[job->row_count] : NULL;
        VECTOR_PUSH(&batch->candidates, bound);
        VECTOR_PUSH(&batch->candidate_rows, (uint32_t)batch->rows.count - 1);
    } else {
        row->outcome = row_outcome_of_problem(batch, job, &problem);
    }
}

static bool is_part_read(const Batch *batch, const BatchJob *job)
{
    const BodyPart *body = &job->rest.body;
    return body->is_cut && job->row_count && VECTOR_LAST(&batch->rows)->decoded.end == body->data.size;
}

/* Reads up to `limit` rows, and fewer where the batch or the part of the body ends. */
static void read_rows(RowReader *reader, BatchJob *job, size_t limit)
{
    Batch *batch = reader->batch;
    decoder_start(batch->decoder, job->rest.body.data, job->options, job->rest.offset - job->rest.body.omitted);
    for (; job->row_count < limit && reader->fields < MAX_FIELDS && !is_part_read(batch, job); job->row_count++) {
        BatchRow row = {.job = (uint32_t)(job - batch->jobs.items), .outcome = job->refusal};
        Error err;
        Decoded decoded = decoder_next(batch->decoder, &batch->arena, &row.decoded, &err);
        if (decoded != DECODED_ROW) {
            job->broken =
                row_outcome_new(batch, job, "22P02",
                                decoded == DECODED_END ? "the job has fewer rows than were accepted" : err.message);
            return;
        }
        reader->fields += row.decoded.field_count;
        VECTOR_PUSH(&batch->rows, row);
        if (!row.outcome && batch->settings->url)
            check_last_row(batch, job);
        else if (!row.outcome)
            bind_last_row(batch, job);
    }
}

static bool is_fully_read(const BatchJob *job)
{
    return job->row_count == job->rest.rows || job->broken;
}

static void drop_candidates(Batch *batch, const BatchJob *job)
{
    while (batch->candidates.count && *VECTOR_LAST(&batch->candidate_rows) >= job->first_index)
        batch->candidates.count = --batch->candidate_rows.count;
}

static void unread(RowReader *reader, BatchJob *job)
{
    drop_candidates(reader->batch, job);
    reader->batch->rows.count = job->first_index;
    job->row_count = 0;
}

/* If weir refuses one row of an atomic job, the others fail with it. */
static void fail_together(Batch *batch, const BatchJob *job)
{
    BatchRow *rows = batch->rows.items + job->first_index;
    size_t bad = 0;
    while (bad < job->row_count && !rows[bad].outcome)
        bad++;
    const RowOutcome *cause = bad < job->row_count ? rows[bad].outcome : job->broken;
    if (!cause)
        return;
    const RowOutcome *others = row_outcome_for_others(batch, cause, job->rest.first_row + bad + 1);
    for (size_t i = 0; i < job->row_count; i++)
        rows[i].outcome = rows[i].outcome ? rows[i].outcome : others;
    drop_candidates(batch, job);
}

static bool read_large_job(RowReader *reader, BatchJob *job, Error *err)
{
    Batch *batch = reader->batch;
    if (batch->settings->url && !job->refusal)
        job->refusal = row_outcome_new(
            batch, job, "54000", "an atomic job goes in one request, and this one is too large; post it in parts");
    const RowOutcome *cause = job->refusal;
    job->is_large = true;
    job->bad_row = SIZE_MAX;
    if (!cause && !large_job_check(batch, job, &cause, err))
        return false;
    reader->fields = 0;
    read_rows(reader, job, 1);
    if (cause && job->row_count) {
        drop_candidates(batch, job);
        VECTOR_LAST(&batch->rows)->outcome = cause;
    }
    return true;
}

/* Reads none of its rows if the job is left to the next batch. */
static bool read_atomic_job(RowReader *reader, BatchJob *job, Error *err)
{
    if (job->rest.rows <= MAX_ATOMIC_ROWS)
        read_rows(reader, job, job->rest.rows);
    if (is_fully_read(job)) {
        fail_together(reader->batch, job);
        return true;
    }
    unread(reader, job);
    return job->first_index || read_large_job(reader, job, err);
}

bool batch_read_rows(Batch *batch, Error *err)
{
    RowReader reader = {batch, (size_t)batch_max_rows(batch)};
    VECTOR_EACH (job, &batch->jobs) {
        bool reads = job->action == ACTION_WRITE && job->rest.rows;
        job->first_index = batch->rows.count;
        if (batch->rows.count >= reader.max_rows || (reads && !job->refusal && batch->no_target.kind)) {
            batch->jobs.count = (size_t)(job - batch->jobs.items);
            return true;
        }
        if (!reads)
            continue;
        if (job->options->keep_returned && batch->settings->returning.count)
            job->returned = arena_zeroed(&batch->arena, job->rest.rows, sizeof(Span));
        if (!job->options->atomic)
            read_rows(&reader, job, MIN(job->rest.rows, reader.max_rows - batch->rows.count));
        else if (!read_atomic_job(&reader, job, err))
            return false;
        if (!is_fully_read(job) && !job->is_large) { /* the batch ends within this job, or before it */
            batch->jobs.count = (size_t)(job - batch->jobs.items) + (job->row_count > 0);
            return true;
        }
    }
    return true;
}

bool batch_mark_rows_to_send(Batch *batch)
{
    Micros now = clock_wall();
    VECTOR_EACH (job, &batch->jobs) {
        RowOutcome *to_send = arena_alloc(&batch->arena, sizeof *to_send);
        *to_send = (RowOutcome){ROW_TO_SEND, .attempts = job->rest.attempts, .run_at = now};
        for (size_t i = job->first_index; i < job->first_index + job->row_count; i++)
            if (!batch->rows.items[i].outcome)
                batch->rows.items[i].outcome = to_send;
    }
    batch->reached = batch->rows.count;
    return true;
}
