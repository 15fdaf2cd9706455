/* The step that reads jobs in chunks, and binds their rows to the target as it is now. A small job is one chunk. */
#include "step.h"

/* With batch_rows, these bound the memory of a chunk. */
enum { MAX_FIELDS = 500000, MAX_ATOMIC_ROWS = 50000 };
/* An atomic job with more rows than that keeps its first chunk while it reads the others, so all are smaller. */
enum { SMALL_CHUNK_ROWS = 10000, PART_BYTES = 4 << 20 };

void chunk_clear(Chunk *chunk)
{
    chunk->rows.count = chunk->candidates.count = chunk->fields = 0;
}

void chunk_free(Chunk *chunk)
{
    VECTOR_FREE(&chunk->rows);
    VECTOR_FREE(&chunk->candidates);
}

/* Where the rows of one job go. */
typedef struct {
    const BatchContext *batch;
    const BatchJob *job;
    Chunk *chunk;
    Arena *arena;
    bool binds;
} Reading;

static const RowOutcome *bind_row(const Reading *reading, const Row *row, uint32_t number)
{
    static const RowOutcome EXPIRED = {ROW_EXPIRED};
    const TargetJob *job = &reading->job->job;
    if (reading->job->is_late && !job->options->atomic &&
        !earlier_run_settled_any(reading->job->earlier, (RowInterval){number, (uint64_t)number + 1}))
        return &EXPIRED;
    TargetRow bound = {.job = job, .number = number};
    RowError problem;
    if (!target_bind(reading->batch->target, job, row, reading->arena, &bound.bound, &problem)) {
        Arena *arena = reading->batch->arena;
        RowOutcome *outcome = outcome_failed(problem.error.sqlstate, problem.error.message, job->rest.attempts, arena);
        outcome->column = *problem.column ? arena_strdup(arena, problem.column) : NULL;
        return outcome;
    }
    bound.bound.returned = reading->job->returned ? &reading->job->returned[number - job->rest.first_row] : NULL;
    VECTOR_PUSH(&reading->chunk->candidates, bound);
    return NULL;
}

static bool is_part_read(const WaitingJob *rest)
{
    return rest->body.is_cut && rest->offset - rest->body.omitted == rest->body.data.size;
}

/* Adds up to `limit` rows, and fewer where the chunk is full or the part of the body ends. */
static void read_rows(const Reading *reading, JobCursor *cursor, size_t limit)
{
    Decoder *decoder = reading->batch->decoder;
    Chunk *chunk = reading->chunk;
    WaitingJob *rest = &cursor->rest;
    decoder_start(decoder, rest->body.data, reading->job->job.options, rest->offset - rest->body.omitted);
    for (; limit && rest->rows && chunk->fields < MAX_FIELDS && !is_part_read(rest); limit--) {
        BatchRow row = {0};
        Error err;
        Decoded decoded = decoder_next(decoder, reading->arena, &row.decoded, &err);
        if (decoded != DECODED_ROW) {
            const char *why = decoded == DECODED_END ? "the job has fewer rows than were accepted" : err.message;
            cursor->broken = outcome_failed("22P02", why, rest->attempts, reading->batch->arena);
            return;
        }
        if (reading->binds)
            row.outcome = bind_row(reading, &row.decoded, rest->first_row);
        VECTOR_PUSH(&chunk->rows, row);
        chunk->fields += row.decoded.field_count;
        rest->offset = row.decoded.end + rest->body.omitted;
        rest->first_row++;
        rest->rows--;
    }
}

void job_fail_together(BatchJob *job, const RowOutcome *cause, uint32_t bad_row, Arena *arena)
{
    job->cause = cause;
    job->bad_row = bad_row;
    job->outcome = job->job.rest.rows == 1 ? cause : outcome_for_others(cause, bad_row + 1, arena);
}

static void drop_candidates(Chunk *chunk, const BatchJob *job)
{
    while (chunk->candidates.count && job_of(VECTOR_LAST(&chunk->candidates)) == job)
        chunk->candidates.count--;
}

/* If weir refuses one row of an atomic job, the others fail with it. */
static void check_atomic_job(BatchJob *job, Chunk *chunk, Arena *arena)
{
    size_t bad = 0;
    while (bad < job->row_count && !chunk->rows.items[job->first_index + bad].outcome)
        bad++;
    const RowOutcome *cause =
        bad < job->row_count ? chunk->rows.items[job->first_index + bad].outcome : job->after.broken;
    if (!cause || job->outcome)
        return;
    job_fail_together(job, cause, job->job.rest.first_row + (uint32_t)bad, arena);
    drop_candidates(chunk, job);
}

/* False if the job is left to the next batch. */
static bool read_first_chunk(const BatchContext *batch, BatchJob *job, Chunk *chunk)
{
    const JobOptions *options = job->job.options;
    uint32_t rows = job->job.rest.rows;
    bool is_first = !chunk->rows.count;
    if (options->atomic && rows > MAX_ATOMIC_ROWS && !is_first)
        return false;
    if (options->keep_returned && batch->settings->returning.count)
        job->returned = arena_zeroed(batch->arena, rows, sizeof(Span));
    size_t limit = !options->atomic          ? (size_t)batch_max_rows(batch) - chunk->rows.count
                   : rows <= MAX_ATOMIC_ROWS ? rows
                                             : SMALL_CHUNK_ROWS;
    job->after = (JobCursor){job->job.rest};
    read_rows(&(Reading){batch, job, chunk, batch->arena, !job->outcome}, &job->after, limit);
    job->row_count = chunk->rows.count - job->first_index;
    if (job_has_more_chunks(job) &&
        !is_first) { /* it gets a batch of its own, so that no other row makes it run twice */
        drop_candidates(chunk, job);
        chunk->rows.count = job->first_index;
        return false;
    }
    if (options->atomic)
        check_atomic_job(job, chunk, batch->arena);
    return job->row_count || job->after.broken;
}

void batch_read(const BatchContext *batch, BatchJobs *jobs, Chunk *chunk)
{
    size_t taken = 0;
    for (bool has_room = true; has_room && taken < jobs->count; taken++) {
        BatchJob *job = &jobs->items[taken];
        job->first_index = chunk->rows.count;
        if (job->action != ACTION_WRITE || !job->job.rest.rows)
            continue;
        if ((!batch->target && !job->outcome) || !read_first_chunk(batch, job, chunk))
            break;
        has_room = (!job->after.rest.rows || job->after.broken) && (int64_t)chunk->rows.count < batch_max_rows(batch);
    }
    jobs->count = taken;
}

ChunkReader chunk_reader_open(const BatchContext *batch, BatchJob *job)
{
    return (ChunkReader){batch, job, job->after};
}

bool chunk_reader_next(ChunkReader *reader, bool binds)
{
    WaitingJob *rest = &reader->cursor.rest;
    if (!job_has_more_chunks(reader->job) || !rest->rows || reader->cursor.broken)
        return false;
    chunk_clear(&reader->chunk);
    arena_reset(&reader->arena);
    if (is_part_read(rest)) {
        arena_reset(&reader->body_arena);
        if (!db_read_waiting_part(reader->batch->pg, rest, PART_BYTES, &reader->body_arena, &reader->error))
            return false;
    }
    reader->first_row = rest->first_row;
    read_rows(&(Reading){reader->batch, reader->job, &reader->chunk, &reader->arena, binds}, &reader->cursor,
              SMALL_CHUNK_ROWS);
    return reader->chunk.rows.count;
}

void chunk_reader_close(ChunkReader *reader)
{
    chunk_free(&reader->chunk);
    arena_free(&reader->arena);
    arena_free(&reader->body_arena);
}
