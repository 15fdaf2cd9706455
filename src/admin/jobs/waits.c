/* Paces the polls for waiting clients. */
#include "waits.h"

#define SLOW_POLL (10 * MILLISECOND)

void waits_add(Waits *waits, PendingCall *call)
{
    if (call->awaited)
        queue_add_waiters(call->awaited, 1);
    VECTOR_PUSH(&waits->calls, call);
    waits_reset_backoff(waits);
}

void waits_reset_backoff(Waits *waits)
{
    waits->pause = 0;
    waits->poll_at = waits->not_before;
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
    if (!first->poll(same.items, same.count, &err))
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
        call->is_stopping = is_stopping;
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

Micros waits_run(Waits *waits, bool is_stopping)
{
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
        call_finish(call);
    }
    waits->calls.count = staying;
    waits->poll_at = MAX(waits->poll_at, waits->not_before);
    return staying ? waits->poll_at : NEVER;
}
