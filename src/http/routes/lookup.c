/* Tasks that own all that they point to, so that they can outlive their requests. */
#include "lookup.h"

#define LOOKUP_TIMEOUT SECOND

struct Lookup {
    Task task;
    LIST_ENTRY(Lookup) link;
    Request *request; /* NULL once it has gone on */
    Config *token_config;
    Uuid subject;
    Micros deadline;
};

void lookup_start(Request *request, const Operation *operation, const char *subject, Micros wait, Step *next)
{
    Loop *loop = request->loop;
    Lookup *lookup = NEW(Lookup);
    *lookup = (Lookup){.request = request, .deadline = loop->now + wait + LOOKUP_TIMEOUT};
    memcpy(lookup->subject.text, subject, UUID_LENGTH);
    lookup->token_config = request->config ? config_ref(request->config) : NULL;
    lookup->task = *request_task(request, operation, lookup->subject.text);
    lookup->task.queue = operation == &AWAIT_POST ? request->queue : NULL;
    lookup->task.wait = wait;
    lookup->task.rows = request->job.rows;
    LIST_INSERT_HEAD(&loop->lookups, lookup, link);
    loop->requests++;

    request_await(request, &lookup->task.message, next);
    request->suspend_at = 0;
    lookup->task.message.sender = loop;
    admin_submit(loop->shared->admin, &lookup->task);
}

void lookup_finish(Loop *loop, Message *message)
{
    Lookup *lookup = (Lookup *)message;
    if (lookup->request) {
        LIST_REMOVE(lookup, link);
        lookup->request->task = lookup->task;
        request_continue(lookup->request);
    } else {
        buffer_free(&lookup->task.reply);
    }
    if (lookup->token_config)
        config_unref(lookup->token_config);
    free(lookup);
    loop->requests--;
}

void lookups_sweep(Loop *loop)
{
    for (Lookup *lookup = LIST_FIRST(&loop->lookups), *next; lookup; lookup = next) {
        next = LIST_NEXT(lookup, link);
        if (loop->now < lookup->deadline && lookup->request->client)
            continue;
        LIST_REMOVE(lookup, link);
        lookup->task.abandoned = true;
        error_set(&lookup->request->task.error, ERROR_DATABASE, "PostgreSQL has not answered in time");
        request_continue(TAKE(lookup->request));
        wakeup_signal(&loop->mailbox.wakeup); /* a resume wakes nobody */
    }
}
