/*
 * The values of `returning`, as weir.returned_chunks has them. A chunk holds rows of neighbouring jobs that one batch
 * dealt with. Batches only add chunks, so a row that took several tries has an entry for each.
 */
#pragma once

#include "db/call.h"
#include "job/job.h"

typedef struct {
    JobId job;
    uint32_t row;     /* from 0 */
    bool has_outcome; /* this try left it failed, waiting or cancelled */
    Span sent, value; /* JSON; empty for a row that was not written, or is purged. A purge searches `sent` */
} ReturnedRow;

typedef struct {
    JobId first_job, last_job;
    Micros keep_for;
    Buffer entries, sent;
} ReturnedChunk;

void returned_chunk_add(ReturnedChunk *chunk, const ReturnedRow *row);
void returned_chunk_free(ReturnedChunk *chunk);
DEFINE_SCOPED(ReturnedChunk, returned_chunk_free)

/* A batch's chunks that are yet to be stored. A zeroed one is empty. */
typedef struct {
    VECTOR(ReturnedChunk) list;
    size_t bytes;
} ReturnedChunks;

void returned_chunks_add(ReturnedChunks *chunks, const ReturnedRow *row, Micros keep_for);
/* Appends them to a call of add_returned_chunks, and leaves `chunks` empty. */
void returned_chunks_move_to(ReturnedChunks *chunks, DbCall *call);
void returned_chunks_free(ReturnedChunks *chunks);

/* What is left to read of a stored chunk. Without `sent`, the rows have none either. */
typedef struct {
    JobId first_job;
    Span entries, sent;
} ReturnedReader;

/* False at the end. The row points into the reader's bytes. */
bool returned_reader_next(ReturnedReader *reader, ReturnedRow *row);

/* Appends a job to a call of read_returned_chunks or measure_returned_chunks. */
void db_append_returned_job(DbCall *call, JobId job);
