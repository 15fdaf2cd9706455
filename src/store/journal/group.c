/* One journal's part in a sync: takes its waiting appends, writes them to a lane, and makes them readable. */
#include "journal.h"

#include "../shared.h"
#include "append.h"
#include "job/record.h"

#include <assert.h>
#include <fcntl.h>

enum { MAX_BUFFERED_GROUP = LANE_BUFFER_SIZE / 8 };

/* Needs the lock. */
static SyncGroup *take_waiting(Journal *journal, JournalLane *lane)
{
    uint64_t segment_size = journal_segment_size(journal);
    AppendGroup taken = spool_take_group(journal->spool, &journal->waiting, MIN(segment_size, MAX_GROUP));
    journal->is_flushed = journal->is_flushed && journal->waiting.first;
    lane->base.unsynced = true;
    SyncGroup *group = NEW(SyncGroup);
    *group = (SyncGroup){journal, lane, taken.messages, taken.bytes, segment_size, .file = -1};
    group->overlaps = journal->groups_in_flight++ > 0;
    return group;
}

SyncGroup *group_take(Journal *journal)
{
    LOCKED(&journal->spool->lock);
    journal->is_ready = false;
    SyncGroup *group = NULL;
    if (journal_can_write(journal)) {
        JournalLane *lane = journal_writable_lane(journal);
        journal->needs_maintenance = !lane;
        group = lane ? take_waiting(journal, lane) : NULL;
    }
    journal_wake(journal);
    return group;
}

SyncGroup *group_take_multi_queue(Journal *journal, JournalLane *lane, AppendGroup parts)
{
    LOCKED(&journal->spool->lock);
    journal->groups_in_flight--; /* the group takes the place of the turn */
    SyncGroup *group = take_waiting(journal, lane);
    group->bytes += parts.bytes;
    for (Message *message; (message = message_list_take(&parts.messages));)
        message_list_add(&group->messages, message);
    return group;
}

static void encode(SyncGroup *group, Buffer *records)
{
    records->size = 0;
    buffer_room(records, group->bytes);
    group->end = group->lane->file_end;
    for (Message *message = group->messages.first; message; message = message->next) {
        Append *append = append_of(message);
        append->lane = group->lane->base.info.id;
        append->job.start = group->end;
        record_encode(&append->job, append->lane, records);
        group->end = append->job.end;
    }
}

static bool write_records(SyncGroup *group, bool syncs_lane, Span records, Error *err)
{
    JournalLane *lane = group->lane;
    bool will_sync = syncs_lane && lane->path;
    if (will_sync && (group->file = group->overlaps ? file_open(lane->file_path, O_WRONLY, err) : lane->file) < 0)
        return false;
    uint64_t offset = journal_segment_used(lane);
    if (!offset)
        lane->first_write_at = clock_monotonic();
    uint64_t zeros_end = will_sync ? group->segment_size : 0;
    if (!syncs_lane && records.size <= MAX_BUFFERED_GROUP) {
        if (lane_buffer_add(group->journal, lane, records))
            return true;
        zeros_end = MIN(offset + records.size + LANE_BUFFER_SIZE, group->segment_size);
    }
    return lane_buffer_write(group->journal, lane, err) &&
           append_bytes(lane->file, records, offset, &lane->file_size, zeros_end, err);
}

static void note_failure(SyncGroup *group, const Error *err)
{
    Journal *journal = group->journal;
    syncer_note_disk_full(journal->syncer);
    group->error = NEW(Error);
    *group->error = *err;
    LOCKED(&journal->spool->lock);
    journal->needs_maintenance = true; /* so that no group follows it */
}

static WalEntry entry_of(const SyncGroup *group, Span records)
{
    const JournalLane *lane = group->lane;
    const char *within_data_dir = lane->file_path + strlen(group->journal->spool->stores->data_dir) + 1;
    return (WalEntry){lane->base.info.id, lane->file_start.bytes, journal_segment_used(lane), span_of(within_data_dir),
                      records};
}

bool group_prepare(SyncGroup *group, Buffer *records, WalEntry *entry, Error *err)
{
    JournalLane *lane = group->lane;
    encode(group, records);
    *entry = entry_of(group, buffer_span(records));
    return lane_buffer_write(group->journal, lane, err) &&
           append_zeros(lane->file, entry->offset + records->size, &lane->file_size, err);
}

bool group_write(SyncGroup *group, bool syncs_lane, Buffer *records, WalEntry *entry)
{
    JournalLane *lane = group->lane;
    encode(group, records);
    Error err;
    if (!write_records(group, syncs_lane, buffer_span(records), &err)) {
        note_failure(group, &err);
        return false;
    }
    if (!syncs_lane)
        *entry = entry_of(group, buffer_span(records));
    lane->file_end = group->end;
    return true;
}

/* Needs the lock. Makes the group's jobs readable. */
static void publish(const SyncGroup *group)
{
    Spool *spool = group->journal->spool;
    Lane *lane = &group->lane->base;
    const Job *first = &append_of(group->messages.first)->job;
    assert(first->start.jobs == lane->info.tail.jobs && !lane->info.sealed && !group->journal->failure.kind);
    spool->unacknowledged -= (int64_t)group->bytes;
    lane->unsynced = false;
    spool_set_tail(spool, lane, group->end, first->accepted_at);
}

void group_finish(SyncGroup *group, const Error *failure, MessageList *stored, WakeupList *readers)
{
    Journal *journal = group->journal;
    if (group->overlaps)
        file_close(&group->file);
    LOCKED(&journal->spool->lock);
    journal->groups_in_flight--;
    if (group->error || failure) {
        journal_begin_refusing(journal, group->error ? group->error : failure);
        free(TAKE(group->error));
        STAILQ_INSERT_TAIL(&journal->failed, group, link);
    } else {
        publish(group);
        for (Message *message; (message = message_list_take(&group->messages));)
            message_list_add(stored, message);
        wakeup_list_add(readers, journal->spool->work);
        free(group);
    }
    journal_schedule(journal); /* this thread is about to be free, so none is woken */
}
