/* Sends the shards' changes to their catalogs as one pipeline, and hands each reply to its handler. */
#include "sync.h"

#include "catalog.h"
#include "health.h"
#include "metrics/metrics.h"
#include "order.h"

typedef enum {
    COMMAND_RESTORE,
    COMMAND_FENCE,
    COMMAND_TRIM,
    COMMAND_FORGET,
    COMMAND_CLEAR,
    COMMAND_INSTALLATION,
    COMMAND_POLL
} CommandKind;

typedef struct {
    CommandKind kind;
    Shard *shard;
    LaneId lane;
    uint64_t hint_jobs; /* the position that a trim sent */
} SyncCommand;

typedef struct {
    Session *session;
    Pipeline pipeline;
    VECTOR(SyncCommand) commands; /* one for each in the pipeline */
    Micros sent_at;
    bool grown;
} RedisSync;

static void sync_free(RedisSync *sync)
{
    pipeline_free(&sync->pipeline);
    VECTOR_FREE(&sync->commands);
}
DEFINE_SCOPED(RedisSync, sync_free)

/* Empties the list. */
static void add_for_entries(RedisSync *sync, Shard *shard, CommandKind kind, Span operation, CatalogEntries *entries)
{
    VECTOR_EACH (entry, entries) {
        SCOPED(Buffer) text = {0};
        catalog_format_entry(entry, &text);
        pipeline_add_script(&sync->pipeline, WORDS(span_of(shard->catalog), operation, NUMBER(entry->id),
                                                   buffer_span(&text), NUMBER(clock_wall())));
        VECTOR_PUSH(&sync->commands, (SyncCommand){kind, shard, entry->id, entry->hint.jobs});
    }
    entries->count = 0;
}

static void add_for_claim(RedisSync *sync, Shard *shard, CommandKind kind, Span operation, RingClaim claim)
{
    pipeline_add_script(&sync->pipeline, WORDS(span_of(shard->catalog), operation, NUMBER(claim.fingerprint),
                                               NUMBER(claim.since), NUMBER(clock_wall())));
    VECTOR_PUSH(&sync->commands, (SyncCommand){kind, shard});
}

static void add_commands(RedisSync *sync, Shard *shard)
{
    LOCKED(&shard->owner->spool->lock);
    add_for_entries(sync, shard, COMMAND_RESTORE, SPAN("restore"), &shard->restores);
    size_t before = sync->commands.count; /* a poll after a failed restore would list it again, without end */
    if (order_needs_fence(shard) && !shard->fence_failed)
        add_for_claim(sync, shard, COMMAND_FENCE, SPAN("fence"), shard->owner->claim);
    add_for_entries(sync, shard, COMMAND_TRIM, SPAN("trim"), &shard->trims);
    add_for_entries(sync, shard, COMMAND_FORGET, SPAN("forget"), &shard->forgotten);
    if (shard->clearing.fingerprint)
        add_for_claim(sync, shard, COMMAND_CLEAR, SPAN("clear"), shard->clearing);
    shard->clearing = (RingClaim){0};
    if (shard->next_installation) {
        pipeline_add_script(&sync->pipeline, WORDS(span_of(shard->catalog), SPAN("set_installation"),
                                                   NUMBER(shard->installation), NUMBER(shard->next_installation)));
        VECTOR_PUSH(&sync->commands, (SyncCommand){COMMAND_INSTALLATION, shard});
        shard->next_installation = 0;
    }
    if (shard->needs_poll || sync->commands.count > before) {
        pipeline_add(&sync->pipeline, WORDS(SPAN("HGETALL"), span_of(shard->catalog)));
        VECTOR_PUSH(&sync->commands, (SyncCommand){COMMAND_POLL, shard});
    }
    shard->needs_poll = false;
}

static void report_lost_jobs(const SyncCommand *restore, long long missing)
{
    metrics_add(METRIC_STORE_FAILURES, 1);
    log_error(
        "queue %s: Redis server %s has lost the last %lld jobs. Those that were not yet written become failed rows",
        restore->shard->owner->spool->queue, restore->shard->server->name, missing);
}

/* A trim answers with the time at which the first job past its position was accepted. */
static void merge_age(const SyncCommand *trim, const redisReply *reply)
{
    Spool *spool = trim->shard->owner->spool;
    uint64_t accepted_at = 0;
    reply_numbers(reply_text(reply).data, &accepted_at, 1);
    LOCKED(&spool->lock);
    RedisLane *lane = redis_lane(spool_find(spool, trim->lane));
    if (!lane || !lane_has_pending(&lane->base) || lane->base.info.position.start.jobs != trim->hint_jobs)
        return;
    lane->age_known = true;
    if (accepted_at)
        lane->base.info.waiting_since = lane->base.last_read_at = (Micros)accepted_at;
}

static void merge_poll(RedisSync *sync, Shard *shard, const redisReply *fields)
{
    Spool *spool = shard->owner->spool;
    bool has_vanished = false;
    pthread_mutex_lock(&spool->lock);
    sync->grown |= catalog_merge(shard, fields, sync->sent_at, &has_vanished);
    pthread_mutex_unlock(&spool->lock);
    if (has_vanished)
        log_warning("queue %s: Redis server %s has lost data. All the jobs that weir knew of there had been written",
                    spool->queue, shard->server->name);
    session_recover_shard(sync->session, shard);
}

static void handle_error(RedisSync *sync, const SyncCommand *command, Error *err)
{
    Shard *shard = command->shard;
    pthread_mutex_lock(&shard->owner->spool->lock);
    shard->fence_failed |= command->kind == COMMAND_FENCE;
    shard->reachable &= command->kind != COMMAND_POLL;
    pthread_mutex_unlock(&shard->owner->spool->lock);
    session_fail_shard(sync->session, shard, err);
}

static bool confirm_new_jobs(RedisSync *sync, Error *err)
{
    Session *session = sync->session;
    int64_t replicas = durability_replicas_for_reads(&session->facts, session->settings);
    const Shard *grown = NULL;
    for (size_t i = 0; replicas && !grown && i < sync->commands.count; i++) {
        const SyncCommand *command = &sync->commands.items[i];
        LOCKED(&command->shard->owner->spool->lock);
        if (command->kind == COMMAND_POLL && catalog_has_new_jobs(command->shard, sync->pipeline.replies.items[i]))
            grown = command->shard;
    }
    return !grown || health_confirm_reads(session->connection, grown->catalog, replicas, err);
}

bool sync_catalogs(Session *session, const Shards *shards)
{
    SCOPED(RedisSync) sync = {session};
    VECTOR_EACH (shard, shards)
        add_commands(&sync, *shard);
    if (!sync.commands.count)
        return false;
    Error err;
    sync.sent_at = clock_monotonic();
    if (!connection_execute(session->connection, &sync.pipeline, &err) || !confirm_new_jobs(&sync, &err)) {
        session_fail(session, &err);
        return false;
    }
    VECTOR_EACH (command, &sync.commands) {
        const redisReply *reply = pipeline_next(&sync.pipeline, &err);
        if (!reply)
            handle_error(&sync, command, &err);
        else if (command->kind == COMMAND_RESTORE && reply->integer)
            report_lost_jobs(command, reply->integer);
        else if (command->kind == COMMAND_TRIM)
            merge_age(command, reply);
        else if (command->kind == COMMAND_POLL)
            merge_poll(&sync, command->shard, reply);
    }
    return sync.grown;
}
