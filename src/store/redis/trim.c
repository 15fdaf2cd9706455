/* Decides which written jobs and empty lanes to remove from the servers. */
#include "trim.h"

#include "catalog.h"
#include "order.h"

/* Positions are remembered this many times in each `retain`, so a job can outlast it by that fraction. */
enum { MARKS_IN_RETAIN = 32 };

/* The furthest offset that has been drained for `retain`. */
static LaneOffset expired_offset(RedisLane *lane, LaneOffset drained, Micros now, Micros retain)
{
    while (lane->drained.count && VECTOR_LAST(&lane->drained)->start.jobs > drained.jobs)
        lane->drained.count--; /* the position has gone back */
    const DrainMark *last = lane->drained.count ? VECTOR_LAST(&lane->drained) : NULL;
    if (last ? last->start.jobs < drained.jobs && now - last->at >= retain / MARKS_IN_RETAIN
             : lane->entry.oldest.jobs < drained.jobs)
        VECTOR_PUSH(&lane->drained, (DrainMark){now, drained});
    while (lane->drained.count > 1 && now - lane->drained.items[1].at >= retain)
        VECTOR_REMOVE(&lane->drained, 0);
    bool expired = lane->drained.count && now - lane->drained.items[0].at >= retain;
    return expired ? lane->drained.items[0].start : lane->entry.oldest;
}

/* `excess` is how many bytes must be removed to get under capacity, even if they are within `retain`. */
static void plan_lane(const Spool *spool, RedisLane *lane, int64_t *excess)
{
    const LaneInfo *info = &lane->base.info;
    Micros now = clock_monotonic();
    LaneOffset drained = lane_has_pending(&lane->base) ? info->position.start : info->tail;
    CatalogEntry wanted = lane->entry;
    wanted.hint = drained;
    wanted.oldest = expired_offset(lane, drained, now, spool->limits.retain);
    if (*excess > 0 || now < lane->shard->server->full_until)
        wanted.oldest = drained;
    if (wanted.oldest.jobs > info->oldest.jobs)
        *excess -= (int64_t)(wanted.oldest.bytes - info->oldest.bytes);
    bool exhausted = !info->sealed && lane->base.advances >= LANE_MAX_ADVANCES;
    wanted.sealed_at = exhausted;
    if (exhausted || wanted.oldest.jobs > info->oldest.jobs || lane->entry.hint.jobs != drained.jobs ||
        (lane_has_pending(&lane->base) && !lane->age_known))
        VECTOR_PUSH(&lane->shard->trims, wanted);
}

void redis_trim(Spool *spool, Micros history)
{
    RedisSpool *redis = spool->state;
    LOCKED(&spool->lock);
    int64_t excess = spool_kept_bytes(spool) - spool->limits.capacity;
    size_t empty = 0;
    VECTOR_EACH (lane, &spool->lanes)
        empty += lane_is_empty(*lane);
    VECTOR_EACH (shard, &redis->shards)
        (*shard)->trims.count = (*shard)->forgotten.count = 0;
    VECTOR_EACH (each, &spool->lanes) {
        RedisLane *lane = redis_lane(*each);
        if (!lane->base.info.confirmed || !lane->shard->reachable)
            continue;
        if (!lane_is_empty(*each))
            plan_lane(spool, lane, &excess);
        else if (empty-- > SPOOL_MAX_EMPTY_LANES || clock_wall() - lane->entry.sealed_at >= history)
            VECTOR_PUSH(&lane->shard->forgotten, lane->entry);
    }
    VECTOR_EACH (each, &redis->shards) {
        Shard *shard = *each;
        VECTOR_EACH (entry, &shard->forgotten)
            catalog_drop(spool, redis_lane(spool_find(spool, entry->id)));
        shard->clearing = shard->claim.fingerprint && !shard->claim.cleared && order_is_cleared(shard) ? shard->claim
                                                                                                       : (RingClaim){0};
        if (shard->trims.count || shard->forgotten.count || shard->clearing.fingerprint ||
            (shard->retired && !shard_has_pending(shard)))
            shard_wake(shard);
    }
}
