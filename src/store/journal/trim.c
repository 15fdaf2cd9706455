/*
 * Gives back the space of drained segments. Removals are not synced: a segment that a power cut brings back lies below
 * the position, and is removed again.
 */
#include "journal.h"

#include "decisions.h"

typedef struct {
    Micros now, retain;
    int64_t excess; /* bytes that must be removed to get under capacity, even if they are within `retain` */
} Policy;

/* Needs the lock. Notes which segments are drained, and returns whether the oldest may be removed. */
static bool is_due(JournalLane *lane, const Policy *policy)
{
    const LaneInfo *info = &lane->base.info;
    for (size_t i = 0; i < lane->segments.count; i++) {
        Segment *segment = &lane->segments.items[i];
        uint64_t end = journal_segment_end(lane, i).jobs;
        if (!info->confirmed || info->position.start.jobs < end)
            segment->drained_at = 0;
        else if (!segment->drained_at || segment->drained_jobs != end)
            *segment = (Segment){segment->start, segment->memory, policy->now, end};
    }
    Micros drained_at = lane->segments.items[0].drained_at;
    return drained_at && info->oldest.jobs < info->tail.jobs &&
           (policy->excess > 0 || policy->now - drained_at >= policy->retain);
}

/* Needs the lock. Takes the oldest segment off the list if it is due, and another follows it. */
static bool detach_oldest(JournalLane *lane, Policy *policy, Segment *oldest)
{
    bool due = is_due(lane, policy);
    lane->needs_rotation = due && lane->segments.count == 1;
    if (due)
        policy->excess -= (int64_t)(journal_segment_end(lane, 0).bytes - lane->base.info.oldest.bytes);
    if (!due || lane->needs_rotation)
        return false;
    *oldest = lane->segments.items[0];
    VECTOR_REMOVE(&lane->segments, 0);
    lane->base.info.oldest = lane->segments.items[0].start;
    return true;
}

static bool detach_from(Spool *spool, LaneId id, Policy *policy, Segment *oldest)
{
    LOCKED(&spool->lock);
    Lane *lane = spool_find(spool, id);
    return lane && detach_oldest(journal_lane(lane), policy, oldest);
}

void journal_release(Spool *spool, LaneId lane)
{
    for (Segment oldest; detach_from(spool, lane, &(Policy){clock_monotonic()}, &oldest);)
        file_close(&oldest.memory);
}

/* A seal ends with an empty segment, which a failing disk may have refused. */
static bool lacks_seal_marker(Spool *spool, const JournalLane *lane)
{
    LOCKED(&spool->lock);
    return lane->base.info.sealed && VECTOR_LAST(&lane->segments)->start.jobs < lane->base.info.tail.jobs;
}

static LaneInfo snapshot(Spool *spool, const JournalLane *lane)
{
    LOCKED(&spool->lock);
    return lane->base.info;
}

static void trim_lane(Journal *journal, JournalLane *lane, Policy *policy)
{
    Error err;
    if (lacks_seal_marker(journal->spool, lane))
        file_close(&(Fd){journal_begin_segment(journal, lane, &err)});
    uint64_t was_oldest = snapshot(journal->spool, lane).oldest.jobs;
    for (Segment oldest; detach_from(journal->spool, lane->base.info.id, policy, &oldest); file_close(&oldest.memory))
        if (lane->path && !file_remove(layout_segment(lane->path, oldest.start).text, &err))
            log_warning("%s", error_for_log(&err).text);
    uint64_t now_oldest = snapshot(journal->spool, lane).oldest.jobs;
    if (now_oldest > was_oldest)
        journal_trim_decisions(lane, now_oldest);
    journal_save_hint(journal, lane);
    journal_load_age(journal, lane);
    LOCKED(&journal->spool->lock);
    bool has_idle_buffer = lane_buffer_trim(lane);
    if (!(lane->needs_rotation || has_idle_buffer) || lane->base.info.sealed)
        return;
    journal->needs_maintenance = true;
    journal_wake(journal);
}

void journal_save_hint(Journal *journal, JournalLane *lane)
{
    LaneInfo info = snapshot(journal->spool, lane);
    Error ignored; /* without it, a start overrates the backlog until PostgreSQL answers */
    if (lane->path && info.confirmed && info.position.start.jobs != lane->hint.jobs &&
        layout_save_hint(lane->path, info.position.start, &ignored))
        lane->hint = info.position.start;
}

static JournalLane *detach_expired_lane(Spool *spool, Micros history)
{
    LOCKED(&spool->lock);
    size_t empty = 0;
    for (size_t i = spool->lanes.count; i-- > 0;) {
        Lane *lane = spool->lanes.items[i];
        if (lane_is_empty(lane) && (!lane->info.tail.jobs || ++empty > SPOOL_MAX_EMPTY_LANES ||
                                    clock_wall() - journal_lane(lane)->sealed_at >= history)) {
            spool_remove_lane(spool, lane);
            return journal_lane(lane);
        }
    }
    return NULL;
}

static Policy policy_of(const Journal *journal)
{
    Spool *spool = journal->spool;
    LOCKED(&spool->lock);
    Policy policy = {clock_monotonic(), spool->limits.retain, spool_kept_bytes(spool) - spool->limits.capacity};
    if (!journal->path || policy.now < journal->syncer->disk_full_until)
        policy.retain = 0;
    return policy;
}

/* Only a trim takes lanes off the list, so the pointer holds without the lock. */
static JournalLane *lane_at(Spool *spool, size_t index)
{
    LOCKED(&spool->lock);
    return index < spool->lanes.count ? journal_lane(spool->lanes.items[index]) : NULL;
}

void journal_trim(Spool *spool, Micros history)
{
    Journal *journal = spool->state;
    Policy policy = policy_of(journal);
    if (journal->path) {
        wal_expire(journal->syncer->wal, policy.retain);
        multi_queue_writer_expire(journal->syncer->multi_queue_writer, policy.retain);
    }
    JournalLane *lane;
    for (size_t i = 0; (lane = lane_at(spool, i)); i++)
        trim_lane(journal, lane, &policy);
    for (; (lane = detach_expired_lane(spool, history)); journal_lane_free(lane)) {
        Error err;
        journal_trim_decisions(lane, UINT64_MAX);
        if (lane->path && !layout_remove_lane(lane->path, lane->base.info.tail, &err))
            log_warning("%s", error_for_log(&err).text);
    }
}
