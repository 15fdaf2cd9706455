/* A worker's thread: it waits for an assignment, runs it, and tells the pool how that went. */
#include "metrics/metrics.h"
#include "state.h"
#include "util/system.h"

#include <inttypes.h>
#include <stdio.h>

void pool_note_due(void *context, const DueWork *work)
{
    Pool *pool = context;
    AUTO(Config) config = process_config(pool->process);
    const QueueConfig *settings = config_any_queue(config, work->name);
    if (!settings)
        return;
    Queue *sending = settings->target.sends_requests && strcmp(work->category, REQUESTS_CATEGORY) == 0
                         ? queues_find_any(pool->process->queues, span_of(work->name))
                         : NULL;
    LOCKED(&pool->lock);
    if (sending ? sender_note_due(senders_get(pool->senders, sending), work->run_at) : work_note_due(pool->work, work))
        wake_scheduler(pool);
}

static void note_more_due(void *context, const Assignment *assignment)
{
    pool_note_due(((WorkerThread *)context)->pool,
                  &(DueWork){queue_name(assignment->queue), assignment->waiting_category.text, 0});
}

static void note_start(void *context, int backend_pid)
{
    worker_note_backend(&((WorkerThread *)context)->worker, backend_pid);
}

static void note_flushed(void *context, const OutputLine *line)
{
    Pool *pool = ((WorkerThread *)context)->pool;
    LOCKED(&pool->lock);
    VECTOR_PUSH(&pool->flushed, *line);
    VECTOR_LAST(&pool->flushed)->text = memory_strdup(line->text);
    wakeup_signal(&pool->process->progress);
}

static void run_assignment(WorkerThread *thread)
{
    Pool *pool = thread->pool;
    metrics_add(METRIC_WORKERS_BUSY, 1);
    Report report = worker_run(&thread->worker, &thread->assignment);
    metrics_add(METRIC_WORKERS_BUSY, -1);
    Error ignored; /* maintenance polls too */
    if (report.leaves_work && thread->worker.pg)
        db_read_due_work(thread->worker.pg, pool_note_due, pool, &ignored);
    if (report.leaves_work)
        wakeup_signal(&pool->process->progress);
    else if (queue_has_waiters(thread->assignment.queue))
        wakeup_signal(&pool->process->awaited_batch);

    LOCKED(&pool->lock);
    work_finish(pool->work, &thread->assignment, &report);
    thread->state = THREAD_IDLE;
    thread->since = clock_wall();
    thread->batches += report.status == BATCH_COMMITTED;
    thread->jobs += report.jobs;
    pool->jobs_in_generation += thread->generation == pool->generation ? report.jobs : 0;
    pool->finished++;
    wakeup_signal(&pool->batch_ended);
    wake_scheduler(pool);
}

/* False once the worker is to leave. */
static bool await_assignment(WorkerThread *thread)
{
    Pool *pool = thread->pool;
    AUTO(Config) config = process_config(pool->process);
    for (Micros deadline = clock_monotonic() + config->server.worker_idle;; wakeup_wait(&thread->wakeup, deadline)) {
        LOCKED(&pool->lock);
        if (thread->state == THREAD_BUSY)
            return true;
        if (thread->state == THREAD_LENT) {
            deadline = NEVER;
            continue;
        }
        deadline = deadline == NEVER ? clock_monotonic() + config->server.worker_idle : deadline;
        if (pool->stopping || thread->generation != pool->generation || clock_monotonic() >= deadline) {
            thread->state = THREAD_LEAVING;
            return false;
        }
    }
}

static void *run_thread(void *argument)
{
    WorkerThread *thread = argument;
    thread->worker.runner = batch_runner_new((BatchHooks){note_flushed, note_more_due, note_start, thread});
    while (await_assignment(thread))
        run_assignment(thread);
    worker_disconnect(&thread->worker);
    batch_runner_free(thread->worker.runner);
    LOCKED(&thread->pool->lock);
    thread->state = THREAD_LEFT;
    wake_scheduler(thread->pool);
    return NULL;
}

WorkerThread *pool_add_thread(Pool *pool)
{
    WorkerThread *thread = NEW(WorkerThread);
    *thread = (WorkerThread){
        pool, {pool->process, pool->backends, .abandon = &pool->stopping}, .generation = pool->generation};
    snprintf(thread->worker.name.text, sizeof thread->worker.name.text, "%s/%" PRIu64, pool->process->name,
             ++pool->workers_made);
    wakeup_open(&thread->wakeup);
    thread->handle = system_thread("worker", run_thread, thread);
    VECTOR_PUSH(&pool->threads, thread);
    return thread;
}

void worker_thread_free(WorkerThread *thread)
{
    pthread_join(thread->handle, NULL);
    wakeup_close(&thread->wakeup);
    free(thread);
}
