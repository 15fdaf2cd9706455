/* A queue of executions, and up to MAX_THREADS that take from it. */
#include "runner.h"

#include "util/system.h"

enum { MAX_THREADS = 64 };

struct Runner {
    pthread_mutex_t lock; /* guards the rest */
    Executions execs;     /* oldest first */
    size_t running;
    VECTOR(pthread_t) ended; /* and not joined yet */
    pthread_cond_t thread_ended;
};

Runner *runner_new(void)
{
    Runner *runner = NEW(Runner);
    *runner = (Runner){PTHREAD_MUTEX_INITIALIZER, .thread_ended = PTHREAD_COND_INITIALIZER};
    return runner;
}

static void tell_workers(const AdminContext *context)
{
    SCOPED(Loan) loan = {context->lender};
    loan_take_shared(&loan);
    maintenance_poll(context->maintenance);
    wakeup_signal(&context->process->progress);
}

static void execute(Execution *exec)
{
    const Operation *operation = exec->task->operation;
    exec->deadline = MAX(exec->deadline, clock_monotonic()) + STALL_TIMEOUT;
    Error err;
    if (!operation->run(exec, &err))
        exec_fail(exec, &err);
    loan_end(&exec->loan);
    if (operation->affects_workers && exec->task->status)
        tell_workers(exec->context);
    exec_finish(exec);
}

/* After NULL, the thread counts as ended. */
static Execution *take_next(Runner *runner)
{
    LOCKED(&runner->lock);
    if (!runner->execs.count) {
        runner->running--;
        VECTOR_PUSH(&runner->ended, pthread_self());
        pthread_cond_signal(&runner->thread_ended);
        return NULL;
    }
    Execution *exec = runner->execs.items[0];
    VECTOR_REMOVE(&runner->execs, 0);
    return exec;
}

static void *run(void *runner)
{
    for (Execution *exec; (exec = take_next(runner));)
        execute(exec);
    return NULL;
}

static void join_ended(Runner *runner)
{
    while (runner->ended.count)
        pthread_join(runner->ended.items[--runner->ended.count], NULL);
}

void runner_add(Runner *runner, Execution *exec)
{
    LOCKED(&runner->lock);
    join_ended(runner);
    VECTOR_PUSH(&runner->execs, exec);
    if (runner->running < MAX_THREADS) {
        runner->running++;
        system_thread("operation", run, runner);
    }
}

void runner_free(Runner *runner)
{
    pthread_mutex_lock(&runner->lock);
    while (runner->running)
        pthread_cond_wait(&runner->thread_ended, &runner->lock);
    pthread_mutex_unlock(&runner->lock);
    join_ended(runner);
    VECTOR_FREE(&runner->execs);
    VECTOR_FREE(&runner->ended);
    free(runner);
}
