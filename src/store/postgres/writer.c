/*
 * Sends the appends that wait as one call, and tries PostgreSQL again while that fails. While a call is on its way,
 * later ones follow it on the same connection, so a request waits for one round trip and not for two.
 *
 * The thread works in turns. A turn sends the plain appends, then the multi-queue appends, and waits for every reply.
 */
#include "writer.h"

#include "append.h"
#include "util/system.h"

/* After so long, the clients get their refusals. The call itself goes on while its backend is seen to work. */
#define APPEND_TIMEOUT (5 * SECOND)
#define RETRY_INTERVAL (250 * MILLISECOND)
/* For appends that have met another process's claim. */
#define CLAIM_INTERVAL (20 * MILLISECOND)
/* Maintenance watches the backends twice a second, unless it has no connection or this build is too old. */
#define UNWATCHED_TIME (10 * SECOND)

/* How long to wait for a reply before the next call is sent without it. */
#define CALL_INTERVAL (2 * MILLISECOND)
/* A turn adds no call after this, since a spool can close only between turns. */
#define MAX_TURN (100 * MILLISECOND)

enum { MULTI_QUEUE_CALL_BYTES = 8 * BLOCK_BYTES, MAX_CALLS = 4 };

typedef VECTOR(Spool *) ScheduledSpools;

struct PostgresWriter {
    PostgresStore *store;
    Wakeup wakeup;
    atomic_bool is_failing, hurries, stopping;

    /* The thread's own: */
    Pg *pg;
    BackendSlot *slot;
    VECTOR(AppendCall) calls; /* that are under way, the oldest first */
    size_t turns;

    pthread_mutex_t lock; /* guards the rest; taken after a spool's */
    bool has_thread;
    pthread_t thread;
    ScheduledSpools scheduled;
    Error failure;
    MessageList multi_queue;          /* multi-queue appends that wait */
    bool holds_multi_queue;           /* some wait, or belong to the current turn */
    pthread_cond_t multi_queue_ended; /* signalled when that is no longer so */
};

PostgresWriter *writer_new(PostgresStore *store)
{
    PostgresWriter *writer = NEW(PostgresWriter);
    *writer = (PostgresWriter){store, .lock = PTHREAD_MUTEX_INITIALIZER, .multi_queue_ended = PTHREAD_COND_INITIALIZER};
    wakeup_open(&writer->wakeup);
    return writer;
}

void writer_free(PostgresWriter *writer)
{
    writer->stopping = true;
    wakeup_signal(&writer->wakeup);
    if (writer->has_thread)
        pthread_join(writer->thread, NULL);
    VECTOR_FREE(&writer->scheduled);
    VECTOR_FREE(&writer->calls);
    wakeup_close(&writer->wakeup);
    free(writer);
}

void writer_hurry(PostgresWriter *writer)
{
    writer->hurries = true;
}

bool writer_is_healthy(PostgresWriter *writer, Error *why_not)
{
    if (!writer->is_failing)
        return true;
    LOCKED(&writer->lock);
    *why_not = writer->failure;
    return false;
}

static void take_scheduled(PostgresWriter *writer, ScheduledSpools *spools)
{
    LOCKED(&writer->lock);
    VECTOR_EACH (spool, &writer->scheduled)
        VECTOR_PUSH(spools, *spool);
    writer->scheduled.count = 0;
}

/* Keeps each spool scheduled if appends still wait there. Returns whether it kept any. */
static bool reschedule(PostgresWriter *writer, ScheduledSpools spools)
{
    bool kept_any = false;
    VECTOR_EACH (each, &spools) {
        Spool *spool = *each;
        PostgresSpool *state = postgres_spool(spool);
        LOCKED(&spool->lock);
        state->is_scheduled = false;
        kept_any |= writer_schedule(writer, spool) != NULL;
        pthread_cond_broadcast(&state->unscheduled);
    }
    VECTOR_FREE(&spools);
    return kept_any;
}

static void fail_waiting(Spool *spool, const Error *failure)
{
    LOCKED(&spool->lock);
    spool_fail_appends(spool, messages_take_all(&postgres_spool(spool)->waiting), failure);
}

static MultiQueueBatch take_multi_queue(PostgresWriter *writer, size_t max_bytes)
{
    LOCKED(&writer->lock);
    return multi_queue_batch_take(&writer->multi_queue, max_bytes);
}

static bool has_waiting_multi_queue(PostgresWriter *writer)
{
    LOCKED(&writer->lock);
    return writer->multi_queue.first;
}

/* At the end of a turn: lets the spools close, unless more multi-queue appends wait. */
static void release_multi_queue(PostgresWriter *writer)
{
    LOCKED(&writer->lock);
    writer->holds_multi_queue = writer->multi_queue.first;
    if (!writer->holds_multi_queue)
        pthread_cond_broadcast(&writer->multi_queue_ended);
}

/* Refuses appends from now on, and those that wait. */
static void begin_failing(PostgresWriter *writer, const Error *cause)
{
    Error failure = {0};
    error_set(&failure, ERROR_DATABASE, "jobs of this queue are stored in PostgreSQL, which does not take them now: %s",
              error_for_log(cause).text);
    pthread_mutex_lock(&writer->lock);
    writer->failure = failure;
    pthread_mutex_unlock(&writer->lock);
    if (!atomic_exchange(&writer->is_failing, true) && !writer->stopping)
        log_warning("cannot store jobs in PostgreSQL: %s", error_for_log(cause).text);
    SCOPED(MultiQueueBatch) batch = take_multi_queue(writer, SIZE_MAX);
    VECTOR_EACH (first, &batch.firsts)
        multi_queue_fail(*first, &failure);
    LOCKED(&writer->store->lock);
    VECTOR_EACH (spool, &writer->store->spools)
        fail_waiting(*spool, &failure);
}

static void fail_in_doubt(AppendCall *appends, Error err)
{
    append_note_in_doubt(&err);
    append_call_fail(appends, &err);
}

static bool on_late(void *context)
{
    PostgresWriter *writer = context;
    Error late = {0};
    error_set(&late, ERROR_DATABASE,
              "PostgreSQL has not confirmed a commit in time; a synchronous standby may be away");
    begin_failing(writer, &late);
    VECTOR_EACH (call, &writer->calls)
        fail_in_doubt(call, late);
    return !writer->hurries && backend_slot_is_working(writer->slot);
}

static void disconnect(PostgresWriter *writer)
{
    if (writer->pg)
        backends_disconnect(writer->slot, TAKE(writer->pg));
}

static bool connect_if_need_be(PostgresWriter *writer, Error *err)
{
    static const char *const PRELUDE[] = {DB_BEGIN, NULL};
    PostgresStore *store = writer->store;
    if (writer->pg && pg_was_closed(writer->pg))
        disconnect(writer);
    if (writer->pg)
        return true;
    if (!store->has_connection)
        return error_set(err, ERROR_DATABASE, "db_connections leaves no connection for that; make it at least 3");
    if (clock_monotonic() > store->watched_at + UNWATCHED_TIME)
        backends_forget_lost(store->backends);
    if (!(writer->pg = backends_connect(store->backends, &writer->stopping, &writer->slot, err)))
        return false;
    pg_set_auto_transaction(writer->pg, PRELUDE);
    pg_set_timeout(writer->pg, APPEND_TIMEOUT);
    pg_on_late(writer->pg, on_late, writer);
    return true;
}

/* Takes the call. */
static void start_call(PostgresWriter *writer, AppendCall appends)
{
    VECTOR_PUSH(&writer->calls, appends);
    backend_slot_use(writer->slot, true, 0);
    db_send(&VECTOR_LAST(&writer->calls)->call);
}

static void fail_calls(PostgresWriter *writer, const Error *cause)
{
    Error failure;
    begin_failing(writer, cause);
    writer_is_healthy(writer, &failure);
    VECTOR_EACH (call, &writer->calls) {
        if (call == writer->calls.items && pg_alive(writer->pg))
            append_call_fail(call, &failure);
        else
            fail_in_doubt(call, failure);
        append_call_free(call);
    }
    writer->calls.count = 0;
}

/* Gives the oldest call once it has committed. After a failure, the appends of all calls have gone back. */
static bool await_call(PostgresWriter *writer, AppendCall *oldest, Error *err)
{
    bool stored = db_receive(&writer->calls.items->call, err);
    if (stored) {
        *oldest = *writer->calls.items;
        VECTOR_REMOVE(&writer->calls, 0);
    } else {
        fail_calls(writer, err);
    }
    backend_slot_use(writer->slot, writer->calls.count > 0, 0);
    if (!stored)
        disconnect(writer); /* a new connection finds the writable server */
    return stored;
}

/* A first call goes out even with no appends, to find out whether PostgreSQL would take some. */
static void start_appends(PostgresWriter *writer, ScheduledSpools *spools)
{
    take_scheduled(writer, spools);
    AppendCall appends = append_call_open(writer->store, writer->pg);
    size_t first = writer->turns++; /* so that a full call does not always leave out the same */
    for (size_t i = 0; i < spools->count && !append_call_is_full(&appends); i++)
        append_call_add(&appends, spools->items[(first % spools->count + i) % spools->count]);
    if (appends.blocks.count || !writer->calls.count)
        start_call(writer, appends);
    else
        append_call_free(&appends);
}

static bool may_add_call(PostgresWriter *writer, Micros turn_ends)
{
    return pg_is_direct(writer->pg) && writer->calls.count < MAX_CALLS && !writer->is_failing &&
           clock_monotonic() < turn_ends && !has_waiting_multi_queue(writer);
}

/* Adds to `spools` those that are scheduled meanwhile. Sets whether any append has met a claim. */
static bool send_plain(PostgresWriter *writer, ScheduledSpools *spools, bool *met_claim, Error *err)
{
    if (!spools->count && !writer->is_failing)
        return true;
    Micros turn_ends = clock_monotonic() + MAX_TURN, next_at = clock_monotonic() + CALL_INTERVAL;
    start_appends(writer, spools);
    while (writer->calls.count) {
        if (!*met_claim && may_add_call(writer, turn_ends) && !pg_has_reply(writer->pg, next_at)) {
            next_at = clock_monotonic() + CALL_INTERVAL;
            start_appends(writer, spools);
            continue;
        }
        SCOPED(AppendCall) appends = {0};
        if (!await_call(writer, &appends, err))
            return false;
        *met_claim |= !append_call_finish(&appends);
    }
    return true;
}

/* These get a call of their own: one refusal undoes the whole call, which must not take plain appends with it. */
static bool send_multi_queue(PostgresWriter *writer, bool *met_claim, Error *err)
{
    if (!has_waiting_multi_queue(writer))
        return true;
    AppendCall call = append_call_open(writer->store, writer->pg);
    append_call_add_multi_queue(&call, take_multi_queue(writer, MULTI_QUEUE_CALL_BYTES));
    start_call(writer, call);
    SCOPED(AppendCall) appends = {0};
    if (!await_call(writer, &appends, err))
        return false;
    MessageList again = {0};
    *met_claim |= !append_call_finish_multi_queue(&appends, &again);
    LOCKED(&writer->lock);
    for (Message *message; (message = message_list_take(&again));)
        message_list_add(&writer->multi_queue, message);
    return true;
}

/* Returns the monotonic time of the next turn, unless an append comes first. */
static Micros take_turn(PostgresWriter *writer)
{
    ScheduledSpools spools = {0};
    take_scheduled(writer, &spools);
    if (!spools.count && !writer->is_failing && !has_waiting_multi_queue(writer))
        return NEVER;
    Error err = {0};
    bool met_claim = false, connected = connect_if_need_be(writer, &err);
    if (!connected)
        begin_failing(writer, &err);
    bool stored =
        connected && send_plain(writer, &spools, &met_claim, &err) && send_multi_queue(writer, &met_claim, &err);
    if (stored && atomic_exchange(&writer->is_failing, false))
        log_info("PostgreSQL stores jobs again");
    bool has_more = reschedule(writer, spools);
    release_multi_queue(writer);
    has_more |= has_waiting_multi_queue(writer);
    return !stored    ? clock_monotonic() + RETRY_INTERVAL
           : has_more ? clock_monotonic() + met_claim * CLAIM_INTERVAL
                      : NEVER;
}

static void *run(void *argument)
{
    PostgresWriter *writer = argument;
    while (!writer->stopping)
        wakeup_wait(&writer->wakeup, take_turn(writer));
    disconnect(writer);
    return NULL;
}

/* Needs the lock. */
static void ensure_thread(PostgresWriter *writer)
{
    if (!writer->has_thread)
        writer->thread = system_thread("weir-postgres", run, writer);
    writer->has_thread = true;
}

void writer_add_multi_queue(PostgresWriter *writer, Append *first)
{
    LOCKED(&writer->lock);
    message_list_add(&writer->multi_queue, &first->message);
    writer->holds_multi_queue = true;
    ensure_thread(writer);
    wakeup_signal(&writer->wakeup);
}

void writer_await_multi_queue(PostgresWriter *writer)
{
    LOCKED(&writer->lock);
    while (writer->holds_multi_queue)
        pthread_cond_wait(&writer->multi_queue_ended, &writer->lock);
}

Wakeup *writer_schedule(PostgresWriter *writer, Spool *spool)
{
    PostgresSpool *state = postgres_spool(spool);
    if (state->is_scheduled || !state->waiting.first)
        return NULL;
    state->is_scheduled = true;
    LOCKED(&writer->lock);
    VECTOR_PUSH(&writer->scheduled, spool);
    ensure_thread(writer);
    return &writer->wakeup;
}
