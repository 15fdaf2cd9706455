/* Starts and stops the pool, and answers what maintenance and operators ask of it. */
#include "state.h"
#include "util/system.h"

#include <inttypes.h>
#include <stdio.h>

Pool *pool_start(Process *process)
{
    Pool *pool = NEW(Pool);
    *pool = (Pool){process, senders_new(process), .generation_began = clock_monotonic()};
    AUTO(Config) config = process_config(process);
    pool->connections = (size_t)config->server.db_connections - 1;
    pool->work = work_finder_new(process, pool->senders);
    pool->backends = backends_new(process->database, pool->connections);
    pthread_mutex_init(&pool->lock, NULL);
    wakeup_open(&pool->batch_ended);
    wakeup_open(&pool->was_lent);
    pool->scheduler_thread = system_thread("scheduler", pool_run_scheduler, pool);
    return pool;
}

void pool_halt(Pool *pool)
{
    if (atomic_exchange(&pool->stopping, true))
        return;
    wake_scheduler(pool);
    pthread_join(pool->scheduler_thread, NULL);
    pthread_mutex_lock(&pool->lock);
    __typeof__(pool->threads) threads = pool->threads;
    pool->threads = (__typeof__(threads)){0};
    pthread_mutex_unlock(&pool->lock);
    VECTOR_EACH (thread, &threads)
        wakeup_signal(&(*thread)->wakeup);
    VECTOR_EACH (thread, &threads)
        worker_thread_free(*thread);
    VECTOR_FREE(&threads);
    senders_halt(pool->senders);
}

void pool_stop(Pool *pool)
{
    pool_halt(pool);
    work_finder_free(pool->work);
    senders_free(pool->senders);
    backends_free(pool->backends);
    output_free(&pool->flushed);
    wakeup_close(&pool->batch_ended);
    wakeup_close(&pool->was_lent);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

bool pool_store_output(Pool *pool, Pg *pg, Error *err)
{
    pthread_mutex_lock(&pool->lock);
    SCOPED(Output) lines = pool->flushed; /* if this fails, their batch still has them */
    pool->flushed = (Output){0};
    pthread_mutex_unlock(&pool->lock);
    SCOPED(DbCall) call = db_call_add_output(pg, &lines);
    return !lines.count || db_run(&call, err);
}

bool pool_find_due_work(Pool *pool, Pg *pg, Error *err)
{
    uint64_t finished = pool->finished;
    bool done = db_read_due_work(pg, pool_note_due, pool, err);
    if (done)
        pool->polled = finished + 1;
    return done;
}

bool pool_watch_backends(Pool *pool, Pg *pg, bool *waits_for_standby, Error *err)
{
    return backends_watch(pool->backends, pg, waits_for_standby, err);
}

bool pool_renew_leases(Pool *pool, Pg *pg, Error *err)
{
    return senders_renew_leases(pool->senders, pg, err);
}

static WorkerThread *await_loan(Pool *pool, Micros deadline)
{
    for (;; wakeup_wait(&pool->was_lent, deadline)) {
        LOCKED(&pool->lock);
        pool->has_borrower = !pool->lent && !pool->stopping && clock_monotonic() < deadline;
        if (!pool->has_borrower)
            return pool->lent;
        wake_scheduler(pool);
    }
}

Pg *pool_borrow(Pool *pool, Micros deadline)
{
    WorkerThread *thread = await_loan(pool, deadline);
    if (thread && worker_reconnect(&thread->worker))
        return thread->worker.pg;
    if (thread)
        pool_give_back(pool);
    return NULL;
}

void pool_give_back(Pool *pool)
{
    Worker *worker = &pool->lent->worker; /* only the borrower changes `lent` now */
    if (worker->pg && !pg_alive(worker->pg))
        worker_disconnect(worker);
    LOCKED(&pool->lock);
    pool->lent->state = THREAD_IDLE;
    wakeup_signal(&TAKE(pool->lent)->wakeup);
    wake_scheduler(pool);
}

void pool_set_categories(Pool *pool, const CategoryConfig *overrides, size_t count)
{
    LOCKED(&pool->lock);
    work_set_categories(pool->work, overrides, count);
    wake_scheduler(pool);
}

void pool_suspend(Pool *pool, bool suspended)
{
    LOCKED(&pool->lock);
    work_suspend(pool->work, suspended);
    wake_scheduler(pool);
}

void pool_restart(Pool *pool)
{
    LOCKED(&pool->lock);
    pool_begin_generation(pool, "asked to");
}

uint64_t pool_restarts(Pool *pool)
{
    LOCKED(&pool->lock);
    return pool->generation;
}

bool pool_is_idle(Pool *pool)
{
    LOCKED(&pool->lock);
    VECTOR_EACH (thread, &pool->threads)
        if ((*thread)->state == THREAD_BUSY)
            return false;
    return senders_are_idle(pool->senders);
}

bool pool_is_empty(Pool *pool)
{
    if (pool->polled != pool->finished + 1 || !pool_is_idle(pool))
        return false;
    LOCKED(&pool->lock);
    return pool->polled == pool->finished + 1 && !work_is_left(pool->work);
}

void pool_list_busy_queues(Pool *pool, BusyQueues *queues)
{
    LOCKED(&pool->lock);
    VECTOR_EACH (thread, &pool->threads)
        if ((*thread)->state == THREAD_BUSY)
            VECTOR_PUSH(queues, (*thread)->assignment.queue);
}

cJSON *pool_describe(Pool *pool)
{
    cJSON *list = cJSON_CreateArray();
    LOCKED(&pool->lock);
    VECTOR_EACH (each, &pool->threads) {
        const WorkerThread *thread = *each;
        const Assignment *work = &thread->assignment;
        bool busy = thread->state == THREAD_BUSY;
        if (thread->state >= THREAD_LEAVING)
            continue;
        char lane[24];
        snprintf(lane, sizeof lane, "%" PRId64, work->lane.id);
        cJSON *row = json_append_object(list);
        json_add_text(row, "name", thread->worker.name.text);
        json_add_text(row, "state", busy ? "busy" : "idle");
        json_add_text(row, "category", work->category.text);
        json_add_text(row, "queue",
                      busy && !callback_of_queue(queue_name(work->queue)) ? queue_name(work->queue) : NULL);
        json_add_text(row, "lane", busy && work->lane.id ? lane : NULL);
        json_add_text(row, "since", clock_format(thread->since).text);
        json_add_integer(row, "batches", thread->batches);
        json_add_integer(row, "jobs", thread->jobs);
        json_add_integer(row, "backend_pid", thread->worker.backend_pid);
    }
    return list;
}
