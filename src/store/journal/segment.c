/* The file that an open lane appends to: opening, rotating and sealing it. */
#include "journal.h"

#include "metrics/metrics.h"

#include <assert.h>
#include <errno.h>

static const Micros NO_RETENTION_PERIOD = 15 * SECOND;

uint64_t journal_segment_used(const JournalLane *lane)
{
    return lane->file_end.bytes - lane->file_start.bytes;
}

/* Cuts off the preallocated zeros, and whatever a failed write left. */
static bool truncate_at_tail(JournalLane *lane, Error *err)
{
    assert(lane->file_end.bytes == lane->base.info.tail.bytes);
    if (lane->file < 0 || lane->file_size == journal_segment_used(lane))
        return true;
    lane->file_size = journal_segment_used(lane);
    return file_truncate(lane->file, lane->file_size, err);
}

bool journal_rotate(Journal *journal, JournalLane *lane, Error *err)
{
    Fd next = truncate_at_tail(lane, err) ? journal_begin_segment(journal, lane, err) : -1;
    if (next < 0)
        return false;
    file_close(&lane->file);
    lane->file = next;
    free(lane->file_path);
    lane->file_path = lane->path ? memory_strdup(layout_segment(lane->path, lane->file_end).text) : NULL;
    lane->file_start = lane->file_end;
    lane->file_size = 0;
    return true;
}

/* If that fails, readers go on using the buffer, and a checkpoint completes the segment. */
static void write_last_records(Journal *journal, JournalLane *lane)
{
    Error err;
    if (lane_buffer_write(journal, lane, &err))
        return;
    syncer_note_disk_full(journal->syncer);
    log_error("queue %s: %s: %s; the write-ahead log keeps its jobs", journal->spool->queue, lane->file_path,
              error_for_log(&err).text);
    metrics_add(METRIC_STORE_FAILURES, 1);
}

void journal_seal(Journal *journal, JournalLane *lane)
{
    Error ignored; /* trimming, or the next start, completes the seal */
    lane->file_end = lane->base.info.tail;
    write_last_records(journal, lane);
    truncate_at_tail(lane, &ignored);
    if (journal_segment_used(lane))
        journal_rotate(journal, lane, &ignored);
    else if (lane->path) /* no later segment will say that a failed group is not part of the lane */
        file_sync(lane->file, &ignored);
    file_close(&lane->file);
    for (size_t i = 0; i < journal->open.count; i++)
        if (journal->open.items[i] == lane)
            VECTOR_REMOVE(&journal->open, i);
    LOCKED(&journal->spool->lock);
    lane->base.info.sealed = true;
    lane->sealed_at = clock_wall();
}

JournalLane *journal_open_lane(Journal *journal, Error *err)
{
    JournalLane *lane = journal_lane_new(journal, (LaneName){journal->next_ordinal++, lane_id_new()});
    if ((lane->path && !directory_make(lane->path, err)) || !journal_rotate(journal, lane, err)) {
        int cause = errno;
        if (lane->path)
            layout_remove_lane(lane->path, (LaneOffset){0}, &(Error){0});
        journal_lane_free(lane);
        errno = cause;
        return NULL;
    }
    lane->base.info.confirmed = true;
    VECTOR_PUSH(&journal->open, lane);
    LOCKED(&journal->spool->lock);
    VECTOR_PUSH(&journal->spool->lanes, &lane->base);
    return lane;
}

void syncer_note_disk_full(Syncer *syncer)
{
    if (errno == ENOSPC || errno == EDQUOT)
        syncer->disk_full_until = clock_monotonic() + NO_RETENTION_PERIOD;
}
