/*
 * Connects to a server, tracks its failures, and finds which of its catalogs have changed.
 *
 * A failure of the server is copied to each shard, so that routing needs only the spool's lock. A server that answers
 * but cannot take jobs (it is full, evicts, or is not durable) stays connected, so that its jobs are still drained.
 */
#include "session.h"

#include "health.h"
#include "metrics/metrics.h"
#include "route.h"

#include <assert.h>

static const Micros RETRY_INTERVAL = 250 * MILLISECOND, NO_RETENTION_PERIOD = 15 * SECOND;
/* While no jobs come, nothing else shows a changed setting, or an old primary that has lost its replicas. */
static const Micros CHECK_INTERVAL = 5 * SECOND;
/* Sentinels leave an old primary writable for many seconds, so a replica that came and went must not go unseen. */
static const Micros SENTINEL_CHECK_INTERVAL = SECOND;
static const Micros MOVE_TIMEOUT = 2 * SECOND, MOVE_RETRY_INTERVAL = 25 * MILLISECOND;

Session session_of(RedisServer *server)
{
    return (Session){server, .locator = {&server->address, server->hash_slot}};
}

static void request_poll(Shard *shard)
{
    LOCKED(&shard->owner->spool->lock);
    shard_request_poll(shard);
}

/* Needs the spool's lock. */
static void refuse_jobs(Shard *shard, const Error *err)
{
    shard->failure = *err;
    shard->recovering = false;
    route_again(shard->owner, messages_take_all(&shard->waiting));
    shard_wake_siblings(shard);
}

static void disconnect(Session *session)
{
    if (!session->connection)
        return;
    if (connection_is_redirected(session->connection))
        session->moving_until = clock_monotonic() + MOVE_TIMEOUT;
    connection_close(TAKE(session->connection));
    redis_server_discard_readers(session->server);
    VECTOR_EACH (each, &session->shards) {
        Shard *shard = *each;
        LOCKED(&shard->owner->spool->lock);
        shard->reachable = false;
        shard->trims.count = shard->restores.count = 0; /* they would be out of date */
        shard_wake_siblings(shard);
    }
}

void session_close(Session *session)
{
    assert(!session->shards.count && !session->sources.count);
    disconnect(session);
    locator_free(&session->locator);
    buffer_free(&session->replication_id);
    VECTOR_FREE(&session->shards);
    VECTOR_FREE(&session->sources);
}

void session_fail(Session *session, Error *err)
{
    error_prefix(err, "Redis server %s", session->server->name);
    if (session->connection && connection_is_broken(session->connection))
        disconnect(session);
    bool is_moving = clock_monotonic() < session->moving_until;
    session->probe_at = MIN(session->probe_at, clock_monotonic() + (is_moving ? MOVE_RETRY_INTERVAL : RETRY_INTERVAL));
    if (is_moving)
        return;
    session->check_writes = true;
    if (err->kind == ERROR_FULL)
        session->server->full_until = clock_monotonic() + NO_RETENTION_PERIOD;
    bool is_new_kind = session->failure.kind != err->kind;
    if (is_new_kind || strcmp(session->failure.message, err->message) != 0)
        VECTOR_EACH (shard, &session->shards) {
            LOCKED(&(*shard)->owner->spool->lock);
            refuse_jobs(*shard, err);
        }
    session->failure = *err;
    if (is_new_kind) {
        metrics_add(METRIC_STORE_FAILURES, 1);
        log_error("%s", error_for_log(err).text);
    }
}

void session_fail_shard(Session *session, Shard *shard, Error *err)
{
    if (err->kind == ERROR_FULL) {
        session_fail(session, err);
        return;
    }
    error_prefix(err, "Redis server %s", session->server->name);
    session->probe_at = MIN(session->probe_at, clock_monotonic() + RETRY_INTERVAL);
    session->check_writes = true;
    if (!shard->failure_logged && !session->failure.kind) {
        metrics_add(METRIC_STORE_FAILURES, 1);
        log_error("queue %s: %s", shard->owner->spool->queue, error_for_log(err).text);
        shard->failure_logged = true;
    }
    LOCKED(&shard->owner->spool->lock);
    refuse_jobs(shard, err);
}

void session_recover_shard(Session *session, Shard *shard)
{
    if (!shard->recovering)
        return;
    if (shard->failure_logged)
        log_info("queue %s: Redis server %s takes jobs again", shard->owner->spool->queue, session->server->name);
    shard->recovering = shard->failure_logged = false;
    LOCKED(&shard->owner->spool->lock);
    shard->failure.kind = ERROR_NONE;
    shard->fence_failed = false;
}

/* The reply's first element is the new cursor, and the others are the keys of catalogs. */
static redisReply *fetch_changes(Session *session, Connection *connection, Span since, Error *err)
{
    SCOPED(Buffer) key = {0};
    buffer_printf(&key, "%schanges", session->server->prefix);
    redisReply *reply = connection_call_script(connection, WORDS(buffer_span(&key), SPAN("changes"), since), err);
    if (reply && reply->elements)
        reply_numbers(reply_text(reply->element[0]).data, &session->cursor, 1);
    return reply;
}

/* Starts the session's facts over. */
static Connection *open_primary(Session *session, Primary *primary, Error *err)
{
    const RedisServer *server = session->server;
    if (!locator_find(&session->locator, primary, err))
        return NULL;
    Connection *connection = locator_connect(&server->address, &primary->host, err);
    if (connection)
        health_begin(connection, &server->address, primary, &session->facts);
    return connection;
}

bool session_connect(Session *session, Error *err)
{
    assert(!session->connection);
    Primary primary;
    AUTO(Connection) connection = open_primary(session, &primary, err);
    if (connection)
        health_read_replication_id(connection, &session->replication_id);
    /* The cursor is read before the catalogs, so that no change falls between them. */
    AUTO(redisReply) changes = connection ? fetch_changes(session, connection, SPAN("+inf"), err) : NULL;
    if (!changes) {
        locator_distrust(&session->locator);
        return false;
    }
    if (session->primary.port && !host_equal(&primary.host, &session->primary))
        log_info("Redis server %s is now at %s port %d", session->server->name, primary.host.name, primary.host.port);
    session->primary = primary.host;
    redis_server_set_primary(session->server, &primary);
    session->connection = TAKE(connection);
    session->probe_at = session->moving_until = 0;
    VECTOR_EACH (shard, &session->shards) {
        (*shard)->fresh = true;
        request_poll(*shard);
    }
    return true;
}

static bool check_server(Session *session, Error *err)
{
    Durability durability = {0};
    if (!health_check_settings(session->connection, &session->facts, session->settings, &durability, err))
        return false;
    bool is_changed = durability.meaning != session->meaning;
    bool tries_write = session->check_writes || durability.wait_replicas || (is_changed && durability.wait_aof);
    if (tries_write && !health_check_writes(session->connection, session->server->prefix, durability, err))
        return false;
    if (is_changed && !session->server->is_spare)
        log_info("Redis server %s: %s", session->server->name, durability.meaning);
    session->meaning = durability.meaning;
    return true;
}

static void begin_recovery(Session *session)
{
    VECTOR_EACH (each, &session->shards) {
        Shard *shard = *each;
        LOCKED(&shard->owner->spool->lock);
        shard->recovering = shard->failure.kind != ERROR_NONE;
        if (shard->recovering)
            shard_request_poll(shard);
    }
    if (session->failure.kind)
        log_info("Redis server %s takes jobs again", session->server->name);
    session->failure.kind = ERROR_NONE;
    session->check_writes = false;
}

static bool new_connection_takes_jobs(Session *session, Error *err)
{
    Primary primary;
    AUTO(Connection) connection = open_primary(session, &primary, err);
    if (!connection)
        return false;
    Durability durability = {0};
    return health_check_settings(connection, &session->facts, session->settings, &durability, err) &&
           health_check_writes(connection, session->server->prefix, durability, err);
}

/* Returns whether a reload has changed them. */
static bool update_settings(Session *session)
{
    DurabilitySettings old = session->settings;
    session->settings = redis_server_durability(session->server);
    return old.replicas != session->settings.replicas || old.allow_loss != session->settings.allow_loss;
}

/* Whether every replica still follows it, so that none can have been promoted. */
static bool has_all_replicas(const Session *session)
{
    const ServerFacts *facts = &session->facts;
    return !session->failure.kind && facts->awaited_replicas && facts->live_replicas == facts->awaited_replicas;
}

/* Leaves a node that is no longer the primary. If nobody can say which is, the replicas still guard each write. */
static bool follow_primary(Session *session, Error *err)
{
    if (clock_monotonic() < session->locate_at || (!session->server->hash_slot && has_all_replicas(session)))
        return true;
    Primary primary;
    if (!locator_find_again(&session->locator, session->connection, &session->primary, &primary, err)) {
        session->locate_at = clock_monotonic() + CHECK_INTERVAL;
        return !connection_is_broken(session->connection);
    }
    if (host_equal(&primary.host, &session->primary)) {
        session->facts.awaited_replicas = MIN(session->facts.awaited_replicas, primary.candidates);
        session->server->is_spare = primary.is_spare;
    } else {
        disconnect(session);
        session->moving_until = clock_monotonic() + MOVE_TIMEOUT;
    }
    return true;
}

static bool probe(Session *session, Error *err)
{
    ErrorKind failure = session->failure.kind;
    if (session->connection && session->server->address.mode != REDIS_PLAIN) {
        if (!follow_primary(session, err))
            return false;
    } else if (session->connection && (failure == ERROR_SYSTEM || failure == ERROR_NOT_DURABLE)) {
        /* It may be an old primary. It is drained until the name leads elsewhere. */
        if (!new_connection_takes_jobs(session, err))
            return false;
        disconnect(session);
    }
    return (session->connection || session_connect(session, err)) && check_server(session, err);
}

void session_probe(Session *session)
{
    if (!update_settings(session) && clock_monotonic() < session->probe_at)
        return;
    Error err;
    bool is_fit = probe(session, &err), has_sentinels = session->server->address.mode == REDIS_SENTINEL;
    session->probe_at = clock_monotonic() + (has_sentinels ? SENTINEL_CHECK_INTERVAL : CHECK_INTERVAL);
    if (!is_fit)
        session_fail(session, &err);
    else if (session->check_writes)
        begin_recovery(session);
}

/* The index of the first shard whose catalog's key is not less than `key`. */
static size_t lower_bound(const Shards *shards, const char *key)
{
    size_t low = 0, high = shards->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(shards->items[middle]->catalog, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert_shard(Shards *shards, Shard *shard)
{
    size_t index = lower_bound(shards, shard->catalog);
    VECTOR_PUSH(shards, shard);
    memmove(shards->items + index + 1, shards->items + index, (shards->count - 1 - index) * sizeof(Shard *));
    shards->items[index] = shard;
}

static void remove_shard(Shards *shards, const Shard *shard)
{
    size_t index = lower_bound(shards, shard->catalog);
    while (index < shards->count && shards->items[index] != shard)
        index++;
    assert(index < shards->count);
    VECTOR_REMOVE(shards, index);
}

static void set_source(Session *session, Shard *shard, Span list)
{
    if (span_is(list, shard->source_list))
        return;
    if (shard->source_list)
        remove_shard(&session->sources, shard);
    free(TAKE(shard->source_list));
    if (list.size) {
        Buffer name = {0};
        buffer_add(&name, list);
        buffer_text(&name);
        shard->source_list = name.data;
        insert_shard(&session->sources, shard);
    }
}

void session_update_source(Session *session, Shard *shard)
{
    set_source(session, shard, shard->owner->source.list);
}

void session_add(Session *session, Shard *shard)
{
    insert_shard(&session->shards, shard);
    shard->registered = shard->fresh = shard->needs_poll = true;
    shard->failure.kind = ERROR_NONE;
    if (session->failure.kind)
        refuse_jobs(shard, &session->failure);
}

void session_remove(Session *session, Shard *shard)
{
    set_source(session, shard, SPAN(""));
    remove_shard(&session->shards, shard);
    shard->registered = false;
}

static void poll_catalog(Session *session, const char *key)
{
    const Shards *shards = &session->shards;
    for (size_t i = lower_bound(shards, key); i < shards->count && strcmp(shards->items[i]->catalog, key) == 0; i++)
        request_poll(shards->items[i]);
}

void session_find_changes(Session *session)
{
    Error err;
    uint64_t previous = session->cursor;
    AUTO(redisReply) changes = fetch_changes(session, session->connection, NUMBER(previous), &err);
    if (!changes) {
        disconnect(session);
        session_fail(session, &err);
        return;
    }
    for (size_t i = 1; i < changes->elements; i++)
        poll_catalog(session, reply_text(changes->element[i]).data);
    if (session->cursor < previous) /* the server has lost keys */
        VECTOR_EACH (shard, &session->shards)
            request_poll(*shard);
    /* A key that is deleted or restored by hand leaves nothing in weir:changes, so each poll reads one more catalog. */
    if (session->shards.count)
        request_poll(session->shards.items[session->next_sweep++ % session->shards.count]);
}
