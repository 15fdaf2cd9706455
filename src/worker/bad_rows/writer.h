/*
 * Writing a batch's candidates, which are the rows that weir itself found nothing wrong with. bisect.c drives it, and
 * explains how. A unit is what must succeed or fail together: one row, or all the rows of an atomic job.
 */
#pragma once

#include "../batch/batch.h"
#include "pg/fault.h"

/* Why an attempt failed. */
typedef struct {
    Fault fault;
    Error error;
    size_t suspect;  /* the candidate that PostgreSQL named, or SIZE_MAX */
    bool was_raised; /* by a trigger or a function, which may give any code */
    bool by_deferred_constraint;
    Micros release_delay; /* from weir.release */
    char column[64];      /* empty unless known */
    ErrorFields fields;
} Failure;

typedef struct {
    Batch *batch;
    size_t at, end; /* the candidates that are still to be written */
    Failure failure;

    /* The transaction: */
    int savepoints;        /* that are kept */
    bool is_closed;        /* the savepoint is released, and no other follows */
    bool has_full_timeout; /* statement_timeout is the queue's, not the short one for windows */
    bool hurries_locks;    /* lock_timeout is short, since a lock has been waited for in full */

    /* The search: */
    size_t window;            /* how many rows to try next */
    size_t statement_rows;    /* and how many one statement can write in good time */
    size_t bad_from, bad_end; /* a bad row lies before bad_end, and probably at bad_from */
    size_t good_from;         /* where the last bad unit ended */
    size_t suspect_end;       /* the unit that ends here has failed once while others went through */
    size_t bad_units;         /* found so far */
    bool table_passed;        /* a statement without rows went through */
    bool other_row_passed;
    bool cannot_loop; /* the loop in the server has met an error that it cannot judge */
} Writer;

/* The end of the unit that has the candidate before `end`. */
static inline size_t unit_end(const Writer *writer, size_t end)
{
    const BatchJob *job = batch_job_of(writer->batch, end - 1);
    while (job->options->atomic && end < writer->end && batch_job_of(writer->batch, end) == job)
        end++;
    return end;
}

static inline size_t unit_start(const Writer *writer, size_t at)
{
    const BatchJob *job = batch_job_of(writer->batch, at);
    while (job->options->atomic && at > writer->at && batch_job_of(writer->batch, at - 1) == job)
        at--;
    return at;
}

/* The end of the longest window of whole units within `count` rows, or else of the first unit. */
static inline size_t window_end(const Writer *writer, size_t count)
{
    size_t end = writer->at + count >= writer->end ? writer->end : unit_start(writer, writer->at + count);
    return end > writer->at ? end : unit_end(writer, writer->at + 1);
}

/* attempt.c: statements under the savepoint. After a failure, all is as it was before. */
bool writer_open(Writer *writer, Error *err);
/* Writes the candidates from `at` to `end`, and keeps them. Otherwise it sets the writer's `failure`. */
bool writer_attempt(Writer *writer, size_t end, size_t *skipped);
/* Whether the candidates would go through. Nothing is kept. */
bool writer_dry_run(Writer *writer, size_t from, size_t end);
/* Tries a few units after this one, unless one has gone through already. Whether any did. */
bool writer_probe_other_rows(Writer *writer, size_t after);
/* For row_loop.c: keeps or undoes what ran since the savepoint. */
bool writer_keep(Writer *writer, Error *err);
bool writer_undo(Writer *writer, Error *err);
/* Leaves the transaction ready for the results to be recorded. */
bool writer_close(Writer *writer, Error *err);

/* row_loop.c: goes on row by row inside the server. False if that dealt with no row. */
bool writer_loop(Writer *writer);
/* row_loop.c: finds out which row and column of the unit gave the failure, and whether the value alone is the cause. */
void writer_diagnose(Writer *writer, size_t end);

/* outcome.c: decides whether the unit from `from` to `end` fails, waits or is cancelled, and marks its rows. */
void writer_reject(Writer *writer, size_t from, size_t end, const Failure *failure);

/* narrowing.c */
void narrowing_resume(Writer *writer, const Narrowing *narrowing);
/* `lost_before` is the end of the window in which the connection was lost, or 0. */
Narrowing narrowing_continue(const Writer *writer, const Narrowing *narrowing, size_t lost_before);
