/*
 * Tells the threads whose clients wait what a batch has just committed, so that they can answer without a query.
 * It is only a short cut: PostgreSQL knows it all too. Any thread.
 */
#pragma once

#include "job/job.h"
#include "util/buffer.h"
#include "util/mailbox.h"

/* A job that was simply written, and so has no record. */
typedef struct {
    uint32_t number;
    size_t offset, size; /* in `values`, of its JSON array for `returning`. The size is 0 if it has none */
} WrittenJob;

/* Never changes once it is announced. */
typedef struct {
    LaneId lane;
    uint64_t next_job; /* the lane's position has passed those before it */
    VECTOR(WrittenJob) jobs;
    Buffer values;
    atomic_int references;
} Commit;

Commit *commit_new(LaneId lane, uint64_t next_job);
/* In the order of their numbers. `returned` is NULL, or has the JSON of each row, with no data for a null. */
void commit_add_job(Commit *commit, uint32_t number, const Span *returned, size_t rows);
/* False unless the job was simply written. */
bool commit_find_job(const Commit *commit, uint32_t number, Span *returned);
void commit_unref(Commit *commit);
DEFINE_AUTO(Commit, commit_unref)

/* Its mailbox gets a CommitMessage, with the listener as its sender, for each commit while `waiters` is not 0. */
typedef struct {
    Mailbox *mailbox;
    atomic_int waiters;
} CommitListener;

typedef struct {
    Message message;
    Commit *commit;
} CommitMessage;

void commit_message_free(CommitMessage *message);

typedef struct {
    pthread_mutex_t lock;
    VECTOR(CommitListener *) list; /* under lock */
} CommitListeners;

void commit_listeners_add(CommitListeners *listeners, CommitListener *listener);
/* No message is sent to it afterwards. */
void commit_listeners_remove(CommitListeners *listeners, const CommitListener *listener);
void commit_listeners_tell(CommitListeners *listeners, Commit *commit);
