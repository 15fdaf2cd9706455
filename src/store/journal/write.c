/*
 * Group commit: stores the waiting appends with one write and one sync, and then acknowledges them.
 *
 * One thread at a time is the writer. It takes a group, writes it, and gives up that role before it syncs. So while a
 * sync is slow, another thread can write and sync the next group. Groups are acknowledged strictly in the order of
 * their writes, and the first that fails takes all later ones with it. Their lanes are then sealed: after a failed
 * sync the kernel takes the pages for clean, and a later sync of that file proves nothing.
 *
 * Linux reports a write-back error once for each open file description, to whichever sync asks first. So each group in
 * flight syncs through a description of its own, opened before its write.
 *
 * Lanes are opened, rotated and sealed only while no group is in flight.
 */
#include "journal.h"

#include "job/record.h"
#include "metrics/metrics.h"

#include <assert.h>
#include <fcntl.h>

enum {
    MIN_SEGMENT = 64 << 10,
    MAX_SEGMENT = 16 << 20,
    MAX_GROUP = 4 << 20, /* its last job may pass this */
    MAX_IN_FLIGHT = 4,
    SEGMENTS_IN_RETAIN = 8,
};
/* A sync that is quicker than this is not overlapped, since smaller groups cost more processor time for each job. */
static const Micros OVERLAP_AFTER = MILLISECOND;
static const Micros RETRY_INTERVAL = 250 * MILLISECOND, MIN_SEGMENT_AGE = SECOND;

struct SyncGroup {
    STAILQ_ENTRY(SyncGroup) link;
    MessageList messages;
    size_t bytes;
    uint64_t segment_size;
    Micros began_at;
    bool overlaps;     /* another was in flight when it was taken */
    JournalLane *lane; /* NULL until a new one is opened for it */
    LaneOffset end;
    Fd file;       /* to sync. Its own if it overlaps, else the lane's */
    bool finished; /* under the spool's lock */
    Error error;   /* it has failed, if this has a kind */
};

/* Needs the lock. */
static bool can_write(const Journal *journal)
{
    if (journal->writing)
        return false;
    bool has_jobs = journal->waiting.first && (journal->is_flushed || journal->closing);
    if (journal->in_flight_count)
        return has_jobs && !journal->needs_maintenance && journal->in_flight_count < MAX_IN_FLIGHT &&
               clock_steady() - journal->last_group_at >= OVERLAP_AFTER;
    return has_jobs || journal->needs_maintenance || !STAILQ_EMPTY(&journal->failed) ||
           (journal->failure.kind && !journal->closing && clock_steady() >= journal->retry_at);
}

Wakeup *journal_schedule(Journal *journal)
{
    if (journal->closing)
        pthread_cond_signal(&journal->idle);
    return can_write(journal) ? io_pool_submit(journal->pool, &journal->task) : NULL;
}

typedef enum { ACTION_NONE, ACTION_SEAL, ACTION_ROTATE } LaneAction;

/* A segment is removed only as a whole. So under traffic it must end soon after its first job reaches PostgreSQL. */
static bool outlasts_retain(const Spool *spool, const JournalLane *lane)
{
    return lane->base.info.position.start.jobs > lane->file_start.jobs &&
           clock_steady() - lane->first_write_at >= MAX(spool->limits.retain / SEGMENTS_IN_RETAIN, MIN_SEGMENT_AGE);
}

/* Needs the lock. */
static LaneAction action_for(const Journal *journal, size_t index)
{
    const Spool *spool = journal->spool;
    const JournalLane *lane = journal->open.items[index];
    bool surplus = spool->limits.ordered ? &lane->base != *VECTOR_LAST(&spool->lanes) : index >= spool_max_open(spool);
    if (surplus || lane->base.advances >= LANE_MAX_ADVANCES || lane->file_end.jobs > LANE_MAX_JOBS - MAX_GROUP)
        return ACTION_SEAL;
    return journal_segment_used(lane) && (lane->needs_rotation || outlasts_retain(spool, lane)) ? ACTION_ROTATE
                                                                                                : ACTION_NONE;
}

static void maintain_lanes(Journal *journal)
{
    for (size_t i = journal->open.count; i-- > 0;) {
        JournalLane *lane = journal->open.items[i];
        pthread_mutex_lock(&journal->spool->lock);
        LaneAction action = action_for(journal, i);
        pthread_mutex_unlock(&journal->spool->lock);
        Error ignored; /* if the fault lasts, the next group meets it */
        if (action == ACTION_SEAL || (action == ACTION_ROTATE && !journal_rotate(journal, lane, &ignored)))
            journal_seal(journal, lane);
    }
}

static bool is_open(const Journal *journal, const JournalLane *lane)
{
    VECTOR_EACH (open, &journal->open)
        if (*open == lane)
            return true;
    return false;
}

/* The seal comes first, so that no restart can find a job whose post was refused. */
static void return_failed_groups(Journal *journal)
{
    log_error("%s; requests are refused until it can", error_for_log(&journal->failure).text);
    metrics_add(METRIC_STORE_FAILURES, 1);
    SyncGroup *group;
    STAILQ_FOREACH(group, &journal->failed, link)
    if (is_open(journal, group->lane))
        journal_seal(journal, group->lane);
    LOCKED(&journal->spool->lock);
    while ((group = STAILQ_FIRST(&journal->failed))) {
        STAILQ_REMOVE_HEAD(&journal->failed, link);
        spool_fail_appends(journal->spool, group->messages, &journal->failure);
        free(group);
    }
}

static void retry_disk(Journal *journal)
{
    bool works = !journal->path || journal_probe_disk(journal);
    if (works)
        log_info("the queue %s can store jobs again", journal->spool->queue);
    LOCKED(&journal->spool->lock);
    journal->retry_at = clock_steady() + RETRY_INTERVAL;
    if (works)
        journal->failure.kind = ERROR_NONE;
}

/* With no group in flight, only the writer changes `failed`, `failure` and `retry_at`, so it reads them unlocked. */
static void maintain(Journal *journal)
{
    if (!STAILQ_EMPTY(&journal->failed))
        return_failed_groups(journal);
    maintain_lanes(journal);
    if (journal->failure.kind && clock_steady() >= journal->retry_at)
        retry_disk(journal);
}

/* Needs the lock. NULL for a new lane. */
static JournalLane *choose_lane(const Journal *journal)
{
    Lane *slots[SPOOL_MAX_OPEN_LANES] = {0};
    for (size_t i = 0; i < journal->open.count; i++)
        slots[i] = &journal->open.items[i]->base;
    return journal_lane(slots[spool_choose_slot(journal->spool, slots, spool_max_open(journal->spool))]);
}

/* Needs the lock. Whether a group can go to the lane without any lane being opened, rotated or sealed. */
static bool can_overlap(const Journal *journal, const JournalLane *lane, uint64_t segment_size)
{
    for (size_t i = 0; i < journal->open.count; i++)
        if (action_for(journal, i) != ACTION_NONE)
            return false;
    return lane && journal_segment_used(lane) < segment_size;
}

/* `maintained` says that the lanes have just been seen to, with no group in flight. */
static SyncGroup *take_group(Journal *journal, bool maintained)
{
    Spool *spool = journal->spool;
    LOCKED(&spool->lock);
    if (!journal->waiting.first)
        return NULL;
    JournalLane *lane = choose_lane(journal);
    uint64_t segment_size = (uint64_t)MAX(MIN_SEGMENT, MIN(spool->limits.capacity / 8, MAX_SEGMENT));
    if (!maintained && !can_overlap(journal, lane, segment_size)) {
        journal->needs_maintenance = true;
        return NULL;
    }
    SyncGroup *group = NEW(SyncGroup);
    group->lane = lane;
    group->segment_size = segment_size;
    group->overlaps = journal->in_flight_count > 0;
    group->file = -1;
    group->began_at = journal->last_group_at = clock_steady();
    AppendGroup taken = spool_take_group(spool, &journal->waiting, MIN(segment_size, MAX_GROUP));
    journal->is_flushed = journal->is_flushed && journal->waiting.first;
    group->messages = taken.messages;
    group->bytes = taken.bytes;
    STAILQ_INSERT_TAIL(&journal->in_flight, group, link);
    journal->in_flight_count++;
    return group;
}

static bool prepare_file(Journal *journal, SyncGroup *group, Error *err)
{
    if (!group->lane && !(group->lane = journal_open_lane(journal, err)))
        return false;
    JournalLane *lane = group->lane;
    if (journal_segment_used(lane) >= group->segment_size && !journal_rotate(journal, lane, err))
        return false;
    if (!lane->path)
        return true;
    group->file =
        group->overlaps ? file_open(layout_segment(lane->path, lane->file_start).text, O_WRONLY, err) : lane->file;
    return group->file >= 0;
}

static bool write_group(Journal *journal, SyncGroup *group, Error *err)
{
    if (!prepare_file(journal, group, err))
        return false;
    JournalLane *lane = group->lane;
    SCOPED(Buffer) records = {0};
    buffer_room(&records, group->bytes);
    group->end = lane->file_end;
    for (Message *message = group->messages.first; message; message = message->next) {
        Append *append = append_of(message);
        append->lane = lane->base.info.id;
        append->job.start = group->end;
        record_encode(&append->job, append->lane, &records);
        group->end = append->job.end;
    }
    if (!journal_write_records(lane, buffer_span(&records), group->segment_size, err))
        return false;
    lane->file_end = group->end;
    return true;
}

/* Makes this thread the writer, if there is work for one. `alone` tells whether no group is in flight. */
static bool begin_writing(Journal *journal, bool *alone)
{
    LOCKED(&journal->spool->lock);
    if (!can_write(journal))
        return false;
    journal->writing = true;
    *alone = !journal->in_flight_count;
    journal->needs_maintenance = false;
    return true;
}

/* Needs the lock. */
static void schedule_retry(Journal *journal)
{
    if (journal->failure.kind && !journal->closing)
        io_pool_submit_at(journal->pool, &journal->task, journal->retry_at);
}

/* `written` is the group that is about to be synced, or NULL. Returns the Wakeup for another writer, or NULL. */
static Wakeup *end_writing(Journal *journal, const SyncGroup *written)
{
    LOCKED(&journal->spool->lock);
    journal->writing = false;
    if (written)
        written->lane->base.unsynced = true;
    if (!journal->in_flight_count)
        schedule_retry(journal);
    return journal_schedule(journal);
}

/* Needs the lock. */
static void begin_refusing(Journal *journal, const Error *cause)
{
    journal->failure = *cause;
    error_prefix(&journal->failure, "the queue %s cannot store jobs", journal->spool->queue);
    journal->retry_at = clock_steady() + RETRY_INTERVAL;
    spool_fail_appends(journal->spool, messages_take_all(&journal->waiting), &journal->failure);
}

/* Needs the lock. Makes the group's jobs readable. */
static void publish(Journal *journal, const SyncGroup *group)
{
    Lane *lane = &group->lane->base;
    const Job *first = &append_of(group->messages.first)->job;
    assert(first->start.jobs == lane->info.tail.jobs && !lane->info.sealed);
    journal->spool->unacknowledged -= (int64_t)group->bytes;
    lane->unsynced = false;
    spool_set_tail(journal->spool, lane, group->end, first->accepted_at);
}

/* Moves to `durable`, or to the journal's `failed`, each finished group that has no unfinished one before it. */
static void collect_finished(Journal *journal, SyncGroup *finished, SyncGroups *durable)
{
    LOCKED(&journal->spool->lock);
    finished->finished = true;
    for (SyncGroup *group; (group = STAILQ_FIRST(&journal->in_flight)) && group->finished;) {
        STAILQ_REMOVE_HEAD(&journal->in_flight, link);
        journal->in_flight_count--;
        if (group->error.kind && !journal->failure.kind)
            begin_refusing(journal, &group->error);
        if (!journal->failure.kind)
            publish(journal, group);
        STAILQ_INSERT_TAIL(journal->failure.kind ? &journal->failed : durable, group, link);
    }
}

static void finish_group(Journal *journal, SyncGroup *finished)
{
    if (finished->overlaps)
        file_close(&finished->file);
    SyncGroups durable = STAILQ_HEAD_INITIALIZER(durable);
    pthread_mutex_lock(&journal->acknowledging);
    collect_finished(journal, finished, &durable);
    bool any = !STAILQ_EMPTY(&durable);
    for (SyncGroup *group; (group = STAILQ_FIRST(&durable)); free(group)) {
        STAILQ_REMOVE_HEAD(&durable, link);
        message_list_return(group->messages);
    }
    pthread_mutex_unlock(&journal->acknowledging);
    if (any)
        wakeup_signal(journal->spool->work);
    LOCKED(&journal->spool->lock);
    journal_schedule(journal); /* this thread is about to be free, so none is woken */
}

static bool sync_group(const SyncGroup *group, Error *err)
{
    if (group->file < 0) /* the memory store */
        return true;
    if (!file_sync(group->file, err))
        return false;
    metrics_observe(METRIC_SYNC_TIME, clock_steady() - group->began_at);
    return true;
}

void journal_run(void *argument)
{
    Journal *journal = argument;
    bool alone;
    if (!begin_writing(journal, &alone))
        return;
    if (alone)
        maintain(journal);
    SyncGroup *group = take_group(journal, alone);
    Error err;
    bool written = group && write_group(journal, group, &err);
    if (group && !written)
        journal_note_disk_full(journal);
    Wakeup *next_writer = end_writing(journal, written ? group : NULL);
    if (!group)
        return;
    if (next_writer)
        wakeup_signal(next_writer);
    bool synced = written && sync_group(group, &err);
    if (written && !synced)
        journal_note_disk_full(journal);
    if (!synced)
        group->error = err;
    finish_group(journal, group);
}

void journal_stop_writing(Journal *journal)
{
    pthread_mutex_lock(&journal->spool->lock);
    journal->closing = true;
    Wakeup *writer = journal_schedule(journal);
    if (writer)
        wakeup_signal(writer);
    while (journal->spool->unacknowledged)
        pthread_cond_wait(&journal->idle, &journal->spool->lock);
    pthread_mutex_unlock(&journal->spool->lock);
    io_pool_cancel(journal->pool, &journal->task);
    assert(!journal->in_flight_count && !journal->writing);
    while (journal->open.count)
        journal_seal(journal, journal->open.items[0]);
}
