/*
 * Keeps a lane's newest small groups in memory, so that many reach its segment in one write.
 *
 * Only groups that go through the write-ahead log are kept. The log has them until a checkpoint has put them in the
 * segment, so no job depends on a buffer. Readers take from it what the segment may lack.
 *
 * A group is kept only if the segment has zeros in its place. So a full disk refuses a post before its 202, and a start
 * after a kill needs no more space to complete the segments.
 */
#include "journal.h"

enum { MAX_BUFFERS = 1024 };
static _Atomic int buffer_count; /* in the whole process */

static Buffer allocate(void)
{
    Buffer bytes = {0};
    if (++buffer_count <= MAX_BUFFERS)
        buffer_room(&bytes, LANE_BUFFER_SIZE);
    else
        buffer_count--;
    return bytes;
}

void lane_buffer_free(LaneBuffer *buffer)
{
    if (buffer->bytes.data)
        buffer_count--;
    buffer_free(&buffer->bytes);
}

bool lane_buffer_add(Journal *journal, JournalLane *lane, Span records)
{
    LaneBuffer *buffer = &lane->buffer;
    if (buffer->bytes.size + records.size > LANE_BUFFER_SIZE ||
        lane->file_end.bytes + records.size > lane->file_start.bytes + lane->file_size)
        return false;
    Buffer bytes = buffer->bytes.data ? buffer->bytes : allocate();
    if (!bytes.data)
        return false;
    uint64_t start = lane->file_end.bytes - bytes.size;
    buffer_add(&bytes, records); /* it has the room, so nothing that a reader sees moves */
    LOCKED(&journal->spool->lock);
    *buffer = (LaneBuffer){bytes, start};
    return true;
}

bool lane_buffer_write(Journal *journal, JournalLane *lane, Error *err)
{
    LaneBuffer *buffer = &lane->buffer;
    if (!buffer->bytes.size)
        return true;
    Span records = {buffer->bytes.data, MAX(lane->file_end.bytes, buffer->start) - buffer->start};
    if (!file_write(lane->file, records, buffer->start - lane->file_start.bytes, err))
        return false;
    LOCKED(&journal->spool->lock);
    lane_buffer_free(buffer);
    return true;
}

bool lane_buffer_trim(JournalLane *lane)
{
    LaneBuffer *buffer = &lane->buffer;
    if (lane->base.info.sealed && !lane_has_pending(&lane->base))
        lane_buffer_free(buffer);
    bool was_idle = buffer->is_idle;
    buffer->is_idle = true;
    return was_idle && buffer->bytes.size;
}
