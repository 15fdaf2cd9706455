/*
 * Runs tasks in the order of their submission.
 *
 * Idle threads wait in one epoll set, with the Wakeup edge-triggered. So a signal wakes exactly one of them, and the
 * submitter can put it off until it has no more work at hand, which a condition variable would not allow.
 */
#include "io_pool.h"

#include "util/file.h"
#include "util/log.h"
#include "util/system.h"

#include <assert.h>
#include <sys/epoll.h>

struct IoPool {
    const char *name;
    size_t max_threads;
    Wakeup wakeup;
    Fd epoll;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t run_ended;
    TAILQ_HEAD(, IoTask) ready;
    TAILQ_HEAD(DelayedTasks, IoTask) delayed; /* by `due` */
    VECTOR(pthread_t) threads;
    size_t busy_threads;
    bool stopping;
};

static void *run_thread(void *argument);

IoPool *io_pool_new(const char *name, int max_threads)
{
    IoPool *pool = NEW(IoPool);
    *pool =
        (IoPool){name, (size_t)max_threads, .lock = PTHREAD_MUTEX_INITIALIZER, .run_ended = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&pool->ready);
    TAILQ_INIT(&pool->delayed);
    wakeup_open(&pool->wakeup);
    pool->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(pool->epoll, EPOLL_CTL_ADD, pool->wakeup.fd, &(struct epoll_event){EPOLLIN | EPOLLET}) != 0) {
        log_error("out of file descriptors");
        abort();
    }
    return pool;
}

void io_pool_free(IoPool *pool)
{
    pthread_mutex_lock(&pool->lock);
    assert(TAILQ_EMPTY(&pool->ready) && TAILQ_EMPTY(&pool->delayed));
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    wakeup_signal(&pool->wakeup);
    VECTOR_EACH (thread, &pool->threads)
        pthread_join(*thread, NULL);
    VECTOR_FREE(&pool->threads);
    file_close(&pool->epoll);
    wakeup_close(&pool->wakeup);
    free(pool);
}

/* Needs the lock. */
static void make_ready(IoPool *pool, IoTask *task)
{
    if (task->ready || task->cancelled)
        return;
    task->ready = true;
    TAILQ_INSERT_TAIL(&pool->ready, task, ready_link);
}

/* Needs the lock. Returns whether a thread should be woken, and starts one if none is idle. */
static bool prepare_next_thread(IoPool *pool)
{
    if (pool->busy_threads == pool->max_threads || TAILQ_EMPTY(&pool->ready))
        return false;
    if (pool->busy_threads == pool->threads.count)
        VECTOR_PUSH(&pool->threads, system_thread(pool->name, run_thread, pool));
    return true;
}

Wakeup *io_pool_submit(IoPool *pool, IoTask *task)
{
    LOCKED(&pool->lock);
    make_ready(pool, task);
    return prepare_next_thread(pool) ? &pool->wakeup : NULL;
}

void io_pool_submit_at(IoPool *pool, IoTask *task, Micros due)
{
    LOCKED(&pool->lock);
    if (task->delayed || task->cancelled)
        return;
    task->delayed = true;
    task->due = due;
    IoTask *earlier = TAILQ_LAST(&pool->delayed, DelayedTasks);
    while (earlier && earlier->due > due)
        earlier = TAILQ_PREV(earlier, DelayedTasks, delayed_link);
    if (earlier)
        TAILQ_INSERT_AFTER(&pool->delayed, earlier, task, delayed_link);
    else
        TAILQ_INSERT_HEAD(&pool->delayed, task, delayed_link);
}

void io_pool_cancel(IoPool *pool, IoTask *task)
{
    LOCKED(&pool->lock);
    task->cancelled = true;
    if (task->ready)
        TAILQ_REMOVE(&pool->ready, task, ready_link);
    if (task->delayed)
        TAILQ_REMOVE(&pool->delayed, task, delayed_link);
    task->ready = task->delayed = false;
    while (task->runs)
        pthread_cond_wait(&pool->run_ended, &pool->lock);
}

/* Needs the lock. Returns when the next delayed task is due. */
static Micros release_due_tasks(IoPool *pool)
{
    for (IoTask *task; (task = TAILQ_FIRST(&pool->delayed));) {
        if (task->due > clock_monotonic())
            return task->due;
        TAILQ_REMOVE(&pool->delayed, task, delayed_link);
        task->delayed = false;
        make_ready(pool, task);
    }
    return NEVER;
}

/* Needs the lock, and releases it while the task runs. */
static void run_task(IoPool *pool, IoTask *task)
{
    TAILQ_REMOVE(&pool->ready, task, ready_link);
    task->ready = false;
    task->runs++;
    pool->busy_threads++;
    bool more = prepare_next_thread(pool);
    pthread_mutex_unlock(&pool->lock);
    if (more)
        wakeup_signal(&pool->wakeup);
    task->run(task->context);
    pthread_mutex_lock(&pool->lock);
    pool->busy_threads--;
    if (!--task->runs && task->cancelled)
        pthread_cond_broadcast(&pool->run_ended);
}

/* Needs the lock, and releases it while it waits. */
static void await_signal(IoPool *pool, Micros deadline)
{
    pthread_mutex_unlock(&pool->lock);
    if (epoll_wait(pool->epoll, &(struct epoll_event){0}, 1, deadline == NEVER ? -1 : clock_poll_timeout(deadline)) > 0)
        wakeup_clear(&pool->wakeup);
    pthread_mutex_lock(&pool->lock);
}

static void *run_thread(void *argument)
{
    IoPool *pool = argument;
    LOCKED(&pool->lock);
    while (!pool->stopping) {
        Micros next_due = release_due_tasks(pool);
        if (!TAILQ_EMPTY(&pool->ready))
            run_task(pool, TAILQ_FIRST(&pool->ready));
        else
            await_signal(pool, next_due);
    }
    wakeup_signal(&pool->wakeup); /* for the next thread */
    return NULL;
}
