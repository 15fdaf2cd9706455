/* What the scheduler asks of a worker, and what the worker reports. */
#pragma once

#include "db/waiting.h"
#include "queue/process.h"

enum { NAME_SIZE = 192 };
typedef struct {
    char text[NAME_SIZE];
} Name;

typedef enum { WORK_LANE, WORK_WAITING_JOBS, WORK_CALLS, WORK_HAND_OVER, WORK_LEASE_EXCHANGE } WorkKind;

typedef struct Sender Sender;

/* How much a queue's batches take on, as earlier ones have learnt. 0: no limit is known. */
typedef struct {
    int64_t statement_rows; /* that one statement can write in good time */
    int64_t batch_rows;     /* that one transaction can write before the server runs out of locks */
    int64_t last_jobs;      /* that the latest batch committed */
} Sizing;

/* The search for a row that fails its whole transaction: see narrowing.c. Zero is no search. */
typedef struct {
    size_t within;  /* such a row may be among so many of the next */
    bool was_alone; /* the next row failed with no other in its transaction */
    JobId job;      /* with `row`: the row that is proven to be at fault, and the error that it gets */
    size_t row;
    char sqlstate[6];
    char message[256];
} Narrowing;

/* How long a batch's rows may wait for a lock: see lock_wait_for in scheduler.c. */
typedef enum {
    LOCK_WAIT_FULL,  /* lock_timeout */
    LOCK_WAIT_SHORT, /* long enough for locks that pass by themselves */
    LOCK_WAIT_PROBE, /* only to see whether a lock that was met is still there */
} LockWait;

typedef struct {
    WorkKind kind;
    Name category; /* that it runs in */
    Queue *queue;  /* NULL for calls */
    StoreKind store;
    LaneInfo lane; /* id 0 unless the work is a lane's */
    Predecessor after;
    Name waiting_category; /* of the waiting jobs or the calls, as the database has it */
    Name callback;
    Sender *sender;  /* whose exchange it is */
    int64_t workers; /* that may share the waiting jobs */
    int failures;    /* of this work, in a row */
    bool met_lock;   /* its last batch gave up on one */
    LockWait lock_wait;
    Sizing sizing;
    Narrowing narrowing;
} Assignment;

typedef enum {
    BATCH_COMMITTED,
    BATCH_EMPTY,  /* there was nothing to do after all */
    BATCH_BUSY,   /* another transaction has the lane */
    BATCH_RETRY,  /* `error` may pass at once; try again soon */
    BATCH_BLOCKED /* `error` is in the way, though what came before it may be committed */
} BatchStatus;

typedef struct {
    BatchStatus status;
    Error error;
    int64_t jobs, rows; /* committed */
    bool leaves_work;   /* there may be new waiting jobs or calls */
    bool is_serial;     /* the queue's batches run one at a time for now */
    Sizing sizing;
    Narrowing narrowing;
} Report;

/* A batch stops at the first chance after this, and commits what it has. */
#define BATCH_TIME_BUDGET SECOND
/* More than 64 subtransactions slow the whole server. */
enum { MAX_SAVEPOINTS = 50 };
/* How long past its own timeouts a statement may stay unanswered. */
#define TIMEOUT_MARGIN (10 * SECOND)

/*
 * Checks deferred constraints now, and leaves each as it was declared. Only a rollback can do the second: SET
 * CONSTRAINTS ALL DEFERRED would also defer those that are INITIALLY IMMEDIATE.
 */
#define SQL_CHECK_CONSTRAINTS                                                                                          \
    "savepoint checking; set constraints all immediate; rollback to checking; release checking"
