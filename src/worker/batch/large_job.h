/*
 * An atomic job whose rows would not all fit in memory once they are decoded. It is always the first job of its batch,
 * and only its first row is among the batch's rows, standing for all. Whoever needs the others reads them in chunks.
 */
#pragma once

#include "batch.h"
#include "target/row_loop.h"

typedef struct {
    Batch *batch;
    const BatchJob *job;
    WaitingJob rest; /* what follows the chunk */
    Arena body_arena, arena;

    VECTOR(Row) rows;   /* the chunk */
    size_t first_index; /* of its first row, among the job's */
    Error error;        /* why there is no next chunk, if the job has not simply ended */
} JobChunks;

JobChunks job_chunks_open(Batch *batch, const BatchJob *job);
bool job_chunks_next(JobChunks *chunks);
void job_chunks_close(JobChunks *chunks);
DEFINE_SCOPED(JobChunks, job_chunks_close)

/*
 * Sets `cause` to the outcome of the first row that weir itself refuses, if there is one. Whenever a row of the job is
 * found to be at fault, its index is put in the job's `bad_row`.
 */
bool large_job_check(Batch *batch, BatchJob *job, const RowOutcome **cause, Error *err);
bool large_job_write(Batch *batch, BatchJob *job, bool singly, WriteResult *result, Error *err);
/* Writes the job up to the chunk that failed, and runs the loop on that one. The caller rolls back. */
bool large_job_diagnose(Batch *batch, BatchJob *job, RowLoop *loop);
