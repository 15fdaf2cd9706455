/* A bounded pool of threads for work that blocks, such as a sync. Threads start as they are needed. Any thread. */
#pragma once

#include "util/wakeup.h"

#include <sys/queue.h>

typedef struct IoPool IoPool;

/* Work that is submitted again and again. If it is submitted while it runs, it may run on several threads at once. */
typedef struct IoTask {
    void (*run)(void *context);
    void *context;

    /* The pool's, under its lock. Zero at first. */
    bool ready, delayed, cancelled;
    int runs; /* in progress */
    Micros due;
    TAILQ_ENTRY(IoTask) ready_link, delayed_link;
} IoTask;

/* `name` is that of the threads, and must outlive the pool. */
IoPool *io_pool_new(const char *name, int max_threads);
/* After every task is cancelled. */
void io_pool_free(IoPool *pool);

/*
 * Queues the task unless it is queued already, and returns the Wakeup to signal, or NULL. A task that submits just
 * before it returns need not signal. The pool's lock is taken last, so the caller may hold others.
 */
Wakeup *io_pool_submit(IoPool *pool, IoTask *task);
/* Submits it at a monotonic time, unless a delay is pending. Only for a running task, just before it returns. */
void io_pool_submit_at(IoPool *pool, IoTask *task, Micros due);
/* Waits for its runs to end. It never runs again. */
void io_pool_cancel(IoPool *pool, IoTask *task);
