/* A lane and its list of segments. */
#include "journal.h"

#include <fcntl.h>
#include <sys/mman.h>

JournalLane *journal_lane_new(const Journal *journal, LaneName name)
{
    JournalLane *lane = NEW(JournalLane);
    lane->base.info.id = name.id;
    lane->path = journal->path ? memory_strdup(layout_lane(journal->path, name).text) : NULL;
    lane->file = -1;
    return lane;
}

void journal_lane_free(JournalLane *lane)
{
    VECTOR_EACH (segment, &lane->segments)
        file_close(&segment->memory);
    VECTOR_FREE(&lane->segments);
    lane_buffer_free(&lane->buffer);
    free(lane->file_path);
    free(lane->path);
    free(lane);
}

LaneOffset journal_segment_end(const JournalLane *lane, size_t index)
{
    return index + 1 < lane->segments.count ? lane->segments.items[index + 1].start : lane->base.info.tail;
}

static Fd create_on_disk(const JournalLane *lane, Error *err)
{
    Fd fd = file_open(layout_segment(lane->path, lane->base.info.tail).text, O_WRONLY | O_CREAT, err);
    if (fd >= 0 && !directory_sync(lane->path, err))
        file_close(&fd);
    return fd;
}

static Fd create_in_memory(Fd *kept, Error *err)
{
    *kept = memfd_create("weir-lane", MFD_CLOEXEC);
    Fd fd = *kept < 0 ? -1 : fcntl(*kept, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        error_system(err, "cannot make a file in memory");
        file_close(kept);
    }
    return fd;
}

Fd journal_begin_segment(Journal *journal, JournalLane *lane, Error *err)
{
    Segment segment = {lane->base.info.tail, .memory = -1};
    Fd fd = lane->path ? create_on_disk(lane, err) : create_in_memory(&segment.memory, err);
    if (fd >= 0) {
        LOCKED(&journal->spool->lock);
        VECTOR_PUSH(&lane->segments, segment);
        lane->needs_rotation = false;
    }
    return fd;
}
