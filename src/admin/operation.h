/*
 * How an operation is written. It has one of three functions, which decides where it runs:
 *
 *     step     steps.c calls it until it has answered. Each call is short, so that no task holds up another.
 *     poll     waits.c calls it with all the tasks that wait for the same kind of thing, to share a statement.
 *     report   status_thread.c calls it with the cached figures, after a moment's wait for fresh ones.
 */
#pragma once

#include "admin/task.h"
#include "maintenance/maintenance.h"
#include "status/report.h"
#include "util/json.h"

/* What the admin thread's operations work with. */
typedef struct {
    Process *process;
    SharedPg *connection;
    Maintenance *maintenance;
} AdminContext;

/* A task that the admin thread is working on. */
typedef struct {
    Task *task;
    const AdminContext *context;
    Config *config;
    void *state; /* the operation's own: zeroed, then filled from the query */
    Arena arena;
    Micros began, deadline; /* steady. `prepare` may move the deadline */
    bool is_last_chance;    /* the deadline has passed, or weir is stopping: answer now */
    bool is_stopping;
    bool is_answered;
    Queue *awaited; /* set by `prepare`: while the task waits, this queue's batches start without delay */
    Micros next_at, pause;
} PendingCall;

typedef enum {
    STEP_FAILED, /* with the error. After a lock wait the step is simply run again */
    STEP_ANSWERED,
    STEP_PROGRESSED, /* run it again at once */
    STEP_WAITING,    /* run it again after a short pause */
} StepResult;

struct Operation {
    const Setting *parameters; /* of the query; they fill the state. NULL: it takes none */
    size_t state_size;
    /* Optional: checks the rest of the request, without asking PostgreSQL. */
    bool (*prepare)(PendingCall *call, Error *err);

    StepResult (*step)(PendingCall *call, Error *err);
    bool affects_workers; /* they are told of the change before the caller is */

    /* Answers those that it can. After a failure, those whose last chance this was fail with the error. */
    bool (*poll)(PendingCall *const *calls, size_t count, Error *err);

    /* Fills in the task's status and reply. */
    bool (*report)(const StatusInput *input, Task *task, Error *err);

    /* Optional: frees what the state holds outside the call's arena. */
    void (*free_state)(void *state);
};

#define MAX_REQUEST_WAIT HOUR
/* How long another process may take to report a job that it has accepted. */
#define REPORT_LAG (1500 * MILLISECOND)
#define UUID_BEFORE_ALL "00000000-0000-0000-0000-000000000000"

/* Reads the query, and runs `prepare`. Sends the task back, and gives NULL, if the request is wrong. */
PendingCall *call_new(const AdminContext *context, Task *task);
/* Sends the task back, and frees the call. */
void call_finish(PendingCall *call);

/* Takes over the reply. */
StepResult call_answer(PendingCall *call, int status, cJSON *reply);
void call_fail(PendingCall *call, const Error *err);

/* The shared connection, for durable transactions. NULL while PostgreSQL is out of reach. */
Pg *call_pg(PendingCall *call, Error *err);
/* Runs it on that connection, in a transaction of its own. */
bool call_run(PendingCall *call, DbCall *db, Error *err);
/* Likewise, for a call that may have to move all the rows of a large atomic job. */
bool call_run_long(PendingCall *call, DbCall *db, Error *err);

/* Adds the argument `token_queues`: the queues that the caller may see, where "*" stands for all. */
void call_add_token_queues(const PendingCall *call, DbCall *db);

/* Fails with ERROR_NOT_FOUND unless this process or the database knows the queue that is the task's subject. */
bool call_check_queue(PendingCall *call, Error *err);
bool call_check_queue_named(PendingCall *call, const char *queue, Error *err);
