#include "worker/pool.h"

#include "courier.h"
#include "ledger/calls.h"
#include "metrics/metrics.h"
#include "schedule.h"
#include "util/system.h"
#include "worker.h"

#include <inttypes.h>
#include <stdio.h>

/* Appends ring thousands of times a second. A scheduler with nothing to hand out listens only this often. */
#define QUIET_TIME MILLISECOND

typedef enum { SEAT_IDLE, SEAT_BUSY, SEAT_LEAVING, SEAT_LEFT } SeatState;

/* A worker's thread. All but `worker` and `bell` is under the pool's lock. */
typedef struct {
    Pool *pool;
    Worker worker;
    Bell bell;
    pthread_t thread;
    SeatState state;
    Assignment assignment;
    uint64_t generation;
    Micros since; /* wall */
    int64_t batches, jobs;
} Seat;

struct Pool {
    Queues *queues;
    Courier *courier;
    pthread_t dispatcher;
    Bell batch_ended;
    atomic_bool stopping;
    _Atomic uint64_t finished; /* assignments */
    _Atomic uint64_t surveyed; /* one more than `finished` was when due work was last looked for */

    pthread_mutex_t lock; /* guards the rest */
    Schedule *schedule;
    VECTOR(Seat *) seats;
    bool held;
    uint64_t generation, workers_made;
    int64_t jobs_in_generation;
    Micros generation_began;
    Output flushed;
};

static void wake_dispatcher(Pool *pool)
{
    bell_ring(queues_work_bell(pool->queues));
}

/* Under lock. */
static void begin_generation(Pool *pool, const char *why)
{
    log_info("restarting the workers: %s", why);
    pool->generation++;
    pool->jobs_in_generation = 0;
    pool->generation_began = clock_steady();
    VECTOR_EACH (seat, &pool->seats)
        bell_ring(&(*seat)->bell);
}

static void note_due(void *context, const DueWork *work)
{
    Pool *pool = context;
    AUTO(Config) config = queues_config(pool->queues);
    const CallbackConfig *callback = work->is_call ? config_callback(config, work->name) : NULL;
    if (work->is_call ? !callback || !callback->function : !config_queue(config, work->name))
        return;
    LOCKED(&pool->lock);
    if (schedule_note_due(pool->schedule, work))
        wake_dispatcher(pool);
}

static void note_more_due(void *context, const Assignment *assignment)
{
    note_due(context, &(DueWork){false, queue_name(assignment->queue), assignment->waiting_category.text, 0});
}

static void note_flushed(void *context, const OutputLine *line)
{
    Pool *pool = context;
    LOCKED(&pool->lock);
    VECTOR_PUSH(&pool->flushed, *line);
    VECTOR_LAST(&pool->flushed)->text = memory_strdup(line->text);
    bell_ring(queues_progress_bell(pool->queues));
}

static void run_assignment(Seat *seat)
{
    Pool *pool = seat->pool;
    metrics_add(METRIC_WORKERS_BUSY, 1);
    Report report = worker_run(&seat->worker, &seat->assignment);
    metrics_add(METRIC_WORKERS_BUSY, -1);
    Error ignored; /* control looks too */
    if (report.leaves_work && seat->worker.pg)
        ledger_due_work(seat->worker.pg, note_due, pool, &ignored);
    if (report.leaves_work || (seat->assignment.queue && queue_has_waiters(seat->assignment.queue)))
        bell_ring(queues_progress_bell(pool->queues));

    LOCKED(&pool->lock);
    schedule_finish(pool->schedule, &seat->assignment, &report);
    seat->state = SEAT_IDLE;
    seat->since = clock_wall();
    seat->batches += report.ending == END_COMMITTED;
    seat->jobs += report.jobs;
    pool->jobs_in_generation += seat->generation == pool->generation ? report.jobs : 0;
    pool->finished++;
    bell_ring(&pool->batch_ended);
    wake_dispatcher(pool);
}

/* False once the worker is to leave. */
static bool await_assignment(Seat *seat)
{
    Pool *pool = seat->pool;
    AUTO(Config) config = queues_config(pool->queues);
    for (Micros deadline = clock_steady() + config->server.worker_idle;; bell_wait(&seat->bell, deadline)) {
        LOCKED(&pool->lock);
        if (seat->state == SEAT_BUSY)
            return true;
        if (pool->stopping || seat->generation != pool->generation || clock_steady() >= deadline) {
            seat->state = SEAT_LEAVING;
            return false;
        }
    }
}

static void *run_seat(void *argument)
{
    Seat *seat = argument;
    seat->worker.batch = batch_new((BatchHooks){note_flushed, note_more_due, seat->pool, &seat->worker.backend_pid});
    while (await_assignment(seat))
        run_assignment(seat);
    worker_disconnect(&seat->worker);
    batch_free(seat->worker.batch);
    LOCKED(&seat->pool->lock);
    seat->state = SEAT_LEFT;
    wake_dispatcher(seat->pool);
    return NULL;
}

static void seat_free(Seat *seat)
{
    pthread_join(seat->thread, NULL);
    bell_close(&seat->bell);
    free(seat);
}

/* Under lock. The one that worked last, so that the others can retire. */
static Seat *idle_seat(Pool *pool)
{
    Seat *best = NULL;
    VECTOR_EACH (seat, &pool->seats)
        if ((*seat)->state == SEAT_IDLE && (*seat)->generation == pool->generation &&
            (!best || (*seat)->since > best->since))
            best = *seat;
    return best;
}

/* Under lock. */
static Seat *add_seat(Pool *pool)
{
    Seat *seat = NEW(Seat);
    *seat = (Seat){pool, {pool->queues, .abandon = &pool->stopping}, .generation = pool->generation};
    snprintf(seat->worker.name.text, sizeof seat->worker.name.text, "%s/%" PRIu64, queues_process(pool->queues),
             ++pool->workers_made);
    bell_open(&seat->bell);
    seat->thread = system_thread("worker", run_seat, seat);
    VECTOR_PUSH(&pool->seats, seat);
    return seat;
}

/* Under lock. */
static void apply_life_limits(Pool *pool, Micros *wake)
{
    AUTO(Config) config = queues_config(pool->queues);
    const ServerConfig *server = &config->server;
    if (server->max_jobs && pool->jobs_in_generation >= server->max_jobs)
        begin_generation(pool, "max_jobs is reached");
    if (server->max_time && clock_steady() >= pool->generation_began + server->max_time)
        begin_generation(pool, "max_time is reached");
    if (server->max_time)
        *wake = MIN(*wake, pool->generation_began + server->max_time);
}

/* Returns whether it handed anything out. */
static bool dispatch(Pool *pool, Micros *wake)
{
    LOCKED(&pool->lock);
    for (size_t i = pool->seats.count; i-- > 0;)
        if (pool->seats.items[i]->state == SEAT_LEFT) {
            seat_free(pool->seats.items[i]);
            VECTOR_REMOVE(&pool->seats, i);
        }
    apply_life_limits(pool, wake);
    bool handed_out = false;
    Assignment assignment;
    while (!pool->held && queues_installation(pool->queues) &&
           (idle_seat(pool) || pool->seats.count < schedule_slots(pool->schedule)) &&
           schedule_next(pool->schedule, &assignment, wake)) {
        Seat *seat = idle_seat(pool) ? idle_seat(pool) : add_seat(pool);
        seat->assignment = assignment;
        seat->state = SEAT_BUSY;
        seat->since = clock_wall();
        bell_ring(&seat->bell);
        handed_out = true;
    }
    return handed_out;
}

static void *run_dispatcher(void *argument)
{
    Pool *pool = argument;
    for (int empty_rounds = 0; !pool->stopping;) {
        Micros wake = NEVER, began = clock_steady();
        empty_rounds = dispatch(pool, &wake) ? 0 : empty_rounds + 1;
        if (empty_rounds > 2)
            bell_wait(&pool->batch_ended, MIN(wake, began + QUIET_TIME));
        bell_wait(queues_work_bell(pool->queues), wake);
        if (clock_steady() - began > 4 * QUIET_TIME)
            empty_rounds = 0;
    }
    return NULL;
}

Pool *pool_start(Queues *queues)
{
    Pool *pool = NEW(Pool);
    *pool = (Pool){queues, courier_new(queues), .schedule = schedule_new(queues), .generation_began = clock_steady()};
    pthread_mutex_init(&pool->lock, NULL);
    bell_open(&pool->batch_ended);
    pool->dispatcher = system_thread("scheduler", run_dispatcher, pool);
    return pool;
}

void pool_halt(Pool *pool)
{
    if (atomic_exchange(&pool->stopping, true))
        return;
    wake_dispatcher(pool);
    pthread_join(pool->dispatcher, NULL);
    pthread_mutex_lock(&pool->lock);
    __typeof__(pool->seats) seats = pool->seats;
    pool->seats = (__typeof__(seats)){0};
    pthread_mutex_unlock(&pool->lock);
    VECTOR_EACH (seat, &seats)
        bell_ring(&(*seat)->bell);
    VECTOR_EACH (seat, &seats)
        seat_free(*seat);
    VECTOR_FREE(&seats);
}

void pool_stop(Pool *pool)
{
    pool_halt(pool);
    courier_free(pool->courier);
    schedule_free(pool->schedule);
    output_free(&pool->flushed);
    bell_close(&pool->batch_ended);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static bool store_flushed(Pool *pool, Pg *pg, Error *err)
{
    pthread_mutex_lock(&pool->lock);
    SCOPED(Output) lines = pool->flushed; /* if this fails, their batch still has them */
    pool->flushed = (Output){0};
    pthread_mutex_unlock(&pool->lock);
    bool stored =
        !lines.count || (ledger_begin_calls(pg, err) && ledger_add_output(pg, &lines, err) && pg_commit(pg, err));
    pg_rollback(pg);
    return stored;
}

typedef struct {
    Pool *pool;
    Pg *pg;
    Error *err;
    bool failed;
} Survey;

static void survey_work(void *context, const DueWork *work)
{
    Survey *survey = context;
    AUTO(Config) config = queues_config(survey->pool->queues);
    const CallbackConfig *callback = work->is_call ? config_callback(config, work->name) : NULL;
    if (!callback || callback->function)
        note_due(survey->pool, work);
    else if (!survey->failed && work->run_at <= clock_wall())
        survey->failed = !courier_dispatch(survey->pool->courier, survey->pg, config, work, survey->err);
}

bool pool_upkeep(Pool *pool, Pg *pg, Error *err)
{
    uint64_t finished = pool->finished;
    Survey survey = {pool, pg, err};
    bool done = store_flushed(pool, pg, err) && courier_collect(pool->courier, pg, err) &&
                ledger_due_work(pg, survey_work, &survey, err) && !survey.failed;
    if (done)
        pool->surveyed = finished + 1;
    return done;
}

void pool_set_categories(Pool *pool, const CategoryConfig *overrides, size_t count)
{
    LOCKED(&pool->lock);
    schedule_set_categories(pool->schedule, overrides, count);
    wake_dispatcher(pool);
}

void pool_hold(Pool *pool, bool held)
{
    LOCKED(&pool->lock);
    pool->held = held;
    wake_dispatcher(pool);
}

void pool_restart(Pool *pool)
{
    LOCKED(&pool->lock);
    begin_generation(pool, "asked to");
}

uint64_t pool_restarts(Pool *pool)
{
    LOCKED(&pool->lock);
    return pool->generation;
}

bool pool_is_resting(Pool *pool)
{
    LOCKED(&pool->lock);
    VECTOR_EACH (seat, &pool->seats)
        if ((*seat)->state == SEAT_BUSY)
            return false;
    return courier_is_idle(pool->courier);
}

bool pool_is_empty(Pool *pool)
{
    if (pool->surveyed != pool->finished + 1 || !pool_is_resting(pool))
        return false;
    LOCKED(&pool->lock);
    return pool->surveyed == pool->finished + 1 && !schedule_has_work(pool->schedule);
}

cJSON *pool_describe(Pool *pool)
{
    cJSON *list = cJSON_CreateArray();
    LOCKED(&pool->lock);
    VECTOR_EACH (each, &pool->seats) {
        const Seat *seat = *each;
        const Assignment *work = &seat->assignment;
        bool busy = seat->state == SEAT_BUSY;
        if (!busy && seat->state != SEAT_IDLE)
            continue;
        char lane[24];
        snprintf(lane, sizeof lane, "%" PRId64, work->lane.id);
        cJSON *item = json_append_object(list);
        json_add_text(item, "name", seat->worker.name.text);
        json_add_text(item, "state", busy ? "busy" : "idle");
        json_add_text(item, "category", work->category.text);
        json_add_text(item, "queue", busy && work->queue ? queue_name(work->queue) : NULL);
        json_add_text(item, "lane", busy && work->lane.id ? lane : NULL);
        json_add_text(item, "since", clock_format(seat->since).text);
        json_add_integer(item, "batches", seat->batches);
        json_add_integer(item, "jobs", seat->jobs);
        json_add_integer(item, "backend_pid", seat->worker.backend_pid);
    }
    return list;
}
