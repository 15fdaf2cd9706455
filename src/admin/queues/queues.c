/* Pausing and resuming a queue, and restarting the workers. */
#include "../barrier.h"
#include "../parameters.h"

/* A function can catch a cancel, and a frozen process has no statement to cancel. After this, its backend is ended. */
#define CANCEL_GRACE (3 * SECOND)

static cJSON *completion(bool completed)
{
    cJSON *reply = cJSON_CreateObject();
    cJSON_AddBoolToObject(reply, "completed", completed);
    return reply;
}

static bool set_paused(Execution *exec, bool paused, Error *err)
{
    SCOPED(DbCall) update = db_queue_call(NULL, "set_paused", exec->task->subject);
    db_arg(&update, "paused", db_bool(paused));
    return exec_call(exec, &update, err);
}

typedef struct {
    Micros timeout;
} Pause;

static bool interrupt_batches(Execution *exec, const Barrier *barrier, bool terminate, Error *err)
{
    SCOPED(DbCall) interrupt = db_queue_call(NULL, "interrupt_batches", exec->task->subject);
    db_arg(&interrupt, "terminate", db_bool(terminate));
    for (size_t i = 0; i < barrier->count; i++)
        db_append(&interrupt, "transactions", db_text(barrier->transactions[i]));
    return exec_call(exec, &interrupt, err);
}

/* Requests that are under way to a URL are waited for, but never interrupted. */
static bool await_requests(Execution *exec, Micros until, bool *has_any, Error *err)
{
    do {
        SCOPED(DbCall) leased = db_queue_call(NULL, "has_leased_requests", exec->task->subject);
        if (!exec_call(exec, &leased, err))
            return false;
        *has_any = db_get_bool(db_row(&leased), "has_any");
    } while (*has_any && clock_monotonic() < until && exec_pause(exec));
    return true;
}

static bool run_pause(Execution *exec, Error *err)
{
    Micros timeout = ((Pause *)exec->state)->timeout, until = exec->began + timeout;
    exec->deadline += timeout;
    Barrier barrier = {exec->task->subject};
    if (!exec_check_queue(exec, err) || !set_paused(exec, true, err) || !barrier_update(&barrier, exec, err))
        return false;
    bool has_interrupted = false, has_requests = false;
    while (barrier.count) {
        Micros overdue = clock_monotonic() - until;
        has_interrupted = overdue >= 0;
        if (has_interrupted && !interrupt_batches(exec, &barrier, overdue > CANCEL_GRACE, err))
            return false;
        if (!exec_pause(exec))
            return exec_answer(exec, 200, completion(false));
        if (!barrier_update(&barrier, exec, err))
            return false;
    }
    return await_requests(exec, until, &has_requests, err) &&
           exec_answer(exec, 200, completion(!has_requests && !has_interrupted));
}

static const Setting PAUSE_PARAMETERS[] = {{PARAMETER(Pause, timeout, SETTING_SECONDS), "10", .max = MAX_REQUEST_WAIT},
                                           {0}};
const Operation PAUSE_QUEUE = {PAUSE_PARAMETERS, sizeof(Pause), .run = run_pause, .affects_workers = true};

typedef struct {
    RecoverChoice recover;
} Resume;

static bool recover(Execution *exec, Queue *queue, RecoverChoice choice, Error *err)
{
    do {
        loan_take_shared(&exec->loan);
        if (maintenance_recover(exec->context->maintenance, queue, choice, err))
            return true;
    } while (exec_pause_for_lock(exec, err));
    return false;
}

static bool run_resume(Execution *exec, Error *err)
{
    Queue *local = queues_find(exec->context->process->queues, span_of(exec->task->subject));
    RecoverChoice choice = ((Resume *)exec->state)->recover;
    SCOPED(DbCall) give_up = db_queue_call(NULL, "give_up_stranded_lanes", exec->task->subject);
    if (!exec_check_queue(exec, err) || (local && !recover(exec, local, choice, err)) ||
        (choice == RECOVER_FORGET && !exec_call(exec, &give_up, err)) || !set_paused(exec, false, err))
        return false;
    Error ignored; /* the next round lifts the block too */
    maintenance_sync_positions(exec->context->maintenance, &ignored);
    cJSON *reply = cJSON_CreateObject();
    json_add_text(reply, "queue", exec->task->subject);
    cJSON_AddFalseToObject(reply, "paused");
    return exec_answer(exec, 200, reply);
}

static const char *const RECOVER_CHOICES[] = {"", "replay", "skip", "forget", NULL};
static const Setting RESUME_PARAMETERS[] = {{PARAMETER(Resume, recover, SETTING_CHOICE), .choices = RECOVER_CHOICES},
                                            {0}};
const Operation RESUME_QUEUE = {RESUME_PARAMETERS, sizeof(Resume), .run = run_resume, .affects_workers = true};

static bool run_restart(Execution *exec, Error *err)
{
    SCOPED(DbCall) restart = db_call(NULL, "restart_workers");
    if (!exec_call(exec, &restart, err))
        return false;
    cJSON *reply = cJSON_CreateObject();
    json_add_integer(reply, "restarts", db_get_int(db_row(&restart), "restarts"));
    return exec_answer(exec, 202, reply);
}

const Operation RESTART_WORKERS = {.run = run_restart, .affects_workers = true};
