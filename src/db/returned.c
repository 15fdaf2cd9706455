/*
 * Packs and unpacks the chunks of returned values.
 *
 * The column `entries` has this for each row. Numbers are big-endian.
 *
 *      0  u32  the job's number. The rest of its id is as in the column first_job
 *      4  u32  the row's index in the job
 *      8  u32  1 if this try left the row failed, waiting or cancelled, else 0
 *     12  u32  size of the row as it was sent. The column `sent` has those rows, one after another
 *     16  u32  size of the value
 *     20       the value
 */
#include "db/returned.h"

#include <endian.h>

enum {
    MAX_CHUNK_JOBS = 256,       /* a part of the format: readers look no further back for a job's chunks */
    MAX_CHUNK_BYTES = 64 << 10, /* its last row may pass this */
    OPEN_CHUNKS = 2,            /* jobs with an idempotency key and those without are kept for different times */
};

typedef struct {
    uint32_t job_number, row, has_outcome, sent_size, value_size;
} EntryHeader;

void returned_chunk_add(ReturnedChunk *chunk, const ReturnedRow *row)
{
    EntryHeader header = {htobe32(row->job.number), htobe32(row->row), htobe32(row->has_outcome),
                          htobe32((uint32_t)row->sent.size), htobe32((uint32_t)row->value.size)};
    buffer_add(&chunk->entries, (Span){(const char *)&header, sizeof header});
    buffer_add(&chunk->entries, row->value);
    buffer_add(&chunk->sent, row->sent);
    chunk->last_job = row->job;
}

void returned_chunk_free(ReturnedChunk *chunk)
{
    buffer_free(&chunk->entries);
    buffer_free(&chunk->sent);
}

/* Ids of one lane and one second sort by their numbers, so a chunk's jobs lie between its first and its last. */
static bool has_room(const ReturnedChunk *chunk, JobId job, Micros keep_for)
{
    return chunk->keep_for == keep_for && job.lane == chunk->first_job.lane && job.second == chunk->first_job.second &&
           job.number >= chunk->last_job.number && job.number - chunk->first_job.number < MAX_CHUNK_JOBS &&
           chunk->entries.size + chunk->sent.size < MAX_CHUNK_BYTES;
}

static ReturnedChunk *chunk_for(ReturnedChunks *chunks, JobId job, Micros keep_for)
{
    for (size_t back = 1; back <= MIN(chunks->list.count, (size_t)OPEN_CHUNKS); back++)
        if (has_room(&chunks->list.items[chunks->list.count - back], job, keep_for))
            return &chunks->list.items[chunks->list.count - back];
    VECTOR_PUSH(&chunks->list, (ReturnedChunk){.first_job = job, .keep_for = keep_for});
    return VECTOR_LAST(&chunks->list);
}

void returned_chunks_add(ReturnedChunks *chunks, const ReturnedRow *row, Micros keep_for)
{
    returned_chunk_add(chunk_for(chunks, row->job, keep_for), row);
    chunks->bytes += sizeof(EntryHeader) + row->sent.size + row->value.size;
}

void returned_chunks_move_to(ReturnedChunks *chunks, DbCall *call)
{
    VECTOR_EACH (chunk, &chunks->list) {
        db_append(call, "first_jobs", db_job_id(chunk->first_job));
        db_append(call, "last_jobs", db_job_id(chunk->last_job));
        db_append(call, "keep_fors", db_interval(chunk->keep_for));
        db_append(call, "entry_lists", db_bytes(buffer_span(&chunk->entries)));
        db_append(call, "sent_lists", db_bytes(buffer_span(&chunk->sent)));
    }
    returned_chunks_free(chunks);
}

void returned_chunks_free(ReturnedChunks *chunks)
{
    VECTOR_EACH (chunk, &chunks->list)
        returned_chunk_free(chunk);
    VECTOR_FREE(&chunks->list);
    *chunks = (ReturnedChunks){0};
}

static Span take_bytes(Span *rest, size_t size)
{
    Span taken = {rest->data, MIN(size, rest->size)};
    if (taken.size)
        *rest = span_from(*rest, taken.size);
    return taken;
}

bool returned_reader_next(ReturnedReader *reader, ReturnedRow *row)
{
    EntryHeader header;
    if (reader->entries.size < sizeof header)
        return false;
    memcpy(&header, take_bytes(&reader->entries, sizeof header).data, sizeof header);
    *row = (ReturnedRow){
        .job = {reader->first_job.lane, be32toh(header.job_number), reader->first_job.second},
        .row = be32toh(header.row),
        .has_outcome = header.has_outcome != 0,
        .sent = take_bytes(&reader->sent, be32toh(header.sent_size)),
        .value = take_bytes(&reader->entries, be32toh(header.value_size)),
    };
    return true;
}

void db_append_returned_job(DbCall *call, JobId job)
{
    db_append(call, "job_ids", db_job_id(job));
    job.number -= MIN(job.number, (uint32_t)MAX_CHUNK_JOBS);
    db_append(call, "min_first_jobs", db_job_id(job));
}
