/*
 * Round-robin over all work: the queue that was served longest ago goes first, and within it the source of work. Only
 * within a category does a higher priority come before that.
 */
#include "scheduler.h"

#include <assert.h>

/*
 * A batch costs as much as a few hundred rows. So while many jobs arrive, a lane's next batch waits a little: longer
 * the more jobs the process has lately written, and the more queues share its time. Only where over a hundred are
 * busy does the wait pass USUAL_MAX_DELAY, so that they make no more than 200 batches a second between them.
 */
#define LOAD_MEMORY (100 * MILLISECOND)
#define DELAY_FOR_EACH_JOB ((Micros)40)
#define DELAY_FOR_EACH_QUEUE (40 * MILLISECOND)
#define USUAL_MAX_DELAY (500 * MILLISECOND)
#define TIME_FOR_EACH_BATCH (5 * MILLISECOND)
#define MAX_BATCH_DELAY (2 * SECOND)

typedef struct {
    WorkId id;
    bool is_apart;
    uint64_t served_in, offered_in; /* the numbers of those rounds */
    int64_t running;
    Micros not_before, gathers_until;
    WorkLimits limits;
} WorkState;

typedef struct {
    uint64_t served_in;
    int64_t running;
    Micros rests_until, busy_until;
    QueueLimits limits;
    VECTOR(WorkState) work; /* that is on offer or running, or was a moment ago */
} QueueWorkState;

/* The offer that leads in its category. */
typedef struct {
    const Category *category;
    int64_t priority;
    uint64_t queue_served_in, served_in;
    Assignment assignment;
} Leader;

/* Whose batch got all of lock_timeout before it had met any lock. */
typedef struct {
    size_t queue;
    Name category;
} FirstWaiter;

struct Scheduler {
    Categories *categories;
    size_t slots;
    VECTOR(QueueWorkState) queues; /* by the queue's index */
    LockWaiters lock_waiters;
    FirstWaiter first_waiter; /* valid while `lock_waiters` counts a batch that had met no lock */
    int64_t recent_jobs;      /* those of about the last LOAD_MEMORY, */
    Micros counted_at;        /* as of this time */

    uint64_t round;
    Micros now, wake;
    VECTOR(Leader) leaders;
};

Scheduler *scheduler_new(Categories *categories, size_t slots)
{
    Scheduler *scheduler = NEW(Scheduler);
    *scheduler = (Scheduler){categories, slots};
    return scheduler;
}

void scheduler_set_slots(Scheduler *scheduler, size_t slots)
{
    scheduler->slots = slots;
}

void scheduler_free(Scheduler *scheduler)
{
    VECTOR_EACH (queue, &scheduler->queues)
        VECTOR_FREE(&queue->work);
    VECTOR_FREE(&scheduler->queues);
    VECTOR_FREE(&scheduler->leaders);
    free(scheduler);
}

static QueueWorkState *queue_of(Scheduler *scheduler, WorkId id)
{
    while (scheduler->queues.count <= id.queue)
        VECTOR_PUSH(&scheduler->queues, (QueueWorkState){0});
    return &scheduler->queues.items[id.queue];
}

static WorkState *work_of(QueueWorkState *queue, WorkId id)
{
    VECTOR_EACH (work, &queue->work)
        if (work->id.kind == id.kind && work->id.number == id.number)
            return work;
    VECTOR_PUSH(&queue->work, (WorkState){id});
    return VECTOR_LAST(&queue->work);
}

bool scheduler_is_running(const Scheduler *scheduler, size_t queue)
{
    return queue < scheduler->queues.count && scheduler->queues.items[queue].running;
}

Micros scheduler_gathers_until(Scheduler *scheduler, WorkId work)
{
    return work_of(queue_of(scheduler, work), work)->gathers_until;
}

void scheduler_begin_round(Scheduler *scheduler, Micros now)
{
    scheduler->round++;
    scheduler->now = now;
    scheduler->wake = NEVER;
    scheduler->leaders.count = 0;
}

static bool was_served_earlier(uint64_t queue_served_in, uint64_t served_in, const Leader *other)
{
    return queue_served_in != other->queue_served_in ? queue_served_in < other->queue_served_in
                                                     : served_in < other->served_in;
}

/* Where the offer goes if it leads its category so far, or NULL. */
static Leader *take_lead(Scheduler *scheduler, const Offer *offer, uint64_t queue_served_in, uint64_t served_in)
{
    VECTOR_EACH (leader, &scheduler->leaders)
        if (leader->category == offer->category) {
            bool leads = offer->priority != leader->priority ? offer->priority > leader->priority
                                                             : was_served_earlier(queue_served_in, served_in, leader);
            return leads ? leader : NULL;
        }
    if (!categories_have_room(scheduler->categories, offer->category, scheduler->slots))
        return NULL;
    VECTOR_PUSH(&scheduler->leaders, (Leader){0});
    return VECTOR_LAST(&scheduler->leaders);
}

/*
 * Two batches that both wait for all of lock_timeout can deadlock for a second. So the second lets the first end, if
 * they are of one queue. Not across categories: there, new first ones could keep it from ever starting.
 */
static bool would_be_second_waiter(const Scheduler *scheduler, const Offer *offer, Limits limits)
{
    LockWaiters others = scheduler->lock_waiters;
    return !offer->is_apart && others.of[false] && lock_wait_for(&limits, others) == NEVER &&
           scheduler->first_waiter.queue == offer->work.queue &&
           strcmp(scheduler->first_waiter.category.text, offer->category->name.text) == 0;
}

Assignment *scheduler_offer(Scheduler *scheduler, const Offer *offer)
{
    QueueWorkState *queue = queue_of(scheduler, offer->work);
    WorkState *work = work_of(queue, offer->work);
    work->offered_in = scheduler->round;
    work->is_apart = offer->is_apart;
    int64_t queue_workers = MIN(offer->queue_workers, queue->limits.is_serial ? 1 : INT64_MAX);
    if (work->running >= offer->own_workers || (!offer->is_apart && queue->running >= queue_workers) ||
        would_be_second_waiter(scheduler, offer, (Limits){queue->limits, work->limits}))
        return NULL;
    Micros start = MAX(MAX(offer->not_before, work->not_before),
                       MAX(offer->is_apart ? 0 : queue->rests_until, offer->may_gather ? work->gathers_until : 0));
    if (start > scheduler->now) {
        scheduler->wake = MIN(scheduler->wake, start);
        return NULL;
    }
    uint64_t queue_served_in = offer->is_apart ? work->served_in : queue->served_in;
    Leader *leader = take_lead(scheduler, offer, queue_served_in, work->served_in);
    if (!leader)
        return NULL;
    *leader = (Leader){offer->category, offer->priority, queue_served_in, work->served_in,
                       (Assignment){offer->work, offer->category->name}};
    return &leader->assignment;
}

static void forget_quiet_work(Scheduler *scheduler)
{
    VECTOR_EACH (queue, &scheduler->queues)
        for (size_t i = queue->work.count; i-- > 0;) {
            const WorkState *work = &queue->work.items[i];
            if (work->offered_in != scheduler->round && !work->running &&
                MAX(work->gathers_until, work->not_before) <= scheduler->now)
                VECTOR_REMOVE(&queue->work, i);
        }
}

static void count_running(Scheduler *scheduler, const Assignment *assignment, int change)
{
    QueueWorkState *queue = queue_of(scheduler, assignment->work);
    WorkState *work = work_of(queue, assignment->work);
    work->running += change;
    queue->running += work->is_apart ? 0 : change;
    categories_find(scheduler->categories, assignment->category.text)->active += change;
    if (!work->is_apart && assignment->lock_wait == NEVER)
        scheduler->lock_waiters.of[assignment->limits.work.met_lock] += change;
    assert(work->running >= 0 && queue->running >= 0);
}

bool scheduler_pick(Scheduler *scheduler, Assignment *assignment, Micros *wake)
{
    forget_quiet_work(scheduler);
    *wake = MIN(*wake, scheduler->wake);
    const Leader *best = NULL;
    VECTOR_EACH (leader, &scheduler->leaders)
        best = !best || was_served_earlier(leader->queue_served_in, leader->served_in, best) ? leader : best;
    if (!best)
        return false;
    *assignment = best->assignment;
    QueueWorkState *queue = queue_of(scheduler, assignment->work);
    WorkState *work = work_of(queue, assignment->work);
    assignment->limits = (Limits){queue->limits, work->limits};
    assignment->lock_wait = lock_wait_for(&assignment->limits, scheduler->lock_waiters);
    if (!work->is_apart && !work->limits.met_lock && assignment->lock_wait == NEVER)
        scheduler->first_waiter = (FirstWaiter){assignment->work.queue, assignment->category};
    work->served_in = scheduler->round;
    queue->served_in = work->is_apart ? queue->served_in : scheduler->round;
    count_running(scheduler, assignment, 1);
    return true;
}

static Micros batch_delay_after(Scheduler *scheduler, int64_t jobs, Micros now)
{
    Micros passed = now - scheduler->counted_at;
    scheduler->recent_jobs = scheduler->recent_jobs * LOAD_MEMORY / (LOAD_MEMORY + passed) + jobs;
    scheduler->counted_at = now;
    int64_t busy_queues = 0;
    VECTOR_EACH (queue, &scheduler->queues)
        busy_queues += now < queue->busy_until;
    Micros wanted = busy_queues * MIN(scheduler->recent_jobs * DELAY_FOR_EACH_JOB, DELAY_FOR_EACH_QUEUE);
    return MIN(wanted, MAX(USUAL_MAX_DELAY, MIN(busy_queues * TIME_FOR_EACH_BATCH, MAX_BATCH_DELAY)));
}

void scheduler_finish(Scheduler *scheduler, const Assignment *assignment, const Report *report, Micros rest, Micros now)
{
    count_running(scheduler, assignment, -1);
    QueueWorkState *queue = queue_of(scheduler, assignment->work);
    WorkState *work = work_of(queue, assignment->work);
    Limits limits = limits_after((Limits){queue->limits, work->limits}, assignment->limits.queue, report);
    work->limits = limits.work;
    work->not_before = now + limits.work.pause;
    if (work->is_apart)
        return;
    queue->limits = limits.queue;
    if (report->rows)
        queue->rests_until = now + rest;
    if (assignment->work.kind == WORK_LANE) {
        queue->busy_until = MAX(queue->busy_until, now + 2 * USUAL_MAX_DELAY);
        Micros delay = report->jobs ? batch_delay_after(scheduler, report->jobs, now) : 0;
        work->gathers_until = now + delay;
        queue->busy_until = MAX(queue->busy_until, now + 2 * delay);
    }
}
