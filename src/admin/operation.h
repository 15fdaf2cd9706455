/*
 * How an operation is written. Its function decides where it runs:
 *
 *     run      straight-line code, on a thread of runner.c. It works in steps that are bounded by rows and bytes, and
 *              has a connection only during a step (maintenance/lender.h).
 *     poll     waits.c calls it with all the tasks that wait for the same kind of thing, to share a statement.
 *     report   status_thread.c calls it with the cached stats, after a moment's wait for fresh ones.
 */
#pragma once

#include "admin/task.h"
#include "maintenance/maintenance.h"
#include "status/report.h"
#include "util/json.h"

/* What all operations work with. */
typedef struct {
    Process *process;
    Lender *lender;
    Maintenance *maintenance;

    atomic_bool stopping; /* tasks are answered with how things stand */
} AdminContext;

/* A task that is being worked on, by one thread at a time. */
typedef struct {
    Task *task;
    const AdminContext *context;
    Config *config;
    void *state; /* the operation's own: zeroed, then filled from the query */
    Arena arena;
    Loan loan;
    Micros began, deadline; /* monotonic. The operation adds the time that its client wants to wait */
    Micros pause;
    bool is_answered;

    /* For a poll: */
    Queue *awaited;      /* set by `prepare`: while the task waits, this queue's batches start without delay */
    bool is_last_chance; /* the deadline has passed, or weir is stopping: answer now */
    bool needs_run;      /* set with the answer: `run` completes it */
} Execution;

typedef VECTOR(Execution *) Executions;

struct Operation {
    const Setting *parameters; /* of the query; they fill the state. NULL: it takes none */
    size_t state_size;
    /* Optional: checks the rest of the request, without asking PostgreSQL. */
    bool (*prepare)(Execution *exec, Error *err);

    /* Answers or fails. It goes on after its client has gone, so that no change is left half made. */
    bool (*run)(Execution *exec, Error *err);
    bool is_long;         /* its steps run on a worker's connection */
    bool affects_workers; /* they are told of the change before the caller is */

    /* All statements go through the first one. Answers those that it can. After a failure, those whose last chance
     * this was fail with the error. */
    bool (*poll)(Execution *const *execs, size_t count, Error *err);

    /* Fills in the task's status and reply. */
    bool (*report)(const StatusInput *input, Task *task, Error *err);
};

#define MAX_REQUEST_WAIT HOUR
/* How long another process may take to report a job that it has accepted. */
#define REPORT_LAG (1500 * MILLISECOND)
/* How long `run` may go without progress, on top of its client's timeout. */
#define STALL_TIMEOUT (15 * SECOND)
#define UUID_BEFORE_ALL "00000000-0000-0000-0000-000000000000"
/* The most that one step takes on, unless a single job is larger. */
enum { STEP_ROWS = 2000, STEP_BYTES = 4 << 20 };

/* Reads the query, and runs `prepare`. Sends the task back, and gives NULL, if the request is wrong. */
Execution *exec_new(const AdminContext *context, Task *task);
/* Sends the task back, and frees the execution. */
void exec_finish(Execution *exec);

/* Takes over the reply. False only if that is NULL. One for which there is no memory now becomes a refusal. */
bool exec_answer(Execution *exec, int status, cJSON *reply);
void exec_fail(Execution *exec, const Error *err);
/* Sets memory aside for a reply that is still to be built. Fails with ERROR_FULL. */
bool exec_reserve(Execution *exec, size_t bytes, Error *err);

/* The step's connection, for durable transactions. NULL while PostgreSQL is out of reach. */
Pg *exec_pg(Execution *exec, Error *err);
/* Runs them in one transaction. If that meets a lock, `run` lets the connection go for a moment, and tries again. */
bool exec_call_all(Execution *exec, DbCall *const *calls, size_t count, Error *err);
bool exec_call(Execution *exec, DbCall *db, Error *err);

/* These end a step. The first follows progress, and is false if weir is stopping. */
bool exec_next_step(Execution *exec);
/* Sleeps a little longer each time. Also false once the deadline has passed. */
bool exec_pause(Execution *exec);
/* Likewise, but false at once unless the error is from a lock. */
bool exec_pause_for_lock(Execution *exec, const Error *err);

/* Adds the argument `token_queues`: the queues that the caller may see, where "*" stands for all. */
void exec_add_token_queues(const Execution *exec, DbCall *db);

/* Fails with ERROR_NOT_FOUND unless this process or the database knows the queue that is the task's subject. */
bool exec_check_queue(Execution *exec, Error *err);
bool exec_check_queue_named(Execution *exec, const char *queue, Error *err);
