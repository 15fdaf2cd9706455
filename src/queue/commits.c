/* One counted record of a commit, shared by all who are told of it. */
#include "queue/commits.h"

Commit *commit_new(LaneId lane, uint64_t next_job)
{
    Commit *commit = NEW(Commit);
    *commit = (Commit){lane, next_job, .references = 1};
    return commit;
}

void commit_add_job(Commit *commit, uint32_t number, const Span *returned, size_t rows)
{
    size_t offset = commit->values.size;
    for (size_t i = 0; returned && i < rows; i++) {
        buffer_add_char(&commit->values, i ? ',' : '[');
        buffer_add(&commit->values, returned[i].data ? returned[i] : SPAN("null"));
    }
    if (commit->values.size > offset)
        buffer_add_char(&commit->values, ']');
    VECTOR_PUSH(&commit->jobs, (WrittenJob){number, offset, commit->values.size - offset});
}

static int compare_numbers(const void *first, const void *second)
{
    uint32_t a = ((const WrittenJob *)first)->number, b = ((const WrittenJob *)second)->number;
    return (a > b) - (a < b);
}

bool commit_find_job(const Commit *commit, uint32_t number, Span *returned)
{
    const WrittenJob key = {number};
    const WrittenJob *job =
        commit->jobs.count ? bsearch(&key, commit->jobs.items, commit->jobs.count, sizeof key, compare_numbers) : NULL;
    if (job)
        *returned = (Span){buffer_span(&commit->values).data + job->offset, job->size};
    return job;
}

void commit_unref(Commit *commit)
{
    if (--commit->references)
        return;
    VECTOR_FREE(&commit->jobs);
    buffer_free(&commit->values);
    free(commit);
}

void commit_message_free(CommitMessage *message)
{
    commit_unref(message->commit);
    free(message);
}

void commit_listeners_add(CommitListeners *listeners, CommitListener *listener)
{
    LOCKED(&listeners->lock);
    VECTOR_PUSH(&listeners->list, listener);
}

void commit_listeners_remove(CommitListeners *listeners, const CommitListener *listener)
{
    LOCKED(&listeners->lock);
    for (size_t i = 0; i < listeners->list.count; i++)
        if (listeners->list.items[i] == listener)
            VECTOR_REMOVE(&listeners->list, i);
}

void commit_listeners_tell(CommitListeners *listeners, Commit *commit)
{
    LOCKED(&listeners->lock);
    VECTOR_EACH (listener, &listeners->list) {
        if (!(*listener)->waiters)
            continue;
        CommitMessage *told = NEW(CommitMessage);
        *told = (CommitMessage){{.sender = *listener}, commit};
        commit->references++;
        mailbox_post((*listener)->mailbox, &told->message);
    }
}
