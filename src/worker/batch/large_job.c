/* Reads, checks and writes a large atomic job chunk by chunk. */
#include "large_job.h"

#include <assert.h>

enum { CHUNK_ROWS = 20000, CHUNK_FIELDS = 200000, PART_BYTES = 4 << 20 };

JobChunks job_chunks_open(Batch *batch, const BatchJob *job)
{
    return (JobChunks){batch, job, job->rest};
}

void job_chunks_close(JobChunks *chunks)
{
    VECTOR_FREE(&chunks->rows);
    arena_free(&chunks->arena);
    arena_free(&chunks->body_arena);
}

static bool is_part_read(const WaitingJob *rest)
{
    return rest->body.is_cut && rest->offset - rest->body.omitted == rest->body.data.size;
}

bool job_chunks_next(JobChunks *chunks)
{
    WaitingJob *rest = &chunks->rest;
    chunks->first_index += chunks->rows.count;
    chunks->rows.count = 0;
    arena_reset(&chunks->arena);
    if (rest->rows && is_part_read(rest)) {
        arena_reset(&chunks->body_arena);
        if (!db_read_waiting_part(chunks->batch->pg, rest, PART_BYTES, &chunks->body_arena, &chunks->error))
            return false;
    }
    Decoder *decoder = chunks->batch->decoder;
    decoder_start(decoder, rest->body.data, chunks->job->options, rest->offset - rest->body.omitted);
    for (size_t fields = 0;
         rest->rows && !is_part_read(rest) && chunks->rows.count < CHUNK_ROWS && fields < CHUNK_FIELDS;) {
        Row row;
        Decoded decoded = decoder_next(decoder, &chunks->arena, &row, &chunks->error);
        if (decoded == DECODED_END)
            error_set(&chunks->error, ERROR_UNREADABLE, "the job has fewer rows than were accepted");
        if (decoded != DECODED_ROW)
            return false;
        VECTOR_PUSH(&chunks->rows, row);
        fields += row.field_count;
        rest->offset = row.end + rest->body.omitted;
        rest->rows--;
    }
    chunks->error.kind = ERROR_NONE;
    return chunks->rows.count;
}

bool large_job_check(Batch *batch, BatchJob *job, const RowOutcome **cause, Error *err)
{
    SCOPED(JobChunks) chunks = job_chunks_open(batch, job);
    RowError problem;
    while (job_chunks_next(&chunks))
        VECTOR_EACH (row, &chunks.rows)
            if (!binder_check(batch->binder, row, job->options, &chunks.arena, &problem)) {
                job->bad_row = chunks.first_index + (size_t)(row - chunks.rows.items);
                *cause = row_outcome_of_problem(batch, job, &problem);
                return true;
            }
    *err = chunks.error;
    return !err->kind;
}

/* In the chunk's arena. Every row has been checked. */
static BoundRow *bind_chunk(JobChunks *chunks)
{
    const BatchJob *job = chunks->job;
    BoundRow *bound = arena_zeroed(&chunks->arena, chunks->rows.count, sizeof *bound);
    RowError problem;
    for (size_t i = 0; i < chunks->rows.count; i++) {
        bool is_valid = binder_bind(chunks->batch->binder, &chunks->rows.items[i], job->options, job->rest.accepted_at,
                                    &chunks->arena, &bound[i], &problem);
        assert(is_valid);
        bound[i].returned = job->returned ? &job->returned[chunks->first_index + i] : NULL;
    }
    return bound;
}

static bool write_chunk(JobChunks *chunks, bool singly, WriteResult *result, Error *err)
{
    Batch *batch = chunks->batch;
    const BoundRow *bound = bind_chunk(chunks);
    size_t count = chunks->rows.count;
    if (!batch->settings->function)
        return batch_write_rows(batch, bound, count, singly, result, err);
    FunctionCall *calls = arena_zeroed(&chunks->arena, count, sizeof *calls);
    for (size_t i = 0; i < count; i++)
        calls[i].row = bound[i];
    calls[0].context = batch_job_context(batch, chunks->job, &chunks->arena);
    return function_call(batch->view->table, batch->pg, calls, count, chunks->job->keeps_output && !chunks->first_index,
                         &batch->arena, err);
}

bool large_job_write(Batch *batch, BatchJob *job, bool singly, WriteResult *result, Error *err)
{
    SCOPED(JobChunks) chunks = job_chunks_open(batch, job);
    job->bad_row = job->bad_chunk = SIZE_MAX;
    while (job_chunks_next(&chunks))
        if (!write_chunk(&chunks, singly, result, err)) {
            job->bad_chunk = chunks.first_index;
            job->bad_row = result->suspect < chunks.rows.count ? chunks.first_index + result->suspect : SIZE_MAX;
            result->suspect = SIZE_MAX;
            return false;
        }
    *err = chunks.error;
    return !err->kind;
}

bool large_job_diagnose(Batch *batch, BatchJob *job, RowLoop *loop)
{
    SCOPED(JobChunks) chunks = job_chunks_open(batch, job);
    WriteResult result = {0};
    Error ignored;
    while (job_chunks_next(&chunks) && chunks.first_index < job->bad_chunk)
        if (!write_chunk(&chunks, false, &result, &ignored))
            return false;
    if (!chunks.rows.count ||
        !sink_write_each(batch->sink, batch->pg, bind_chunk(&chunks), chunks.rows.count, loop, &ignored))
        return false;
    if (loop->failure_count)
        job->bad_row = chunks.first_index + loop->failures->index;
    return true;
}
