/* Builds the arguments with which lanes.lua stores a group, and reads its reply. */
#include "group.h"

#include "catalog.h"
#include "job/record.h"

#include <inttypes.h>

void group_free(RecordGroup *group)
{
    buffer_free(&group->records);
}

void group_add(RecordGroup *group, Job *job)
{
    if (!group->size.jobs)
        group->accepted_at = job->accepted_at;
    job->start = group->size;
    record_encode(job, 0, &group->records);
    group->size = job->end;
}

/* Gives the slot, and the lane in it if one is known. */
static size_t choose_slot(Shard *shard, const RedisLane **lane)
{
    RedisSpool *redis = shard->owner;
    Lane *slots[SPOOL_MAX_OPEN_LANES] = {0};
    VECTOR_EACH (each, &redis->spool->lanes) {
        const RedisLane *known = redis_lane(*each);
        if (known->shard == shard && !known->entry.sealed_at && known->entry.slot < COUNT_OF(slots))
            slots[known->entry.slot] = *each;
    }
    size_t servers = 0;
    VECTOR_EACH (other, &redis->shards)
        servers += !(*other)->draining && !(*other)->server->is_spare;
    servers = MAX(servers, 1);
    size_t slot = spool_choose_slot(redis->spool, slots, (spool_max_open(redis->spool) + servers - 1) / servers);
    *lane = redis_lane(slots[slot]);
    return slot;
}

void group_describe(Shard *shard, const RecordGroup *group, Buffer *out)
{
    RedisSpool *redis = shard->owner;
    LOCKED(&redis->spool->lock);
    /* An ordered queue must not add to a lane that is not the last. */
    shard->fresh |= shard->ordered != redis->spool->limits.ordered;
    shard->ordered = redis->spool->limits.ordered;
    const RedisLane *seen;
    size_t slot = choose_slot(shard, &seen);
    uint64_t min_ordinal = (uint64_t)clock_wall();
    VECTOR_EACH (other, &redis->shards)
        min_ordinal = MAX(min_ordinal, (*other)->last_ordinal + 1);
    buffer_printf(out, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRIu64 " %" PRIu64, lane_id_new(), group->accepted_at,
                  clock_wall(), group->size.jobs, group->size.rows);
    buffer_printf(out, " %zu %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, slot, shard->fresh, group->ring,
                  min_ordinal, seen ? seen->entry.ordinal : 0, seen ? seen->entry.tail.jobs : 0);
}

bool group_read_reply(Shard *shard, RecordGroup *group, const redisReply *reply, Error *err)
{
    Span rest = reply_text(reply);
    bool stored_now = span_is(span_cut(&rest, ' '), "stored");
    uint64_t numbers[4] = {0};
    CatalogEntry entry;
    bool whole = reply_numbers(rest.data, numbers, COUNT_OF(numbers));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        span_cut(&rest, ' ');
    if (!whole || !catalog_parse_entry((LaneId)numbers[0], rest.data, &entry))
        return error_set(err, ERROR_SYSTEM, "its reply is malformed; is another program using the keys weir:*?");
    group->lane = entry.id;
    group->start = (LaneOffset){numbers[1], numbers[2], numbers[3]};
    shard->fresh = shard->fresh && !stored_now;
    Spool *spool = shard->owner->spool;
    LOCKED(&spool->lock);
    catalog_merge_entry(shard, &entry, group->accepted_at);
    /* The lane is new. The one that it replaces may have grown just before it was sealed. */
    if (!redis_lane(spool_find(spool, entry.id))->listed)
        shard_request_poll(shard);
    wakeup_signal(spool->work);
    return true;
}
