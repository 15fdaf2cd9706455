/* Chooses the server for each append: by the ring and the hash slots where there is a key or an order, else in turn. */
#include "route.h"

#include <assert.h>
#include <xxhash.h>

/* How far along the ring a key goes to find a server that works, before it takes any. */
enum { MAX_FALLBACK_POINTS = 32 };

/* Identifies the set of servers. It fits the 53 bits of Lua's numbers, and is never 0, which stands for no ring. */
static uint64_t fingerprint_of(RedisSpool *redis)
{
    uint64_t sum = 0;
    VECTOR_EACH (shard, &redis->shards)
        if (!(*shard)->draining)
            sum += XXH64((*shard)->server->name, strlen((*shard)->server->name), 0);
    return sum >> 16 | 1;
}

void route_set_ring(RedisSpool *redis, const Ring *ring)
{
    redis->ring = ring;
    redis->claim = (RingClaim){fingerprint_of(redis), clock_wall()};
    redis->wants_fence = false;
    VECTOR_EACH (shard, &redis->shards)
        route_again(redis, messages_take_all(&(*shard)->waiting));
}

static bool takes_jobs(const Shard *shard, Error *err)
{
    if (!shard->failure.kind)
        return true;
    *err = shard->failure;
    if (err->kind != ERROR_FULL)
        err->kind = ERROR_SYSTEM;
    return false;
}

/* The next server in turn that takes jobs. */
static Shard *choose_any(RedisSpool *redis, size_t *turn, Error *err)
{
    if (!redis->ring->count)
        error_set(err, ERROR_SYSTEM, "every Redis server is draining; add one, or set draining = false for one");
    Shard *spare = NULL;
    for (size_t i = 0; i < redis->shards.count; i++) {
        Shard *shard = redis->shards.items[(*turn)++ % redis->shards.count];
        if (shard->draining || !takes_jobs(shard, err))
            continue;
        if (!shard->server->is_spare)
            return shard;
        spare = shard;
    }
    return spare;
}

/* The ring gives the section. In a cluster, the key then gives the hash slot. */
static Shard *shard_at(const RedisSpool *redis, size_t ring_index, uint64_t key)
{
    const RedisServer *server = ring_owner(redis->ring, ring_index);
    size_t i = 0;
    while (i < redis->shards.count && redis->shards.items[i]->server != server)
        i++;
    if (server->hash_slot)
        i += (key >> 32) % HASH_SLOTS_USED;
    assert(i < redis->shards.count);
    return redis->shards.items[i];
}

static Shard *choose(RedisSpool *redis, uint64_t key, Error *err)
{
    const Spool *spool = redis->spool;
    if (!redis->ring->count || (!key && !spool->limits.ordered))
        return choose_any(redis, &redis->turn, err);
    key = key ? key : XXH64(spool->queue, strlen(spool->queue), 0);
    size_t index = ring_find(redis->ring, key);
    Shard *shard = shard_at(redis, index, key);
    if (takes_jobs(shard, err))
        return shard;
    if (spool->limits.ordered)
        return NULL;
    for (size_t step = 1; step <= MAX_FALLBACK_POINTS; step++)
        if (!(shard = shard_at(redis, index + step, key))->failure.kind)
            return shard;
    return choose_any(redis, &redis->turn, err);
}

bool route_append(Spool *spool, Append *append, Error *err)
{
    Shard *shard = choose(spool->state, append->shard_hash, err);
    if (!shard)
        return false;
    message_list_add(&shard->waiting, &append->message);
    return true;
}

void route_flush(Spool *spool, WakeupList *writers)
{
    RedisSpool *redis = spool->state;
    VECTOR_EACH (shard, &redis->shards)
        if ((*shard)->waiting.first)
            wakeup_list_add(writers, shard_schedule(*shard));
}

bool route_is_open(Spool *spool, Error *why_not)
{
    return choose_any(spool->state, &(size_t){0}, why_not) != NULL;
}

void route_again(RedisSpool *redis, MessageList messages)
{
    for (Message *message; (message = message_list_take(&messages));) {
        Error err = {ERROR_STOPPING, .message = "weir is stopping"};
        if (redis->stopping || !route_append(redis->spool, append_of(message), &err))
            spool_fail_append(redis->spool, append_of(message), &err);
    }
    SCOPED(WakeupList) writers = {0};
    route_flush(redis->spool, &writers);
    wakeup_list_signal(&writers);
}
