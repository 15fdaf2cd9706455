/* Paces the polls for waiting clients. */
#include "waits.h"

#include "util/system.h"

#include <poll.h>

#define SLOW_POLL (10 * MILLISECOND)

struct Waits {
    const AdminContext *context;
    Runner *runner;
    Mailbox mailbox;
    pthread_t thread;
    atomic_bool stopping;

    /* The thread's own: */
    Executions execs;
    Micros poll_at, pause; /* monotonic. The pause grows from idle_step to idle_max */
    Micros not_before;
};

static void reset_backoff(Waits *waits)
{
    waits->pause = 0;
    waits->poll_at = waits->not_before;
}

static void admit(Waits *waits, Task *task)
{
    Execution *exec = exec_new(waits->context, task);
    if (exec && !task->operation->poll) {
        runner_add(waits->runner, exec);
    } else if (exec) {
        exec->loan.kind = LOAN_URGENT;
        if (exec->awaited)
            queue_add_waiters(exec->awaited, 1);
        VECTOR_PUSH(&waits->execs, exec);
        reset_backoff(waits);
    }
}

/* Polls the tasks that have the same function as the first, and leaves the others in the list. */
static void poll_first_kind(Executions *left)
{
    const Operation *first = left->items[0]->task->operation;
    Executions same = {0};
    size_t others = 0;
    VECTOR_EACH (exec, left)
        if ((*exec)->task->operation->poll == first->poll)
            VECTOR_PUSH(&same, *exec);
        else
            left->items[others++] = *exec;
    left->count = others;

    Error err;
    bool polled = first->poll(same.items, same.count, &err);
    loan_end(&same.items[0]->loan);
    if (!polled)
        VECTOR_EACH (exec, &same)
            if (!(*exec)->is_answered && ((*exec)->is_last_chance || clock_monotonic() >= (*exec)->deadline))
                exec_fail(*exec, &err);
    VECTOR_FREE(&same);
}

static void poll_all(const Executions *execs, bool is_stopping, Micros now)
{
    static const Error CLIENT_GONE = {ERROR_STOPPING, "", "the client has gone"};
    Executions left = {0};
    VECTOR_EACH (each, execs) {
        Execution *exec = *each;

        exec->is_last_chance = is_stopping || now >= exec->deadline;
        if (exec->task->abandoned)
            exec_fail(exec, &CLIENT_GONE);
        else
            VECTOR_PUSH(&left, exec);
    }
    while (left.count)
        poll_first_kind(&left);
    VECTOR_FREE(&left);
}

/* Answers those that can be, and returns the monotonic time of the next poll. */
static Micros poll_if_due(Waits *waits)
{
    bool is_stopping = waits->context->stopping;
    Micros start = clock_monotonic();
    if (!waits->execs.count || (start < waits->poll_at && !is_stopping))
        return waits->execs.count ? waits->poll_at : NEVER;
    poll_all(&waits->execs, is_stopping, start);

    const ServerConfig *server = &(*VECTOR_LAST(&waits->execs))->config->server;
    Micros end = clock_monotonic();
    waits->pause = MAX(MIN(waits->pause + server->idle_step, server->idle_max), MILLISECOND);
    waits->poll_at = end + waits->pause;
    /* Where thousands wait, a poll takes long, and then gets no more than half of the time. */
    waits->not_before = end - start > SLOW_POLL ? end + MIN(end - start, server->idle_max) : 0;

    size_t staying = 0;
    VECTOR_EACH (each, &waits->execs) {
        Execution *exec = *each;
        if (!exec->is_answered) {
            waits->poll_at = exec->deadline > start ? MIN(waits->poll_at, exec->deadline) : waits->poll_at;
            waits->execs.items[staying++] = exec;
            continue;
        }
        if (exec->awaited)
            queue_add_waiters(exec->awaited, -1);
        if (exec->needs_run && exec->task->status)
            runner_add(waits->runner, exec);
        else
            exec_finish(exec);
    }
    waits->execs.count = staying;
    waits->poll_at = MAX(waits->poll_at, waits->not_before);
    return staying ? waits->poll_at : NEVER;
}

static void *run(void *argument)
{
    Waits *waits = argument;
    Wakeup *mail = &waits->mailbox.wakeup, *jobs_moved = &waits->context->process->awaited_batch;
    while (!waits->stopping) {
        MessageList messages = mailbox_collect(&waits->mailbox);
        for (Message *message; (message = message_list_take(&messages));)
            admit(waits, (Task *)message);
        Micros poll_at = poll_if_due(waits);
        struct pollfd wakeups[] = {{mail->fd, POLLIN}, {waits->execs.count ? jobs_moved->fd : -1, POLLIN}};
        poll(wakeups, COUNT_OF(wakeups), clock_poll_timeout(poll_at));
        if (wakeups[0].revents)
            wakeup_clear(mail);
        if (wakeups[1].revents) {
            wakeup_clear(jobs_moved);
            reset_backoff(waits);
        }
    }
    return NULL;
}

Waits *waits_start(const AdminContext *context, Runner *runner)
{
    Waits *waits = NEW(Waits);
    *waits = (Waits){context, runner};
    mailbox_open(&waits->mailbox);
    waits->thread = system_thread("waits", run, waits);
    return waits;
}

void waits_stop(Waits *waits)
{
    waits->stopping = true;
    wakeup_signal(&waits->mailbox.wakeup);
    pthread_join(waits->thread, NULL);
    mailbox_close(&waits->mailbox);
    VECTOR_FREE(&waits->execs);
    free(waits);
}

void waits_submit(Waits *waits, Task *task)
{
    mailbox_post(&waits->mailbox, &task->message);
}
