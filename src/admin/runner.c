/* A queue of calls, and up to MAX_THREADS that take from it. */
#include "runner.h"

#include "util/system.h"

enum { MAX_THREADS = 64 };

struct Runner {
    pthread_mutex_t lock; /* guards the rest */
    PendingCalls calls;   /* oldest first */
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

static void run_call(PendingCall *call)
{
    const Operation *operation = call->task->operation;
    call->deadline = MAX(call->deadline, clock_steady()) + STALL_TIMEOUT;
    Error err;
    if (!operation->run(call, &err))
        call_fail(call, &err);
    loan_end(&call->loan);
    if (operation->affects_workers && call->task->status)
        tell_workers(call->context);
    call_finish(call);
}

/* After NULL, the thread counts as ended. */
static PendingCall *take_call(Runner *runner)
{
    LOCKED(&runner->lock);
    if (!runner->calls.count) {
        runner->running--;
        VECTOR_PUSH(&runner->ended, pthread_self());
        pthread_cond_signal(&runner->thread_ended);
        return NULL;
    }
    PendingCall *call = runner->calls.items[0];
    VECTOR_REMOVE(&runner->calls, 0);
    return call;
}

static void *run(void *runner)
{
    for (PendingCall *call; (call = take_call(runner));)
        run_call(call);
    return NULL;
}

static void join_ended(Runner *runner)
{
    while (runner->ended.count)
        pthread_join(runner->ended.items[--runner->ended.count], NULL);
}

void runner_add(Runner *runner, PendingCall *call)
{
    LOCKED(&runner->lock);
    join_ended(runner);
    VECTOR_PUSH(&runner->calls, call);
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
    VECTOR_FREE(&runner->calls);
    VECTOR_FREE(&runner->ended);
    free(runner);
}
