/*
 * A request is waiting (leased, for a slot), under way, or ended (for the next exchange). An exchange takes a few round
 * trips, so for a quick receiver a sender leases more requests than it has slots: as many as it expects to start within
 * LOOK_AHEAD. Those that have to wait much longer are given back, so that they can be cancelled or sent by others.
 */
#include "sender.h"

#include "metrics/attempts.h"

#define LOOK_AHEAD (50 * MILLISECOND)
#define MAX_WAIT_FOR_SLOT (250 * MILLISECOND)
enum { MAX_AHEAD = 500, MAX_AHEAD_BYTES = 4 << 20 };
/* While enough requests are waiting, answers are gathered for this long. */
#define MAX_RECORD_DELAY (25 * MILLISECOND)
/* A lease must outlast several renewals. */
#define MIN_LEASE (2 * SECOND)
/* Pauses before the next lease: when no slot is free, the shortest, and the longest that `rate` causes. */
#define FULL_PAUSE (250 * MILLISECOND)
#define MIN_PAUSE (5 * MILLISECOND)
#define MAX_RATE_PAUSE SECOND
/* Between tries to reach a receiver. */
#define FIRST_PROBE_PAUSE (100 * MILLISECOND)
#define MAX_PROBE_PAUSE (2 * SECOND)
/* Until vacuum, the index of weir.jobs begins with requests that have ended. For this long, a search skips them. */
#define CURSOR_LIFE SECOND

struct Sender {
    Senders *senders;
    Queue *queue;
    HttpChannel *channel; /* from the first exchange on */
    QueueView *view;      /* only exchanges use it */

    pthread_mutex_t lock; /* guards the rest. Times are monotonic unless they say otherwise */
    UrlRequests waiting, under_way, ended;
    bool is_exchanging;
    bool was_due; /* requests were due when the exchange began */
    size_t slots;
    size_t low_water; /* with no more waiting requests than this, answers are recorded at once */
    Micros first_ended_at;
    Micros latency; /* a moving average; 0 until known */
    Micros due_at;  /* wall */
    Micros lease_at, lease_duration, renewed_at;
    Micros cursor, cursor_until;
    Micros probe_at, probe_pause; /* the pause is 0 while the receiver can be reached */
};

struct Senders {
    Process *process;
    atomic_bool suspended;
    pthread_mutex_t lock;
    VECTOR(Sender *) list; /* under lock */
};

/* Moves the first `count` requests to the end of another list. */
static void move_requests(UrlRequests *from, size_t count, UrlRequests *to)
{
    for (size_t i = 0; i < from->count; i++)
        if (i < count)
            VECTOR_PUSH(to, from->items[i]);
        else
            from->items[i - count] = from->items[i];
    from->count -= count;
}

static void free_requests(UrlRequests *requests)
{
    VECTOR_EACH (request, requests)
        url_request_free(*request);
    VECTOR_FREE(requests);
    *requests = (UrlRequests){0};
}

static bool may_send(const Sender *sender)
{
    return !sender->senders->suspended && !queue_is_paused(sender->queue) &&
           !queue_is_blocked_by(sender->queue, BLOCKED_BY_RECOVERY) &&
           !queue_is_blocked_by(sender->queue, BLOCKED_BY_CATEGORY);
}

/* Under lock. */
static bool has_requests(const Sender *sender)
{
    return sender->waiting.count + sender->under_way.count + sender->ended.count || sender->is_exchanging;
}

/* Under lock. */
static Micros next_record_time(const Sender *sender)
{
    if (!sender->ended.count)
        return NEVER;
    return sender->first_ended_at + (sender->waiting.count > sender->low_water ? MAX_RECORD_DELAY : 0);
}

/* Under lock. Gives back the first `count` waiting requests. */
static void give_back(Sender *sender, size_t count)
{
    if (!sender->ended.count)
        sender->first_ended_at = clock_monotonic();
    move_requests(&sender->waiting, count, &sender->ended);
}

/* Under lock. */
static void start_requests(Sender *sender)
{
    size_t slots = MIN(sender->slots, (size_t)http_channel_share(sender->channel));
    while (sender->waiting.count && sender->under_way.count < slots) {
        UrlRequest *request = sender->waiting.items[0];
        if (request->result.was_sent || clock_monotonic() >= request->start_by || !may_send(sender)) {
            give_back(sender, 1);
            continue;
        }
        move_requests(&sender->waiting, 1, &sender->under_way);
        metrics_begin_attempt(queue_name(sender->queue));
        http_channel_send(sender->channel, &request->http);
    }
}

/* Under lock. */
static void note_reachable(Sender *sender)
{
    if (sender->probe_pause)
        queue_set_blocked(sender->queue, BLOCKED_BY_RECEIVER, NULL);
    sender->probe_pause = sender->probe_at = 0;
}

/* Under lock. From now on one request at a time is tried, after a pause. */
static void note_unreachable(Sender *sender, const char *reason)
{
    queue_set_blocked(sender->queue, BLOCKED_BY_RECEIVER, reason);
    if (clock_monotonic() >= sender->probe_at)
        sender->probe_pause = MIN(MAX(2 * sender->probe_pause, FIRST_PROBE_PAUSE), MAX_PROBE_PAUSE);
    sender->probe_at = clock_monotonic() + sender->probe_pause;
    give_back(sender, sender->waiting.count);
}

static void on_end(HttpRequest *http, const HttpReply *reply)
{
    UrlRequest *request = (UrlRequest *)http;
    Sender *sender = request->sender;
    request->result = webhook_result(reply);
    const WebhookResult *result = &request->result;
    metrics_end_attempt(queue_name(sender->queue), attempt_result(webhook_is_delivered(result), result->was_sent),
                        reply->took);
    LOCKED(&sender->lock);
    Micros record_at = next_record_time(sender);
    size_t index = 0;
    while (sender->under_way.items[index] != request)
        index++;
    VECTOR_REMOVE(&sender->under_way, index);
    if (!sender->ended.count)
        sender->first_ended_at = clock_monotonic();
    VECTOR_PUSH(&sender->ended, request);
    if (result->was_sent) {
        sender->latency = MAX(sender->latency ? (7 * sender->latency + reply->took) / 8 : reply->took, 1);
        note_reachable(sender);
    } else {
        note_unreachable(sender, result->detail);
    }
    start_requests(sender);
    if (next_record_time(sender) < record_at)
        wakeup_signal(&sender->senders->process->work);
}

bool sender_note_due(Sender *sender, Micros run_at)
{
    LOCKED(&sender->lock);
    bool earlier = run_at < sender->due_at;
    sender->due_at = MIN(sender->due_at, run_at);
    return earlier;
}

SenderState sender_state(Sender *sender, bool has_url)
{
    LOCKED(&sender->lock);
    SenderState state = {next_record_time(sender), has_requests(sender), sender->is_exchanging && sender->was_due};
    if (sender->waiting.count)
        state.exchange_at = MIN(state.exchange_at, sender->waiting.items[0]->start_by);
    if (!has_url)
        note_reachable(sender);
    else if (sender->due_at != NEVER && may_send(sender)) {
        Micros due_in = sender->due_at - clock_wall();
        state.has_due |= due_in <= 0;
        state.exchange_at =
            MIN(state.exchange_at, MAX(clock_monotonic() + due_in, MAX(sender->lease_at, sender->probe_at)));
    }
    return state;
}

/* Under lock. */
static void give_back_overdue(Sender *sender, bool may_start)
{
    if (!sender->waiting.count || (may_start && clock_monotonic() < sender->waiting.items[0]->start_by))
        return;
    sender->latency = MAX_WAIT_FOR_SLOT; /* or they would be leased again at once */
    give_back(sender, sender->waiting.count);
}

/* Under lock. */
static LeaseTerms lease_terms(const Sender *sender, const QueueConfig *settings, bool may_start)
{
    LeaseTerms terms = {
        .queue = queue_name(sender->queue),
        .process = sender->senders->process->name,
        .concurrency = settings->target.sends_requests ? settings->concurrency : (int64_t)sender->under_way.count,
        .ahead = sender->latency && !sender->probe_pause ? LOOK_AHEAD / sender->latency : 0,
        .max_ahead = MAX_AHEAD,
        .max_ahead_bytes = MAX_AHEAD_BYTES,
        .spacing = settings->rate.count ? MAX(settings->rate.period / settings->rate.count, 1) : NEVER,
        .duration = MAX(settings->timeout, MIN_LEASE),
        .since = clock_monotonic() < sender->cursor_until ? sender->cursor : NEVER,
    };
    if (may_start && clock_monotonic() >= sender->probe_at)
        terms.max_slots = sender->probe_pause ? 1 : MIN(terms.concurrency, http_channel_share(sender->channel));
    VECTOR_EACH (request, &sender->under_way)
        VECTOR_PUSH(&terms.kept, (*request)->job.row_id);
    VECTOR_EACH (request, &sender->waiting) {
        VECTOR_PUSH(&terms.kept, (*request)->job.row_id);
        terms.max_ahead_bytes -= (int64_t)((*request)->job.body.data.size + (*request)->job.kept.body.size);
    }
    VECTOR_EACH (request, &sender->ended)
        terms.unused += !(*request)->result.was_sent;
    if (terms.unused)
        terms.since = NEVER;
    return terms;
}

const QueueView *sender_update_view(Sender *sender)
{
    AUTO(QueueView) view = queue_view(sender->queue);
    if (view->settings) {
        QueueView *old = sender->view;
        sender->view = view;
        view = old;
    }
    return sender->view;
}

LeaseExchange sender_begin_exchange(Sender *sender, bool is_paused)
{
    const QueueConfig *settings = sender->view->settings;
    bool is_current = sender->view->version == queue_version(sender->queue);
    if (!sender->channel)
        sender->channel = http_channel_open();
    LOCKED(&sender->lock);
    bool may_start = is_current && settings->target.sends_requests && !is_paused && may_send(sender);
    give_back_overdue(sender, may_start);
    LeaseExchange exchange = {.terms = lease_terms(sender, settings, may_start), .lease = {.next_due = NEVER}};
    sender->is_exchanging = true;
    sender->was_due = sender->due_at <= clock_wall();
    sender->lease_duration = exchange.terms.duration;
    move_requests(&sender->ended, sender->ended.count, &exchange.ended);
    sender->due_at = NEVER;
    return exchange;
}

/* Under lock. */
static void plan_next_lease(Sender *sender, const LeaseExchange *exchange, Micros now)
{
    const RequestLease *lease = &exchange->lease;
    bool more_are_due = lease->next_due <= clock_wall(), used_cursor = exchange->terms.since != NEVER;
    sender->due_at = used_cursor && !more_are_due ? 0 : MIN(sender->due_at, lease->next_due);
    sender->cursor = lease->next_at;
    if (!more_are_due || !used_cursor)
        sender->cursor_until = more_are_due ? now + CURSOR_LIFE : 0;

    if (lease->is_full && exchange->terms.max_slots)
        sender->lease_at = now + FULL_PAUSE;
    else if (lease->rate_wait != NEVER && lease->rate_wait > 0)
        sender->lease_at = now + MIN(MAX(lease->rate_wait, 2 * MIN_PAUSE), MAX_RATE_PAUSE);
    else
        sender->lease_at = more_are_due ? now + MIN_PAUSE : 0;
    if (!more_are_due && !used_cursor && !lease->other_slots && !has_requests(sender))
        note_reachable(sender); /* nothing is blocked any more */
}

/* Under lock. */
static void take_lease(Sender *sender, LeaseExchange *exchange)
{
    Micros now = clock_monotonic(), wall = clock_wall();
    if (!exchange->terms.kept.count)
        sender->renewed_at = exchange->leased_at;
    /* A commit that took long may have used up the lease. After the commit it is renewed. */
    bool is_stale = exchange->committed_at >= exchange->leased_at + sender->lease_duration / 2;
    sender->slots = (size_t)exchange->lease.slots;
    VECTOR_EACH (each, &exchange->added) {
        UrlRequest *request = *each;
        request->sender = sender;
        request->http.on_end = on_end;
        request->start_by = is_stale ? 0 : now + MIN(MAX_WAIT_FOR_SLOT, request->job.expires_at - wall);
    }
    move_requests(&exchange->added, exchange->added.count, &sender->waiting);
    plan_next_lease(sender, exchange, now);
    start_requests(sender);
    sender->low_water = sender->waiting.count / 2;
}

void sender_end_exchange(Sender *sender, LeaseExchange *exchange, bool is_committed)
{
    {
        LOCKED(&sender->lock);
        sender->is_exchanging = false;
        if (is_committed) {
            take_lease(sender, exchange);
        } else {
            move_requests(&exchange->ended, exchange->ended.count, &sender->ended);
            sender->due_at = sender->cursor_until = 0;
        }
    }
    free_requests(&exchange->ended);
    free_requests(&exchange->added);
    VECTOR_FREE(&exchange->terms.kept);
    VECTOR_FREE(&exchange->lease.added.list);
}

Senders *senders_new(Process *process)
{
    Senders *senders = NEW(Senders);
    senders->process = process;
    pthread_mutex_init(&senders->lock, NULL);
    return senders;
}

void senders_halt(Senders *senders)
{
    senders->suspended = true;
    LOCKED(&senders->lock);
    VECTOR_EACH (sender, &senders->list)
        if ((*sender)->channel)
            http_channel_close((*sender)->channel);
}

void senders_free(Senders *senders)
{
    VECTOR_EACH (each, &senders->list) {
        Sender *sender = *each;
        free_requests(&sender->waiting);
        free_requests(&sender->under_way);
        free_requests(&sender->ended);
        if (sender->view)
            queue_view_unref(sender->view);
        pthread_mutex_destroy(&sender->lock);
        free(sender);
    }
    VECTOR_FREE(&senders->list);
    pthread_mutex_destroy(&senders->lock);
    free(senders);
}

Sender *senders_get(Senders *senders, Queue *queue)
{
    LOCKED(&senders->lock);
    VECTOR_EACH (sender, &senders->list)
        if ((*sender)->queue == queue)
            return *sender;
    Sender *sender = NEW(Sender);
    *sender = (Sender){senders, queue, .due_at = NEVER};
    pthread_mutex_init(&sender->lock, NULL);
    VECTOR_PUSH(&senders->list, sender);
    return sender;
}

void senders_suspend(Senders *senders, bool suspended)
{
    senders->suspended = suspended;
}

static bool is_idle(Sender *sender)
{
    LOCKED(&sender->lock);
    return !has_requests(sender);
}

bool senders_are_idle(Senders *senders)
{
    LOCKED(&senders->lock);
    VECTOR_EACH (sender, &senders->list)
        if (!is_idle(*sender))
            return false;
    return true;
}

static void add_renewal(Sender *sender, DbCall *call)
{
    LOCKED(&sender->lock);
    if (!has_requests(sender) || clock_monotonic() < sender->renewed_at + sender->lease_duration / 8)
        return;
    sender->renewed_at = clock_monotonic();
    db_append(call, "queues", db_text(queue_name(sender->queue)));
    db_append(call, "durations", db_interval(sender->lease_duration));
}

bool senders_renew_leases(Senders *senders, Pg *pg, Error *err)
{
    SCOPED(DbCall) call = db_process_call(pg, "renew_leases", senders->process->name);
    pthread_mutex_lock(&senders->lock);
    VECTOR_EACH (sender, &senders->list)
        add_renewal(*sender, &call);
    pthread_mutex_unlock(&senders->lock);
    return !db_appended(&call) || db_run(&call, err);
}
