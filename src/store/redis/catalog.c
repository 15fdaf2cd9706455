/* Merges what a server says of its lanes. A known tail never moves back: if the server's does, it has lost jobs. */
#include "catalog.h"

#include <inttypes.h>
#include <stdio.h>

bool catalog_parse_entry(LaneId id, const char *text, CatalogEntry *entry)
{
    uint64_t n[13] = {0};
    bool whole = reply_numbers(text, n, COUNT_OF(n));
    *entry = (CatalogEntry){
        id, n[0], n[1], n[2], (Micros)n[3], {n[4], n[5], n[6]}, {n[7], n[8], n[9]}, {n[10], n[11], n[12]}};
    return whole;
}

void catalog_format_entry(const CatalogEntry *entry, Buffer *out)
{
    buffer_printf(out, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRId64, entry->ordinal, entry->slot, entry->ring,
                  entry->sealed_at);
    const LaneOffset offsets[] = {entry->tail, entry->oldest, entry->hint};
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        buffer_printf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64, offsets[i].jobs, offsets[i].rows, offsets[i].bytes);
}

/* Keeps the list in the order of the ordinals. */
static RedisLane *add_lane(Shard *shard, const CatalogEntry *entry)
{
    Spool *spool = shard->owner->spool;
    RedisLane *lane = NEW(RedisLane);
    *lane = (RedisLane){{{entry->id}}, shard, *entry, clock_monotonic()};
    snprintf(lane->base.info.server, sizeof lane->base.info.server, "%s", shard->server->name);
    VECTOR_PUSH(&spool->lanes, &lane->base);
    Lane **lanes = spool->lanes.items;
    for (size_t i = spool->lanes.count - 1; i && redis_lane(lanes[i - 1])->entry.ordinal > entry->ordinal; i--) {
        lanes[i] = lanes[i - 1];
        lanes[i - 1] = &lane->base;
    }
    VECTOR_EACH (other, &shard->owner->shards) /* an ordered queue holds the lane until all have been polled */
        if (*other != shard)
            shard_request_poll(*other);
    return lane;
}

void catalog_drop(Spool *spool, RedisLane *lane)
{
    spool_remove_lane(spool, &lane->base);
    VECTOR_FREE(&lane->drained);
    free(lane);
}

void catalog_drop_all(Shard *shard)
{
    Spool *spool = shard->owner->spool;
    for (size_t i = spool->lanes.count; i-- > 0;)
        if (redis_lane(spool->lanes.items[i])->shard == shard)
            catalog_drop(spool, redis_lane(spool->lanes.items[i]));
}

static LaneOffset later(LaneOffset a, LaneOffset b)
{
    return b.jobs > a.jobs ? b : a;
}

bool catalog_merge_entry(Shard *shard, const CatalogEntry *entry, Micros accepted_at)
{
    Spool *spool = shard->owner->spool;
    RedisLane *lane = redis_lane(spool_find(spool, entry->id));
    if (!lane)
        lane = add_lane(shard, entry);
    LaneInfo *info = &lane->base.info;
    if (lane->shard->retired && !shard->retired) { /* the same server, under a new name or URL */
        lane->shard = shard;
        snprintf(info->server, sizeof info->server, "%s", shard->server->name);
    }
    bool grown = entry->tail.jobs > info->tail.jobs;
    lane->entry.tail = later(lane->entry.tail, entry->tail);
    lane->entry.hint = entry->hint;
    lane->entry.sealed_at = MAX(lane->entry.sealed_at, entry->sealed_at);
    info->oldest = lane->entry.oldest = later(lane->entry.oldest, entry->oldest);
    info->sealed = lane->entry.sealed_at != 0;
    if (!info->confirmed)
        spool_set_position(spool, &lane->base, (Position){later(info->oldest, entry->hint)});
    spool_set_tail(spool, &lane->base, lane->entry.tail, accepted_at);
    return grown;
}

/* Fails for a field that is no lane. */
static bool parse_field(const char *name, const char *value, CatalogEntry *entry)
{
    uint64_t id;
    return reply_numbers(name, &id, 1) && catalog_parse_entry((LaneId)id, value, entry);
}

bool catalog_has_new_jobs(const Shard *shard, const redisReply *fields)
{
    for (size_t i = 0; i + 1 < fields->elements; i += 2) {
        CatalogEntry entry;
        if (!parse_field(reply_text(fields->element[i]).data, reply_text(fields->element[i + 1]).data, &entry))
            continue;
        const Lane *lane = spool_find(shard->owner->spool, entry.id);
        if (!lane || lane->info.tail.jobs < entry.tail.jobs)
            return true;
    }
    return false;
}

/* Returns whether the field is a lane that has grown. */
static bool merge_field(Shard *shard, const char *name, const char *value)
{
    uint64_t numbers[3];
    CatalogEntry entry;
    if (strcmp(name, "ring") == 0 && reply_numbers(value, numbers, 3))
        shard->claim = (RingClaim){numbers[0], (Micros)numbers[1], numbers[2] != 0};
    if (strcmp(name, "installation") == 0 && reply_numbers(value, numbers, 1))
        shard->installation = (int64_t)numbers[0];
    if (!parse_field(name, value, &entry))
        return false;
    bool grown = catalog_merge_entry(shard, &entry, clock_wall());
    RedisLane *lane = redis_lane(spool_find(shard->owner->spool, entry.id));
    shard->last_ordinal = MAX(shard->last_ordinal, entry.ordinal);
    if (lane->shard == shard)
        lane->listed = shard->polls;
    if (entry.tail.jobs < lane->entry.tail.jobs)
        VECTOR_PUSH(&shard->restores, lane->entry);
    return grown;
}

static void handle_missing_lanes(Shard *shard, bool *has_vanished)
{
    Spool *spool = shard->owner->spool;
    for (size_t i = spool->lanes.count; i-- > 0;) {
        RedisLane *lane = redis_lane(spool->lanes.items[i]);
        if (lane->shard != shard || lane->listed == shard->polls)
            continue;
        if (lane->entry.oldest.jobs < lane->entry.tail.jobs && lane_has_pending(&lane->base)) {
            VECTOR_PUSH(&shard->restores, lane->entry);
            continue;
        }
        *has_vanished |= !lane->entry.sealed_at;
        catalog_drop(spool, lane);
    }
}

bool catalog_merge(Shard *shard, const redisReply *fields, Micros polled_at, bool *has_vanished)
{
    Spool *spool = shard->owner->spool;
    bool grown = false, was_reachable = shard->reachable;
    int64_t installation = shard->installation;
    shard->installation = 0;
    shard->polls++;
    shard->claim = (RingClaim){0};
    for (size_t i = 0; i + 1 < fields->elements; i += 2)
        grown |= merge_field(shard, reply_text(fields->element[i]).data, reply_text(fields->element[i + 1]).data);
    handle_missing_lanes(shard, has_vanished);
    shard->polled_at = polled_at;
    shard->reachable = true;
    pthread_cond_broadcast(&shard->owner->changed);
    if (shard->restores.count)
        shard_wake(shard);
    shard_wake_siblings(shard);
    if (grown || !was_reachable || installation != shard->installation || spool_has_held_lane(spool))
        wakeup_signal(spool->work);
    return grown;
}
