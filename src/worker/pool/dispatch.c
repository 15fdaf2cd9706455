/* The scheduler thread: it gives each free worker an assignment, or lends it out, and replaces workers that are old. */
#include "state.h"

/* Appends wake the scheduler thousands of times a second. With nothing to hand out, it wakes only this often. */
#define QUIET_TIME MILLISECOND

void pool_begin_generation(Pool *pool, const char *why)
{
    log_info("restarting the workers: %s", why);
    pool->generation++;
    pool->jobs_in_generation = 0;
    pool->generation_began = clock_monotonic();
    VECTOR_EACH (thread, &pool->threads)
        wakeup_signal(&(*thread)->wakeup);
}

/* Under lock. The one that worked last, so that the others can retire. */
static WorkerThread *idle_thread(Pool *pool)
{
    WorkerThread *best = NULL;
    VECTOR_EACH (thread, &pool->threads)
        if ((*thread)->state == THREAD_IDLE && (*thread)->generation == pool->generation &&
            (!best || (*thread)->since > best->since))
            best = *thread;
    return best;
}

/* Under lock. */
static void apply_life_limits(Pool *pool, Micros *wake)
{
    AUTO(Config) config = process_config(pool->process);
    const ServerConfig *server = &config->server;
    if (server->max_jobs && pool->jobs_in_generation >= server->max_jobs)
        pool_begin_generation(pool, "max_jobs is reached");
    if (server->max_time && clock_monotonic() >= pool->generation_began + server->max_time)
        pool_begin_generation(pool, "max_time is reached");
    if (server->max_time)
        *wake = MIN(*wake, pool->generation_began + server->max_time);
}

/* Under lock. Leaves a connection to the PostgreSQL store, if a queue may need it. */
static void count_slots(Pool *pool)
{
    uint64_t version = process_config_version(pool->process);
    if (version == pool->config_version)
        return;
    AUTO(Config) config = process_config(pool->process);
    pool->config_version = version;
    pool->slots = pool->connections - stores_need_connection(config);
    work_set_slots(pool->work, pool->slots);
    backends_set_limit(pool->backends, pool->slots);
    if (pool->threads.count > pool->slots)
        pool_begin_generation(pool, "the PostgreSQL store needs one of their connections");
}

/* Under lock. */
static bool has_free_worker(Pool *pool)
{
    return idle_thread(pool) || pool->threads.count < pool->slots;
}

/* Under lock, and only if has_free_worker. */
static WorkerThread *take_free_worker(Pool *pool)
{
    WorkerThread *idle = idle_thread(pool);
    return idle ? idle : pool_add_thread(pool);
}

/* Under lock. */
static void lend_if_asked(Pool *pool)
{
    if (!pool->has_borrower || !has_free_worker(pool))
        return;
    pool->lent = take_free_worker(pool);
    pool->lent->state = THREAD_LENT;
    pool->lent->since = clock_wall();
    pool->has_borrower = false;
    pool->lent_last = true;
    wakeup_signal(&pool->was_lent);
}

/* Returns whether it handed anything out. */
static bool dispatch(Pool *pool, Micros *wake)
{
    LOCKED(&pool->lock);
    for (size_t i = pool->threads.count; i-- > 0;)
        if (pool->threads.items[i]->state == THREAD_LEFT) {
            worker_thread_free(pool->threads.items[i]);
            VECTOR_REMOVE(&pool->threads, i);
        }
    count_slots(pool);
    apply_life_limits(pool, wake);
    if (!pool->lent_last)
        lend_if_asked(pool);
    bool handed_out = false;
    Assignment assignment;
    while (pool->process->installation && has_free_worker(pool) && work_next(pool->work, &assignment, wake)) {
        WorkerThread *thread = take_free_worker(pool);
        thread->assignment = assignment;
        thread->assignment.process = pool->process->name;
        thread->assignment.worker = thread->worker.name.text;
        thread->state = THREAD_BUSY;
        thread->since = clock_wall();
        wakeup_signal(&thread->wakeup);
        handed_out = true;
        pool->lent_last = false;
    }
    lend_if_asked(pool);
    return handed_out;
}

void *pool_run_scheduler(void *argument)
{
    Pool *pool = argument;
    for (int empty_rounds = 0; !pool->stopping;) {
        Micros wake = NEVER, began = clock_monotonic();
        empty_rounds = dispatch(pool, &wake) ? 0 : empty_rounds + 1;
        if (empty_rounds > 2)
            wakeup_wait(&pool->batch_ended, MIN(wake, began + QUIET_TIME));
        wakeup_wait(&pool->process->work, wake);
        if (clock_monotonic() - began > 4 * QUIET_TIME)
            empty_rounds = 0;
    }
    return NULL;
}
