/*
 * What the files of the step `write` share. bisect.c drives it, and explains how. A unit is what must succeed or fail
 * together: one row, or all the rows of an atomic job.
 */
#pragma once

#include "write.h"

#define NO_ROW UINT32_MAX

/* Why an attempt failed, and where, as far as that is known. */
typedef struct {
    Failure failure;
    size_t suspect;      /* the candidate that PostgreSQL named, or SIZE_MAX */
    uint32_t chunk, row; /* in a job's later chunks: the number of the first row of the chunk, and of the bad one */
    const RowOutcome *refusal; /* set if it was weir that refused that row */
} Setback;

typedef struct {
    const BatchContext *batch;
    OutputCapture *capture;
    Chunk *chunk;
    TargetRow *rows; /* its candidates */
    size_t at, end;  /* those that are still to be written */
    Written written;
    Setback setback;
    HeldKeys held;
    bool last_reject_holds; /* the latest bad unit keeps its place */

    /* The transaction: */
    int savepoints;        /* that are kept */
    bool is_closed;        /* there is no savepoint, and none follows */
    bool has_full_timeout; /* statement_timeout is the queue's, not the short one for windows */
    bool hurries_locks;    /* lock_timeout is short, since a lock has been waited for in full */

    /* The search: */
    size_t window;            /* how many rows to try next */
    size_t statement_rows;    /* and how many one statement can write in good time */
    size_t bad_from, bad_end; /* a bad row lies before bad_end, and probably at bad_from */
    size_t good_from;         /* where the last bad unit ended */
    size_t suspect_end;       /* the unit that ends here has failed once while others went through */
    size_t bad_units;         /* found so far */
    bool had_setback;
    bool table_passed; /* a statement without rows went through */
    bool other_row_passed;
    bool cannot_loop; /* the loop in the server has met an error that it cannot judge */
} Writer;

/* The end of the unit that has the candidate before `end`. */
static inline size_t unit_end(const Writer *writer, size_t end)
{
    const TargetJob *job = writer->rows[end - 1].job;
    while (job->options->atomic && end < writer->chunk->candidates.count && writer->rows[end].job == job)
        end++;
    return end;
}

static inline size_t unit_start(const Writer *writer, size_t at)
{
    const TargetJob *job = writer->rows[at].job;
    while (job->options->atomic && at > writer->at && writer->rows[at - 1].job == job)
        at--;
    return at;
}

/* The end of the longest window of whole units within `count` rows, or else of the first unit. */
static inline size_t window_end(const Writer *writer, size_t count)
{
    size_t end = writer->at + count >= writer->end ? writer->end : unit_start(writer, writer->at + count);
    return end > writer->at ? end : unit_end(writer, writer->at + 1);
}

static inline Try try_of(const Writer *writer, const TargetJob *job)
{
    const BatchContext *batch = writer->batch;
    return (Try){batch->settings,       target_traits(batch->target)->has_key,
                 job->options,          job->rest.attempts,
                 job->rest.accepted_at, clock_wall()};
}

/* attempt.c: statements under the savepoint. After a failure, all is as it was before, and `setback` tells why. */
bool writer_open(Writer *writer);
/* Replaces writer_open in a batch that assumes, where any failure rolls back all. It may also write the rows. */
void writer_open_without_savepoint(Writer *writer);
/* Writes the candidates from `at` to `end`, and keeps them. */
bool writer_attempt(Writer *writer, size_t end, TargetResult *result, size_t *rows);
/* Whether the candidates would go through. Nothing is kept, not even a setback. */
bool writer_dry_run(Writer *writer, size_t from, size_t end);
/* Tries a few units after this one, unless one has gone through already. Whether any did. */
bool writer_probe_other_rows(Writer *writer, size_t after);
/* Keeps or undoes what ran since the savepoint. */
bool writer_keep(Writer *writer, Error *err);
bool writer_undo(Writer *writer, Error *err);
/* Leaves the transaction ready for the results to be recorded. */
bool writer_close(Writer *writer, Error *err);
/* Sets `setback` for an error that is no row's, after which nothing can be committed. Returns false. */
bool writer_give_up(Writer *writer, const Error *err);

/* hold.c: where one of these fails, it has called writer_give_up. */

/* Makes `written.keys`, unless that has been done. */
bool writer_find_keys(Writer *writer);
/* Holds back the candidates that rows from earlier batches are in the way of. */
bool writer_apply_stored_holds(Writer *writer, const WaitingJobs *taken);
/* Gives the unit from `from` to `end` its outcome. If it keeps its place, its keys are held from now on. */
bool writer_reject(Writer *writer, size_t from, size_t end, const Setback *setback);
/* Takes the candidates from `at` on whose keys are held out of the batch's way: they wait too. */
void writer_hold_back(Writer *writer);

/* row_loop.c: goes on row by row inside the server. False if that dealt with no row. */
bool writer_loop(Writer *writer);
/* Finds out which row and column of the unit gave the failure, and whether the value alone is the cause. */
void writer_diagnose(Writer *writer, size_t end);
