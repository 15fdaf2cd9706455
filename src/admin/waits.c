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
    PendingCalls calls;
    Micros poll_at, pause; /* steady. The pause grows from idle_step to idle_max */
    Micros not_before;
};

static void reset_backoff(Waits *waits)
{
    waits->pause = 0;
    waits->poll_at = waits->not_before;
}

static void admit(Waits *waits, Task *task)
{
    PendingCall *call = call_new(waits->context, task);
    if (call && !task->operation->poll) {
        runner_add(waits->runner, call);
    } else if (call) {
        call->loan.kind = LOAN_URGENT;
        if (call->awaited)
            queue_add_waiters(call->awaited, 1);
        VECTOR_PUSH(&waits->calls, call);
        reset_backoff(waits);
    }
}

/* Polls the calls that have the same function as the first, and leaves the others in the list. */
static void poll_first_kind(PendingCalls *left)
{
    const Operation *first = left->items[0]->task->operation;
    PendingCalls same = {0};
    size_t others = 0;
    VECTOR_EACH (call, left)
        if ((*call)->task->operation->poll == first->poll)
            VECTOR_PUSH(&same, *call);
        else
            left->items[others++] = *call;
    left->count = others;

    Error err;
    bool polled = first->poll(same.items, same.count, &err);
    loan_end(&same.items[0]->loan);
    if (!polled)
        VECTOR_EACH (call, &same)
            if (!(*call)->is_answered && ((*call)->is_last_chance || clock_steady() >= (*call)->deadline))
                call_fail(*call, &err);
    VECTOR_FREE(&same);
}

static void poll_all(const PendingCalls *calls, bool is_stopping, Micros now)
{
    static const Error CLIENT_GONE = {ERROR_STOPPING, "", "the client has gone"};
    PendingCalls left = {0};
    VECTOR_EACH (each, calls) {
        PendingCall *call = *each;

        call->is_last_chance = is_stopping || now >= call->deadline;
        if (call->task->abandoned)
            call_fail(call, &CLIENT_GONE);
        else
            VECTOR_PUSH(&left, call);
    }
    while (left.count)
        poll_first_kind(&left);
    VECTOR_FREE(&left);
}

/* Answers those that can be, and returns the steady time of the next poll. */
static Micros poll_if_due(Waits *waits)
{
    bool is_stopping = waits->context->stopping;
    Micros start = clock_steady();
    if (!waits->calls.count || (start < waits->poll_at && !is_stopping))
        return waits->calls.count ? waits->poll_at : NEVER;
    poll_all(&waits->calls, is_stopping, start);

    const ServerConfig *server = &(*VECTOR_LAST(&waits->calls))->config->server;
    Micros end = clock_steady();
    waits->pause = MAX(MIN(waits->pause + server->idle_step, server->idle_max), MILLISECOND);
    waits->poll_at = end + waits->pause;
    /* Where thousands wait, a poll takes long, and then gets no more than half of the time. */
    waits->not_before = end - start > SLOW_POLL ? end + MIN(end - start, server->idle_max) : 0;

    size_t staying = 0;
    VECTOR_EACH (each, &waits->calls) {
        PendingCall *call = *each;
        if (!call->is_answered) {
            waits->poll_at = call->deadline > start ? MIN(waits->poll_at, call->deadline) : waits->poll_at;
            waits->calls.items[staying++] = call;
            continue;
        }
        if (call->awaited)
            queue_add_waiters(call->awaited, -1);
        if (call->needs_run && call->task->status)
            runner_add(waits->runner, call);
        else
            call_finish(call);
    }
    waits->calls.count = staying;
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
        struct pollfd wakeups[] = {{mail->fd, POLLIN}, {waits->calls.count ? jobs_moved->fd : -1, POLLIN}};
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
    VECTOR_FREE(&waits->calls);
    free(waits);
}

void waits_submit(Waits *waits, Task *task)
{
    mailbox_post(&waits->mailbox, &task->message);
}
