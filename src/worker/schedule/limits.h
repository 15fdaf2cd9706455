/* How much a batch takes on and how long it waits for locks, from how earlier ones went. All of it is pure. */
#pragma once

#include "job/job.h"
#include "pg/fault.h"

/* A batch stops at the first chance after this, and commits what it has. */
#define BATCH_TIME_BUDGET SECOND
/* More than 64 subtransactions slow the whole server. */
enum { MAX_SAVEPOINTS = 50 };
/* How long past its own timeouts a statement may stay unanswered. */
#define TIMEOUT_MARGIN (10 * SECOND)

/* What all the batches of a queue have learnt together. 0: no limit is known. */
typedef struct {
    int64_t statement_rows; /* that one statement can write in good time */
    int64_t batch_rows;     /* that one transaction can write before the server runs out of locks */
    int64_t last_jobs;      /* that the latest batch committed */
    bool is_serial;         /* the batches have conflicted, and run one at a time for now */
    bool had_conflicts;     /* they do, or did not long ago */
    bool may_assume;        /* the last batch of a lane has met nothing unusual, so the next need not ask */
} QueueLimits;

typedef struct {
    JobId job;
    uint32_t row;
} RowId;

/*
 * A row may take its whole transaction with it, so that no savepoint can isolate it: it ends the connection, or is
 * refused only at COMMIT. The halving that finds a bad row then goes on from batch to batch. Zero is no such search.
 */
typedef struct {
    size_t within;  /* such a row may be among so many of the next */
    bool was_alone; /* the next row failed with no other in its transaction */
    RowId culprit;  /* with `sqlstate`: the row that is proven to be at fault, and the error that it gets */
    char sqlstate[6];
    char message[256];
} Narrowing;

/* What holds for the next batch of one lane, or of one kind of waiting jobs. */
typedef struct {
    int failures;  /* in a row */
    Micros pause;  /* before it may start */
    bool met_lock; /* the last one gave up on a lock */
    Narrowing narrowing;
} WorkLimits;

typedef struct {
    QueueLimits queue;
    WorkLimits work;
} Limits;

typedef enum {
    BATCH_COMMITTED,
    BATCH_EMPTY,  /* there was nothing to do after all */
    BATCH_BUSY,   /* another batch must come first */
    BATCH_RETRY,  /* `error` may pass at once; try again soon */
    BATCH_BLOCKED /* `error` is in the way, though what came before it may be committed */
} BatchStatus;

/* How the writing of a batch's rows went. Zero if none was tried. */
typedef struct {
    size_t offered, passed; /* rows that were there to be written, and how many of them are dealt with */
    int64_t statement_rows;
    Fault fault;           /* that has stopped it */
    size_t lost_within;    /* the transaction was lost while so many of the first rows were in it */
    bool was_alone;        /* they were one row, or one atomic job */
    bool had_setback;      /* a statement has failed */
    bool other_row_passed; /* in the same transaction */
    bool failed_at_commit; /* by a row's fault */
    RowId first;
} WriteFacts;

typedef struct {
    BatchStatus status;
    Error error;
    int64_t jobs, rows; /* committed */
    bool leaves_work;   /* there may be new waiting jobs or calls */
    bool has_started;   /* and so knows the next two */
    bool is_serial, had_conflicts;
    bool is_of_lane, was_usual; /* it would have gone the same way if it had assumed all and asked nothing */
    WriteFacts write;
} Report;

/* `given` is what the batch started with, and `current` has what other batches have learnt since. */
Limits limits_after(Limits current, QueueLimits given, const Report *report);

/* For a batch's next statement, after one that wrote `rows` in `took`, where `aim` is a good time. */
int64_t statement_rows_after(int64_t limit, int64_t rows, Micros took, Micros aim);

/* How many of the jobs at hand a batch takes while clients wait for them. */
size_t jobs_for_waiters(const QueueLimits *limits, size_t jobs);

/* The running batches that may wait for all of lock_timeout, by their `met_lock`. */
typedef struct {
    int of[2];
} LockWaiters;

/* Whether the batch first tries the way that takes things for granted. */
bool limits_allow_assuming(const Limits *limits);
/* Long enough for locks that pass by themselves. */
#define SHORT_LOCK_WAIT (100 * MILLISECOND)
/* The longest that the batch's rows may wait for a lock. NEVER: only lock_timeout limits it. */
Micros lock_wait_for(const Limits *limits, LockWaiters others);
