/* Offers the scheduler each lane that has jobs, each kind of waiting jobs that is due, and each sender's exchange. */
#include "work.h"

#include "lanes.h"
#include "scheduler.h"

/* A round walks all queues. So one whose lanes will wait a good while for more jobs is skipped for this long. */
#define SKIP_TIME (25 * MILLISECOND)
/* After so long without a post, a burst is over, and there are no more jobs to wait for. */
#define LULL (20 * MILLISECOND)

typedef struct {
    Sender *sender; /* NULL unless it has had a url */
    Micros skip_until, gathers_until;
} KnownQueue;

/* Waiting jobs of one queue and category. */
typedef struct {
    Name name, category;
    Micros run_at; /* wall; NEVER once handed out */
} DueEntry;

struct WorkFinder {
    Process *process;
    Senders *senders;
    Scheduler *scheduler;
    bool suspended;
    size_t slots;
    uint64_t config_version;
    Categories categories;
    VECTOR(KnownQueue) queues;    /* by the queue's index */
    VECTOR(DueEntry) due_entries; /* the index of each is the number of its work */
    ReadyLanes ready;
};

/* One look over all the work. */
typedef struct {
    Micros now, wall, wake;
    int64_t installation;
    bool is_lull, any_work;
} Round;

/* A queue that may run batches. */
typedef struct {
    Queue *queue;
    const QueueConfig *settings;
    Category *category;
    int64_t workers;
    Micros gathers_until; /* none of its work that was offered so far can start before, while nobody waits for it */
} OpenQueue;

WorkFinder *work_finder_new(Process *process, Senders *senders)
{
    WorkFinder *finder = NEW(WorkFinder);
    *finder = (WorkFinder){process, senders, scheduler_new(&finder->categories, 0)};
    return finder;
}

void work_set_slots(WorkFinder *finder, size_t slots)
{
    finder->slots = slots;
    scheduler_set_slots(finder->scheduler, slots);
}

void work_finder_free(WorkFinder *finder)
{
    scheduler_free(finder->scheduler);
    VECTOR_FREE(&finder->queues);
    VECTOR_FREE(&finder->due_entries);
    categories_free(&finder->categories);
    ready_lanes_free(&finder->ready);
    free(finder);
}

void work_set_categories(WorkFinder *finder, const CategoryConfig *overrides, size_t count)
{
    categories_override(&finder->categories, overrides, count);
    finder->config_version = 0;
}

void work_suspend(WorkFinder *finder, bool suspended)
{
    finder->suspended = suspended;
    senders_suspend(finder->senders, suspended);
}

static DueEntry *find_entry(WorkFinder *finder, const DueWork *work)
{
    VECTOR_EACH (entry, &finder->due_entries)
        if (!strcmp(entry->name.text, work->name) && !strcmp(entry->category.text, work->category))
            return entry;
    VECTOR_PUSH(&finder->due_entries, (DueEntry){name_of(work->name), name_of(work->category), NEVER});
    return VECTOR_LAST(&finder->due_entries);
}

bool work_note_due(WorkFinder *finder, const DueWork *work)
{
    DueEntry *entry = find_entry(finder, work);
    bool earlier = work->run_at < entry->run_at;
    entry->run_at = MIN(entry->run_at, work->run_at);
    Queue *queue = earlier ? queues_find_any(finder->process->queues, span_of(work->name)) : NULL;
    if (queue && queue_index(queue) < finder->queues.count)
        finder->queues.items[queue_index(queue)].skip_until = 0;
    return earlier;
}

static bool is_due(const DueEntry *entry, Round *round)
{
    if (entry->run_at > round->wall && entry->run_at != NEVER)
        round->wake = MIN(round->wake, round->now + entry->run_at - round->wall);
    return entry->run_at <= round->wall;
}

static Category *live_category(WorkFinder *finder, const char *name, Category *otherwise)
{
    Category *category = categories_find(&finder->categories, name);
    return category && category->exists ? category : otherwise;
}

static Category *queue_category(WorkFinder *finder, Queue *queue, const QueueConfig *settings)
{
    Category *category = live_category(finder, settings->category, NULL);
    if (!category == queue_is_blocked_by(queue, BLOCKED_BY_CATEGORY))
        return category;
    Error why;
    error_set(&why, ERROR_USAGE, "there is no category %s; add [category %s] to the file, or PUT /v1/categories/%s",
              settings->category, settings->category, settings->category);
    queue_set_blocked(queue, BLOCKED_BY_CATEGORY, category ? NULL : why.message);
    return category;
}

static Offer offer_for(const OpenQueue *open, WorkKind kind, int64_t number)
{
    return (Offer){
        {kind, queue_index(open->queue), number}, open->category, open->settings->priority, open->workers, 1};
}

/* Returns whether the queue's lanes have any work. */
static bool offer_lanes(WorkFinder *finder, const Round *round, OpenQueue *open, bool may_start)
{
    lanes_find_ready(open->queue, open->settings, round->installation, &finder->ready);
    VECTOR_EACH (ready, &finder->ready.list) {
        Offer offer = offer_for(open, WORK_LANE, ready->info.id);
        offer.own_workers = may_start;
        offer.may_gather =
            ready->info.tail.rows - ready->info.position.start.rows < (uint64_t)open->settings->batch_rows &&
            !queue_has_waiters(open->queue) && (!round->is_lull || store_traits(ready->store).shared);
        Micros gathers_until = offer.may_gather ? scheduler_gathers_until(finder->scheduler, offer.work) : 0;
        open->gathers_until = MIN(open->gathers_until, gathers_until);
        Assignment *chosen = scheduler_offer(finder->scheduler, &offer);
        if (!chosen)
            continue;
        chosen->queue = open->queue;
        chosen->store = ready->store;
        chosen->lane = ready->info;
        chosen->after = ready->after;
    }
    return finder->ready.list.count || finder->ready.has_work_soon;
}

/* Returns whether any of the queue's waiting jobs are due. */
static bool offer_waiting_jobs(WorkFinder *finder, Round *round, OpenQueue *open, bool lanes_have_work)
{
    bool any_due = false;
    VECTOR_EACH (entry, &finder->due_entries) {
        if (strcmp(entry->name.text, open->settings->name) != 0)
            continue;
        if (entry->run_at != NEVER)
            open->gathers_until = MIN(open->gathers_until, round->now + entry->run_at - round->wall);
        if (!is_due(entry, round))
            continue;
        any_due = true;
        bool go_with_lane =
            lanes_have_work && open->settings->ordered && strcmp(entry->category.text, ORDERED_CATEGORY) == 0;
        Offer offer = offer_for(open, WORK_WAITING_JOBS, entry - finder->due_entries.items);
        offer.category = live_category(finder, entry->category.text, open->category);
        offer.queue_workers = offer.category == open->category ? open->workers : INT64_MAX;
        offer.own_workers = finder->suspended || go_with_lane ? 0
                            : open->settings->ordered         ? 1
                                                              : category_workers(offer.category, open->settings);
        Assignment *chosen = scheduler_offer(finder->scheduler, &offer);
        if (!chosen)
            continue;
        chosen->queue = open->queue;
        chosen->waiting_category = entry->category;
        chosen->workers = offer.own_workers;
    }
    return any_due;
}

/* Exchanges also record the answers of a queue that is paused, has left the configuration or has lost its category. */
static SenderState offer_exchange(WorkFinder *finder, Queue *queue, const QueueConfig *settings, Category *category)
{
    Sender **sender = &finder->queues.items[queue_index(queue)].sender;
    bool has_url = settings && settings->target.sends_requests;
    if (!*sender && has_url)
        *sender = senders_get(finder->senders, queue);
    if (!*sender)
        return (SenderState){0};
    SenderState state = sender_state(*sender, has_url);
    Offer offer = {{WORK_LEASE_EXCHANGE, queue_index(queue)},
                   category ? category : live_category(finder, "Default", NULL),
                   settings ? settings->priority : 0,
                   .own_workers = 1,
                   .is_apart = true,
                   .not_before = state.exchange_at};
    Assignment *chosen = scheduler_offer(finder->scheduler, &offer);
    if (chosen) {
        chosen->queue = queue;
        chosen->sender = *sender;
    }
    return state;
}

static void offer_queue(WorkFinder *finder, Round *round, size_t index)
{
    Queue *queue = queues_at(finder->process->queues, index);
    KnownQueue *known = &finder->queues.items[index];
    if (round->now < known->skip_until && !round->is_lull && !queue_has_waiters(queue)) {
        round->any_work = true;
        round->wake = MIN(round->wake, known->gathers_until);
        return;
    }
    AUTO(QueueView) view = queue_view(queue);
    const QueueConfig *settings = view->settings;
    Category *category = settings ? queue_category(finder, queue, settings) : NULL;
    SenderState sender = offer_exchange(finder, queue, settings, category);
    if (!category)
        return;
    OpenQueue open = {queue, settings, category, category_workers(category, settings), NEVER};
    queue_set_workers(queue, (int)MIN(MIN(open.workers, (int64_t)finder->slots), category->limits.max_active_workers));
    if (queue_is_paused(queue) || queue_is_blocked_by(queue, BLOCKED_BY_RECOVERY))
        return;

    /* Requests wait in weir.jobs. Past `capacity`, further jobs stay in their lanes, so that the queue fills up. */
    bool is_backed_up = sender.has_due && queue_waiting_bytes(queue) >= settings->capacity;
    bool lanes_have_work = offer_lanes(finder, round, &open, !finder->suspended && !is_backed_up);
    bool jobs_are_due = offer_waiting_jobs(finder, round, &open, lanes_have_work);
    if (finder->ready.list.count && !finder->ready.has_work_soon && !known->sender &&
        open.gathers_until > round->now + 2 * SKIP_TIME)
        *known = (KnownQueue){.skip_until = round->now + SKIP_TIME, open.gathers_until};
    bool can_send = sender.has_due && !queue_is_blocked_by(queue, BLOCKED_BY_RECEIVER);
    if (lanes_have_work || jobs_are_due || scheduler_is_running(finder->scheduler, index) || can_send ||
        sender.has_requests)
        round->any_work = true;
    else if (queue_is_blocked_by(queue, BLOCKED_BY_BATCH))
        queue_set_blocked(queue, BLOCKED_BY_BATCH, NULL);
}

static Round offer_all(WorkFinder *finder)
{
    uint64_t version = process_config_version(finder->process);
    if (version != finder->config_version) {
        AUTO(Config) config = process_config(finder->process);
        categories_configure(&finder->categories, config);
        finder->config_version = version;
    }
    while (finder->queues.count < queues_count(finder->process->queues))
        VECTOR_PUSH(&finder->queues, (KnownQueue){0});
    Micros now = clock_monotonic(), lull_at = finder->process->posted_at + LULL;
    Round round = {now, clock_wall(), now < lull_at ? lull_at : NEVER, finder->process->installation, now >= lull_at};
    scheduler_begin_round(finder->scheduler, round.now);
    for (size_t i = 0; i < finder->queues.count; i++)
        offer_queue(finder, &round, i);
    return round;
}

static DueEntry *entry_of(WorkFinder *finder, WorkId work)
{
    return work.kind == WORK_WAITING_JOBS ? &finder->due_entries.items[work.number] : NULL;
}

bool work_next(WorkFinder *finder, Assignment *assignment, Micros *wake)
{
    Round round = offer_all(finder);
    *wake = MIN(*wake, round.wake);
    if (!scheduler_pick(finder->scheduler, assignment, wake))
        return false;
    assignment->installation = round.installation;
    DueEntry *entry = entry_of(finder, assignment->work);
    if (entry)
        entry->run_at = NEVER;
    return true;
}

bool work_is_left(WorkFinder *finder)
{
    return offer_all(finder).any_work;
}

void work_finish(WorkFinder *finder, const Assignment *assignment, const Report *report)
{
    AUTO(QueueView) view = queue_view(assignment->queue);
    scheduler_finish(finder->scheduler, assignment, report, view->settings ? view->settings->rest : 0,
                     clock_monotonic());
    finder->queues.items[assignment->work.queue].skip_until = 0;
    DueEntry *entry = entry_of(finder, assignment->work);
    if (entry && report->status != BATCH_COMMITTED && report->status != BATCH_EMPTY)
        entry->run_at = 0;
}
