/*
 * Stores the waiting appends of many queues in one round trip, which lets Redis sync them together.
 *
 * If no reply comes, the groups are in doubt: the server may have them, so no other server may be given them. Each
 * carries its shard's writer id and a sequence number, and the server keeps a receipt of the last one. So the thread
 * reconnects and sends them again, and a group that was stored gets its first answer.
 *
 * After a restart or a failover, a missing receipt proves nothing: a worker may have written the jobs before the server
 * lost them. Storing them again could then repeat rows, so their posts fail as being in doubt.
 */
#include "append.h"

#include "group.h"
#include "health.h"
#include "metrics/metrics.h"
#include "order.h"
#include "route.h"
#include "sync.h"

#include <poll.h>

enum { MAX_ROUND_BYTES = 4 << 20, IN_DOUBT_RETRY_MS = 50 };
static const Micros IN_DOUBT_TIMEOUT = 5 * SECOND;

typedef struct {
    Shard *shard;
    MessageList messages; /* empty once they have been failed or rerouted */
    RecordGroup group;
} Write;

/* The writes of one round trip, at most one for each shard. */
typedef struct {
    Session *session;
    VECTOR(Write) writes;
    size_t bytes;
    bool in_doubt;  /* they have been sent before */
    bool may_store; /* if not, only their receipts are looked up */
} RoundTrip;

static void round_free(RoundTrip *round)
{
    VECTOR_EACH (write, &round->writes)
        group_free(&write->group);
    VECTOR_FREE(&round->writes);
}
DEFINE_SCOPED(RoundTrip, round_free)

static MessageList take_appends(Shard *shard, uint64_t *ring)
{
    RedisSpool *redis = shard->owner;
    LOCKED(&redis->spool->lock);
    if (shard->waiting.first && redis->spool->limits.ordered) {
        Error err = {0};
        *ring = redis->claim.fingerprint;
        if (!order_permits(shard, &err)) {
            if (!err.kind && redis->stopping)
                error_set(&err, ERROR_STOPPING, "weir is stopping");
            if (err.kind)
                spool_fail_appends(redis->spool, messages_take_all(&shard->waiting), &err);
            return (MessageList){0};
        }
    }
    MessageList messages = spool_take_group(redis->spool, &shard->waiting, GROUP_MAX_BYTES).messages;
    if (shard->waiting.first)
        shard_wake(shard);
    return messages;
}

static void add_write(RoundTrip *round, Shard *shard)
{
    Write write = {shard};
    write.messages = take_appends(shard, &write.group.ring);
    if (!write.messages.first)
        return;
    for (Message *message = write.messages.first; message; message = message->next)
        group_add(&write.group, &append_of(message)->job);
    shard->sequence++;
    round->bytes += write.group.records.size;
    VECTOR_PUSH(&round->writes, write);
}

static void fail_write(Write *write, const Error *err)
{
    Spool *spool = write->shard->owner->spool;
    LOCKED(&spool->lock);
    spool_fail_appends(spool, messages_take_all(&write->messages), err);
}

static void fail_in_doubt(Write *write, const Error *cause)
{
    Error err = cause ? *cause : (Error){0};
    if (!cause)
        error_set(&err, ERROR_SYSTEM, "Redis server %s stopped answering", write->shard->server->name);
    err.kind = ERROR_SYSTEM;
    append_note_in_doubt(&err);
    fail_write(write, &err);
}

static void reroute(Write *write, bool poll_first)
{
    LOCKED(&write->shard->owner->spool->lock);
    if (poll_first)
        shard_request_poll(write->shard);
    route_again(write->shard->owner, messages_take_all(&write->messages));
}

static void acknowledge(Write *write)
{
    for (Message *message = write->messages.first; message; message = message->next) {
        Append *append = append_of(message);
        append->lane = write->group.lane;
        append->job.start = offset_add(write->group.start, append->job.start);
        append->job.end = offset_add(write->group.start, append->job.end);
    }
    message_list_return(messages_take_all(&write->messages));
}

/* Leaves the messages in the write if they were stored, unless there is a reason why they are `not_durable`. */
static void handle_reply(RoundTrip *round, Write *write, Pipeline *pipeline, const Error *not_durable)
{
    Error err;
    Spool *spool = write->shard->owner->spool;
    const redisReply *reply = pipeline_next(pipeline, &err);
    if (!reply && round->session->connection) /* else the whole server has just failed */
        session_fail_shard(round->session, write->shard, &err);
    if (round->in_doubt && (!reply || reply->type == REDIS_REPLY_INTEGER)) {
        fail_in_doubt(write, NULL);
    } else if (!reply) {
        reroute(write, false);
    } else if (reply->type == REDIS_REPLY_NIL) { /* the server follows another ring than this process thought */
        reroute(write, true);
    } else if (not_durable) {
        fail_in_doubt(write, not_durable);
    } else if (!group_read_reply(write->shard, &write->group, reply, &err)) {
        session_fail_shard(round->session, write->shard, &err);
        fail_write(write, &err);
    } else {
        LOCKED(&spool->lock);
        spool->unacknowledged -= (int64_t)write->group.size.bytes;
    }
}

/* A node runs no command that it redirects. Those writes wait for the next node, and only the others are in doubt. */
static void take_out_refused(RoundTrip *round, const Pipeline *pipeline)
{
    size_t kept = 0;
    for (size_t i = 0; i < round->writes.count; i++) {
        Write *write = &round->writes.items[i];
        if (pipeline->replies.items[i]->type == REDIS_REPLY_STRING) {
            round->writes.items[kept++] = *write;
        } else {
            reroute(write, false);
            group_free(&write->group);
        }
    }
    round->writes.count = kept;
}

/* Fails, with the connection broken, if the writes are in doubt. */
static bool send_writes(RoundTrip *round, Error *err)
{
    SCOPED(Pipeline) pipeline = {0};
    VECTOR_EACH (write, &round->writes) {
        Shard *shard = write->shard;
        SCOPED(Buffer) header = {0};
        group_describe(shard, &write->group, &header);
        pipeline_add_script(&pipeline, WORDS(span_of(shard->catalog), SPAN("append"), buffer_span(&header),
                                             buffer_span(&write->group.records), NUMBER(shard->writer),
                                             NUMBER(shard->sequence), NUMBER(round->may_store)));
    }
    Session *session = round->session;
    health_add_queries(&pipeline, &session->facts, session->settings);
    bool executed = connection_execute(session->connection, &pipeline, err);
    bool is_redirected = connection_is_redirected(session->connection);
    if (is_redirected && !round->in_doubt)
        take_out_refused(round, &pipeline);
    if (is_redirected || pipeline.replies.count < pipeline.commands)
        return false;
    bool is_durable = executed && health_confirm_writes(session->connection, &pipeline, round->writes.count,
                                                        &session->facts, session->settings, err);
    if (executed && connection_is_broken(session->connection)) /* a replica that took over may have the receipts */
        return false;
    if (!is_durable)
        session_fail(session, err);
    VECTOR_EACH (write, &round->writes)
        handle_reply(round, write, &pipeline, is_durable ? NULL : err);
    return true;
}

/* Without INFO a failover cannot be seen. It is assumed wherever there may be replicas. */
static bool has_same_history(const Session *session, Span earlier_id)
{
    return span_equal(buffer_span(&session->replication_id), earlier_id) &&
           (earlier_id.size || (session->settings.replicas <= 0 && !session->facts.is_supervised));
}

static void resolve_in_doubt(RoundTrip *round)
{
    Session *session = round->session;
    SCOPED(Buffer) earlier_id = {0};
    buffer_add(&earlier_id, buffer_span(&session->replication_id));
    round->in_doubt = true;
    for (Micros deadline = clock_monotonic() + IN_DOUBT_TIMEOUT; clock_monotonic() < deadline;) {
        Error err;
        if (session_connect(session, &err)) {
            round->may_store = round->may_store && has_same_history(session, buffer_span(&earlier_id));
            if (send_writes(round, &err))
                return;
        }
        session_fail(session, &err);
        poll(NULL, 0, IN_DOUBT_RETRY_MS);
    }
    VECTOR_EACH (write, &round->writes)
        fail_in_doubt(write, NULL);
}

/* A new lane is held until a poll has listed it. Polling before the 202 lets its jobs be written at once. */
static void poll_new_lanes(RoundTrip *round)
{
    Shards shards = {0};
    VECTOR_EACH (write, &round->writes) {
        LOCKED(&write->shard->owner->spool->lock);
        if (write->messages.first && write->shard->needs_poll)
            VECTOR_PUSH(&shards, write->shard);
    }
    if (round->session->connection)
        sync_catalogs(round->session, &shards);
    VECTOR_FREE(&shards);
}

static void run_round(RoundTrip *round)
{
    Error err;
    Micros began = clock_monotonic();
    if (send_writes(round, &err)) {
        metrics_observe(METRIC_SYNC_TIME, clock_monotonic() - began);
    } else {
        session_fail(round->session, &err);
        if (round->writes.count)
            resolve_in_doubt(round);
    }
    poll_new_lanes(round);
    VECTOR_EACH (write, &round->writes)
        acknowledge(write);
}

void append_waiting(Session *session, const Shards *shards)
{
    for (size_t next = 0; next < shards->count && session->connection;) {
        SCOPED(RoundTrip) round = {session, .may_store = true};
        while (next < shards->count && round.bytes < MAX_ROUND_BYTES)
            add_write(&round, shards->items[next++]);
        if (round.writes.count)
            run_round(&round);
    }
}
