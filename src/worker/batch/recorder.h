/* What the files of the step `record` share: one job that is being recorded. */
#pragma once

#include "step.h"

typedef struct {
    const BatchContext *batch;
    BatchResult *result;
    BatchJob *job;
    const BatchRow *rows; /* those of its first chunk that are dealt with */
    const Uuid *keys;     /* of those, or NULL */
    size_t count;
    Uuid id;
    JobOutcome outcome;
    bool has_waiting_rows;
} Recorder;

static inline const RowOutcome *outcome_of_row(const BatchJob *job, const BatchRow *row, uint32_t number)
{
    return row->outcome ? row->outcome : job->cause && number == job->bad_row ? job->cause : job->outcome;
}

/* For the rows of the job that a batch leaves in weir.jobs. `last_try` is NULL if they have had none. */
WaitInfo recorder_wait_info(const Recorder *recorder, const RowOutcome *last_try);
/* Records that the waiting rows from `first` on keep their place in the order. */
void recorder_hold(const Recorder *recorder, size_t first, size_t count);

/* Keeps the values of `returning`. */
bool record_returned(Recorder *recorder, Error *err);
/* Records the rows that fail, wait or are cancelled, each apart from the job's body. */
bool record_unwritten_rows(Recorder *recorder, Error *err);
/* Rows that cannot be told apart are kept as one failed entry, with what there is of them as a string. */
void record_unread_rows(Recorder *recorder, const WaitingJob *rest, const RowOutcome *outcome, Span remains);

/* Where the job's whole body can be cut, as an SQL array in the arena. NULL if it is small. */
const char *index_body(const BatchContext *batch, const TargetJob *job);
