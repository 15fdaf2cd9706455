/* The inside of a pool. pool.c answers the other modules, dispatch.c hands out work, and worker_thread.c runs it. */
#pragma once

#include "../requests/sender.h"
#include "../schedule/work.h"
#include "../worker.h"
#include "worker/pool.h"

typedef enum { THREAD_IDLE, THREAD_BUSY, THREAD_LENT, THREAD_LEAVING, THREAD_LEFT } ThreadState;

/* A worker's thread. All but `worker` and `wakeup` is under the pool's lock. */
typedef struct {
    Pool *pool;
    Worker worker;
    Wakeup wakeup;
    pthread_t handle;
    ThreadState state;
    Assignment assignment;
    uint64_t generation;
    Micros since; /* wall */
    int64_t batches, jobs;
} WorkerThread;

struct Pool {
    Process *process;
    Senders *senders;
    Backends *backends;
    size_t connections; /* db_connections, less the shared one */
    pthread_t scheduler_thread;
    Wakeup batch_ended, was_lent;
    atomic_bool stopping;
    _Atomic uint64_t finished; /* how many assignments have ended */
    _Atomic uint64_t polled;   /* `finished` + 1, as of the last search for due work */

    pthread_mutex_t lock;    /* guards the rest */
    size_t slots;            /* the most workers that may exist */
    uint64_t config_version; /* that gave `slots` */
    WorkFinder *work;
    VECTOR(WorkerThread *) threads;
    uint64_t generation, workers_made;
    int64_t jobs_in_generation;
    Micros generation_began;
    Output flushed;
    bool has_borrower; /* pool_borrow is waiting for a worker */
    WorkerThread *lent;
    bool lent_last; /* the last free worker was lent, so the next goes to a batch */
};

static inline void wake_scheduler(Pool *pool)
{
    wakeup_signal(&pool->process->work);
}

/* worker_thread.c: starts an idle thread. Under lock. */
WorkerThread *pool_add_thread(Pool *pool);
/* Waits for the thread to end. */
void worker_thread_free(WorkerThread *thread);
/* A callback for db_read_due_work, whose context is the pool. It takes the lock. */
void pool_note_due(void *context, const DueWork *work);

/* dispatch.c: the scheduler thread, whose argument is the pool. It ends once `stopping` is set. */
void *pool_run_scheduler(void *argument);
/* Has each worker finish its batch and leave, so that new ones take their places. Under lock. */
void pool_begin_generation(Pool *pool, const char *why);
