/*
 * Round-robin over all work: the queue that was served longest ago goes first, and within it the lane or due entry.
 * Only within a category does a higher priority come before that.
 */
#include "scheduler.h"

#include "categories.h"
#include "db/shared_pg.h"
#include "lanes.h"

/*
 * A batch costs as much as a few hundred rows. So while many jobs arrive, a lane's next batch waits a little: longer
 * the more jobs the process has lately written, and the more queues share its time.
 */
#define LOAD_MEMORY (100 * MILLISECOND)
#define DELAY_FOR_EACH_JOB ((Micros)40)
#define DELAY_FOR_EACH_QUEUE (40 * MILLISECOND)
#define MAX_BATCH_DELAY (500 * MILLISECOND)
#define BUSY_PAUSE (50 * MILLISECOND)
#define FIRST_RETRY (10 * MILLISECOND)
#define MAX_RETRY SECOND

/* The scheduling state of a queue, a lane or a due entry. */
typedef struct {
    uint64_t last;     /* the number of its latest turn */
    Micros not_before; /* steady */
    int failures;      /* in a row */
    int64_t active;
    bool met_lock;
    Narrowing narrowing;
} Turn;

typedef struct {
    LaneId id;
    Turn turn;
    Micros delay_until;
} LaneTurn;

typedef struct {
    Turn turn;
    Sizing sizing;
    bool is_serial;
    Micros written_at;      /* steady */
    VECTOR(LaneTurn) lanes; /* those that have work */
    Sender *sender;         /* once the queue has had a url */
    Turn exchanges;         /* of the sender */
} QueueTurns;

/* Waiting jobs of one queue and category, or calls of one callback and category. */
typedef struct {
    bool is_call;
    Name name, category;
    Micros run_at; /* wall; NEVER once handed out */
    Turn turn;
} DueEntry;

/* Work that may start now. */
typedef struct {
    const Category *category;
    int64_t priority;
    Turn *queue_turn, *own_turn;
    DueEntry *entry;
    Assignment assignment;
} Choice;

struct Scheduler {
    Process *process;
    Senders *senders;
    bool suspended;
    size_t slots;
    uint64_t config_version, turns;
    int64_t recent_jobs;    /* those of about the last LOAD_MEMORY, */
    Micros counted_at;      /* as of this steady time */
    int full_lock_waits[2]; /* running batches with LOCK_WAIT_FULL, by their `met_lock` */
    Categories categories;
    VECTOR(QueueTurns) queue_turns; /* by the queue's index */
    VECTOR(DueEntry) due_entries;
    ReadyLanes ready;
    VECTOR(Choice) choices; /* of the latest search: the first of each category */
};

/* One look over all the work. */
typedef struct {
    Micros now, wall, wake;
    bool any_work;
} Search;

Scheduler *scheduler_new(Process *process, Senders *senders)
{
    AUTO(Config) config = process_config(process);
    Scheduler *scheduler = NEW(Scheduler);
    scheduler->process = process;
    scheduler->senders = senders;
    scheduler->slots = (size_t)config->server.db_connections - 1;
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    VECTOR_EACH (turns, &scheduler->queue_turns)
        VECTOR_FREE(&turns->lanes);
    VECTOR_FREE(&scheduler->queue_turns);
    VECTOR_FREE(&scheduler->due_entries);
    VECTOR_FREE(&scheduler->choices);
    categories_free(&scheduler->categories);
    ready_lanes_free(&scheduler->ready);
    free(scheduler);
}

size_t scheduler_slots(const Scheduler *scheduler)
{
    return scheduler->slots;
}

void scheduler_set_categories(Scheduler *scheduler, const CategoryConfig *overrides, size_t count)
{
    categories_override(&scheduler->categories, overrides, count);
    scheduler->config_version = 0;
}

void scheduler_suspend(Scheduler *scheduler, bool suspended)
{
    scheduler->suspended = suspended;
    senders_suspend(scheduler->senders, suspended);
}

static DueEntry *find_entry(Scheduler *scheduler, bool is_call, const char *name, const char *category)
{
    VECTOR_EACH (entry, &scheduler->due_entries)
        if (entry->is_call == is_call && !strcmp(entry->name.text, name) && !strcmp(entry->category.text, category))
            return entry;
    VECTOR_PUSH(&scheduler->due_entries, (DueEntry){is_call, name_of(name), name_of(category), NEVER});
    return VECTOR_LAST(&scheduler->due_entries);
}

bool scheduler_note_due(Scheduler *scheduler, const DueWork *work)
{
    DueEntry *entry = find_entry(scheduler, work->is_call, work->name, work->category);
    bool earlier = work->run_at < entry->run_at;
    entry->run_at = MIN(entry->run_at, work->run_at);
    return earlier;
}

static LaneTurn *find_lane(QueueTurns *turns, LaneId id)
{
    VECTOR_EACH (lane, &turns->lanes)
        if (lane->id == id)
            return lane;
    VECTOR_PUSH(&turns->lanes, (LaneTurn){id});
    return VECTOR_LAST(&turns->lanes);
}

/* Gives each ready lane a turn, and forgets the lanes that have been quiet. */
static void update_lanes(QueueTurns *turns, const ReadyLanes *ready, Micros now)
{
    for (size_t i = turns->lanes.count; i-- > 0;) {
        const LaneTurn *lane = &turns->lanes.items[i];
        bool needed = lane->turn.active || lane->delay_until > now;
        VECTOR_EACH (other, &ready->list)
            needed = needed || other->info.id == lane->id;
        if (!needed)
            VECTOR_REMOVE(&turns->lanes, i);
    }
    VECTOR_EACH (lane, &ready->list)
        find_lane(turns, lane->info.id);
}

static bool was_served_earlier(const Choice *a, const Choice *b)
{
    return a->queue_turn == b->queue_turn ? a->own_turn->last < b->own_turn->last
                                          : a->queue_turn->last < b->queue_turn->last;
}

/* Keeps the choice if it may start now, and is its category's first so far. The caller then fills in its assignment. */
static Assignment *offer(Scheduler *scheduler, Search *search, const Choice *choice, Micros not_before)
{
    not_before = MAX(not_before, MAX(choice->queue_turn->not_before, choice->own_turn->not_before));
    if (not_before > search->now) {
        search->wake = MIN(search->wake, not_before);
        return NULL;
    }
    VECTOR_EACH (first, &scheduler->choices) {
        if (first->category != choice->category)
            continue;
        if (choice->priority == first->priority ? !was_served_earlier(choice, first)
                                                : choice->priority < first->priority)
            return NULL;
        *first = *choice;
        return &first->assignment;
    }
    if (!categories_have_room(&scheduler->categories, choice->category, scheduler->slots))
        return NULL;
    VECTOR_PUSH(&scheduler->choices, *choice);
    return &VECTOR_LAST(&scheduler->choices)->assignment;
}

static bool is_due(const DueEntry *entry, Search *search)
{
    if (entry->run_at > search->wall && entry->run_at != NEVER)
        search->wake = MIN(search->wake, search->now + entry->run_at - search->wall);
    return entry->run_at <= search->wall;
}

static Category *live_category(Scheduler *scheduler, const char *name, Category *otherwise)
{
    Category *category = categories_find(&scheduler->categories, name);
    return category && category->exists ? category : otherwise;
}

static Category *queue_category(Scheduler *scheduler, Queue *queue, const QueueConfig *settings)
{
    Category *category = live_category(scheduler, settings->category, NULL);
    if (!category == queue_is_blocked_by(queue, BLOCKED_BY_CATEGORY))
        return category;
    Error why;
    error_set(&why, ERROR_USAGE, "there is no category %s; add [category %s] to the file, or PUT /v1/categories/%s",
              settings->category, settings->category, settings->category);
    queue_set_blocked(queue, BLOCKED_BY_CATEGORY, category ? NULL : why.message);
    return category;
}

/* Returns whether the queue's lanes have any work. */
static bool offer_lanes(Scheduler *scheduler, Search *search, Queue *queue, QueueTurns *turns,
                        const QueueConfig *settings, const Category *category, bool has_room)
{
    lanes_find_ready(queue, settings, scheduler->process->installation, &scheduler->ready);
    update_lanes(turns, &scheduler->ready, search->now);
    VECTOR_EACH (ready, &scheduler->ready.list) {
        LaneTurn *lane = find_lane(turns, ready->info.id);
        if (!has_room || lane->turn.active)
            continue;
        bool full = ready->info.tail.rows - ready->info.position.start.rows >= (uint64_t)settings->batch_rows;
        Micros delay = full || queue_has_waiters(queue) ? 0 : lane->delay_until;
        Assignment *chosen =
            offer(scheduler, search, &(Choice){category, settings->priority, &turns->turn, &lane->turn}, delay);
        if (chosen)
            *chosen = (Assignment){WORK_LANE,    category->name,         queue, ready->store, ready->info,
                                   ready->after, .sizing = turns->sizing};
    }
    return scheduler->ready.list.count || scheduler->ready.has_work_soon;
}

/* Returns whether any of the queue's waiting jobs are due. */
static bool offer_waiting_jobs(Scheduler *scheduler, Search *search, Queue *queue, QueueTurns *turns,
                               const QueueConfig *settings, Category *category, bool has_room)
{
    bool any_due = false;
    VECTOR_EACH (entry, &scheduler->due_entries) {
        if (entry->is_call || strcmp(entry->name.text, settings->name) != 0 || !is_due(entry, search))
            continue;
        any_due = true;
        const Category *inherited = live_category(scheduler, entry->category.text, category);
        int64_t sharers = settings->ordered ? 1 : category_workers(inherited, settings);
        if (scheduler->suspended || (inherited == category && !has_room) || entry->turn.active >= sharers)
            continue;
        Assignment *chosen =
            offer(scheduler, search, &(Choice){inherited, settings->priority, &turns->turn, &entry->turn, entry}, 0);
        if (chosen)
            *chosen =
                (Assignment){WORK_WAITING_JOBS,  inherited->name,        queue, .waiting_category = entry->category,
                             .workers = sharers, .sizing = turns->sizing};
    }
    return any_due;
}

/* Exchanges take turns apart from the queue's other batches, and also run while it is paused. */
static SenderState offer_exchange(Scheduler *scheduler, Search *search, Queue *queue, QueueTurns *turns,
                                  const QueueConfig *settings, const Category *category)
{
    if (!turns->sender && settings->url)
        turns->sender = senders_get(scheduler->senders, queue);
    if (!turns->sender)
        return (SenderState){0};
    SenderState state = sender_state(turns->sender, settings->url);
    Choice choice = {category, settings->priority, &turns->exchanges, &turns->exchanges};
    Assignment *chosen = turns->exchanges.active ? NULL : offer(scheduler, search, &choice, state.exchange_at);
    if (chosen)
        *chosen = (Assignment){WORK_LEASE_EXCHANGE, category->name, queue, .sender = turns->sender};
    return state;
}

static void search_queue(Scheduler *scheduler, Search *search, size_t index)
{
    Queue *queue = queues_at(scheduler->process->queues, index);
    QueueTurns *turns = &scheduler->queue_turns.items[index];
    AUTO(QueueView) view = queue_view(queue);
    const QueueConfig *settings = view->settings;
    Category *category = settings ? queue_category(scheduler, queue, settings) : NULL;
    if (!category) {
        if (turns->sender)
            sender_drop_requests(turns->sender);
        return;
    }
    int64_t workers = category_workers(category, settings);
    queue_set_workers(queue, (int)MIN(MIN(workers, (int64_t)scheduler->slots), category->limits.max_active_workers));
    SenderState sender = offer_exchange(scheduler, search, queue, turns, settings, category);
    if (queue_is_paused(queue) || queue_is_blocked_by(queue, BLOCKED_BY_RECOVERY))
        return;

    bool has_room = !scheduler->suspended && turns->turn.active < (turns->is_serial ? 1 : workers);
    /* Requests wait in weir.jobs. Past `capacity`, further jobs stay in their lanes, so that the queue fills up. */
    bool is_backed_up = sender.has_due && queue_waiting_bytes(queue) >= settings->capacity;
    bool lanes_have_work = offer_lanes(scheduler, search, queue, turns, settings, category, has_room && !is_backed_up);
    bool jobs_are_due = offer_waiting_jobs(scheduler, search, queue, turns, settings, category, has_room);
    if (lanes_have_work || jobs_are_due || turns->turn.active || sender.has_due || sender.has_requests)
        search->any_work = true;
    else if (queue_is_blocked_by(queue, BLOCKED_BY_BATCH))
        queue_set_blocked(queue, BLOCKED_BY_BATCH, NULL);
}

static void search_calls(Scheduler *scheduler, Search *search)
{
    VECTOR_EACH (entry, &scheduler->due_entries) {
        if (!entry->is_call || !is_due(entry, search))
            continue;
        search->any_work = true;
        const Category *category =
            live_category(scheduler, entry->category.text, live_category(scheduler, "SQL", NULL));
        Choice choice = {category, 0, &entry->turn, &entry->turn, entry};
        Assignment *chosen = entry->turn.active || scheduler->suspended ? NULL : offer(scheduler, search, &choice, 0);
        if (chosen)
            *chosen =
                (Assignment){WORK_CALLS, category->name, .waiting_category = entry->category, .callback = entry->name};
    }
}

static void search_all(Scheduler *scheduler, Search *search)
{
    uint64_t version = process_config_version(scheduler->process);
    if (version != scheduler->config_version) {
        AUTO(Config) config = process_config(scheduler->process);
        categories_configure(&scheduler->categories, config);
        scheduler->config_version = version;
    }
    while (scheduler->queue_turns.count < queues_count(scheduler->process->queues))
        VECTOR_PUSH(&scheduler->queue_turns, (QueueTurns){0});
    scheduler->choices.count = 0;
    *search = (Search){clock_steady(), clock_wall(), NEVER};
    for (size_t i = 0; i < scheduler->queue_turns.count; i++)
        search_queue(scheduler, search, i);
    search_calls(scheduler, search);
}

/*
 * A batch that waits for a lock holds a worker, and a few locked tables could so hold them all. So only two batches at
 * a time may wait for all of lock_timeout: one that has met no lock yet, and one that has. The others give up early,
 * and are tried again after a pause.
 */
static LockWait lock_wait_for(const Scheduler *scheduler, const Assignment *assignment)
{
    if (assignment->met_lock)
        return scheduler->full_lock_waits[true] ? LOCK_WAIT_PROBE : LOCK_WAIT_FULL;
    return scheduler->full_lock_waits[true] + scheduler->full_lock_waits[false] ? LOCK_WAIT_SHORT : LOCK_WAIT_FULL;
}

static void count_full_lock_waits(Scheduler *scheduler, const Assignment *assignment, int change)
{
    if (assignment->queue && assignment->lock_wait == LOCK_WAIT_FULL)
        scheduler->full_lock_waits[assignment->met_lock] += change;
}

bool scheduler_next(Scheduler *scheduler, Assignment *assignment, Micros *wake)
{
    Search search;
    search_all(scheduler, &search);
    *wake = MIN(*wake, search.wake);
    const Choice *best = NULL;
    VECTOR_EACH (choice, &scheduler->choices)
        best = !best || was_served_earlier(choice, best) ? choice : best;
    if (!best)
        return false;
    *assignment = best->assignment;
    assignment->narrowing = best->own_turn->narrowing;
    assignment->met_lock = best->own_turn->met_lock;
    assignment->lock_wait = lock_wait_for(scheduler, assignment);
    count_full_lock_waits(scheduler, assignment, 1);
    assignment->failures = best->own_turn->failures;
    best->queue_turn->last = best->own_turn->last = ++scheduler->turns;
    best->queue_turn->active++;
    best->own_turn->active += best->own_turn != best->queue_turn;
    categories_find(&scheduler->categories, assignment->category.text)->active++;
    if (best->entry)
        best->entry->run_at = NEVER;
    return true;
}

bool scheduler_has_work(Scheduler *scheduler)
{
    Search search;
    search_all(scheduler, &search);
    return search.any_work;
}

static void end_turn(Turn *turn, const Report *report, Micros now)
{
    BatchStatus status = report->status;
    turn->narrowing = report->narrowing;
    if (status != BATCH_BUSY)
        turn->met_lock = (status == BATCH_RETRY || status == BATCH_BLOCKED) && error_is_lock_wait(&report->error);
    turn->active--;
    turn->failures = status == BATCH_RETRY || status == BATCH_BLOCKED ? MIN(turn->failures + 1, 16) : 0;
    if (turn->failures)
        turn->not_before = now + MIN(FIRST_RETRY << (turn->failures - 1), MAX_RETRY);
    else if (status == BATCH_BUSY || status == BATCH_EMPTY)
        turn->not_before = now + (status == BATCH_BUSY ? BUSY_PAUSE : MILLISECOND);
}

static Micros batch_delay_after(Scheduler *scheduler, int64_t jobs, Micros now)
{
    Micros passed = now - scheduler->counted_at;
    scheduler->recent_jobs = scheduler->recent_jobs * LOAD_MEMORY / (LOAD_MEMORY + passed) + jobs;
    scheduler->counted_at = now;
    int64_t busy_queues = 0;
    VECTOR_EACH (turns, &scheduler->queue_turns)
        busy_queues += now - turns->written_at < 2 * MAX_BATCH_DELAY;
    return MIN(busy_queues * MIN(scheduler->recent_jobs * DELAY_FOR_EACH_JOB, DELAY_FOR_EACH_QUEUE), MAX_BATCH_DELAY);
}

void scheduler_finish(Scheduler *scheduler, const Assignment *assignment, const Report *report)
{
    count_full_lock_waits(scheduler, assignment, -1);
    Micros now = clock_steady();
    categories_find(&scheduler->categories, assignment->category.text)->active--;
    if (assignment->kind == WORK_LEASE_EXCHANGE) {
        end_turn(&scheduler->queue_turns.items[queue_index(assignment->queue)].exchanges, report, now);
        return;
    }
    if (assignment->kind != WORK_LANE) {
        bool is_call = assignment->kind == WORK_CALLS;
        DueEntry *entry =
            find_entry(scheduler, is_call, is_call ? assignment->callback.text : queue_name(assignment->queue),
                       assignment->waiting_category.text);
        end_turn(&entry->turn, report, now);
        if (report->status != BATCH_COMMITTED && report->status != BATCH_EMPTY)
            entry->run_at = 0;
    }
    if (!assignment->queue)
        return;
    QueueTurns *turns = &scheduler->queue_turns.items[queue_index(assignment->queue)];
    AUTO(QueueView) view = queue_view(assignment->queue);
    turns->turn.active--;
    turns->sizing = report->sizing;
    turns->is_serial = report->is_serial;
    if (view->settings && report->rows)
        turns->turn.not_before = now + view->settings->rest;
    if (assignment->kind == WORK_LANE) {
        LaneTurn *lane = find_lane(turns, assignment->lane.id);
        end_turn(&lane->turn, report, now);
        turns->written_at = now;
        lane->delay_until = report->jobs ? now + batch_delay_after(scheduler, report->jobs, now) : 0;
    }
}
