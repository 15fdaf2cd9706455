/* The state of results.c, which unwritten.c shares. */
#pragma once

#include "batch.h"

typedef struct {
    Batch *batch;
    BatchResult *result;
    Buffer options, body;
    Error *err;

    /* The job that is being recorded: */
    const BatchJob *job;
    const BatchRow *rows;
    Uuid id;
    JobOutcome outcome;
    bool has_waiting_rows;
} Recorder;

/* results.c: keeps what is left of the job in weir.jobs, as it was sent. `last_try` is NULL if it has had none. */
void record_whole_job_waiting(Recorder *recorder, Micros run_at, const RowOutcome *last_try);

/* returned.c: keeps the values of `returning` for the job's first `count` rows. */
bool record_returned(Recorder *recorder, size_t count);

/* unwritten.c: records those of the job's first `count` rows that have an outcome, and sets how many are dealt with. */
bool record_unwritten_rows(Recorder *recorder, size_t count, uint32_t *done);
/* unwritten.c: rows that cannot be told apart are kept as one failed entry, with what there is of them as a string. */
void record_unread_rows(Recorder *recorder, size_t first, int64_t rows, const RowOutcome *outcome, Span remains);
