/* Reads synced jobs, and accounts for those that are damaged. */
#include "journal.h"

#include "../data_dir.h"
#include "../shared.h"
#include "checkpoint.h"
#include "job/record.h"
#include "scan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* One segment, as far as it is synced. */
typedef struct {
    Fd fd;
    LaneOffset start, end;
    Path path;       /* empty in memory */
    Buffer buffered; /* a copy of its last bytes, which the file may lack */
} Extent;

static void extent_close(Extent *extent)
{
    file_close(&extent->fd);
    buffer_free(&extent->buffered);
}
DEFINE_SCOPED(Extent, extent_close)

/* Needs the lock. Leaves out what lies before `from`. */
static void copy_buffered(const LaneBuffer *buffer, LaneOffset from, Extent *extent)
{
    uint64_t first = MAX(buffer->start, from.jobs > extent->start.jobs ? from.bytes : 0);
    if (buffer->bytes.size && buffer->start >= extent->start.bytes && first < extent->end.bytes)
        buffer_add(&extent->buffered, (Span){buffer->bytes.data + (first - buffer->start), extent->end.bytes - first});
}

/* As file_read, but `from` is in bytes of the lane. */
static bool extent_read(const Extent *extent, uint64_t from, size_t size, Buffer *out, Error *err)
{
    uint64_t file_end = extent->end.bytes - extent->buffered.size;
    size_t in_file = MIN(size, MAX(file_end, from) - from), before = out->size;
    if (!file_read(extent->fd, from - extent->start.bytes, in_file, out, err))
        return false;
    uint64_t next = from + (out->size - before), end = MIN(from + size, extent->end.bytes);
    if (extent->buffered.data && next >= file_end && next < end)
        buffer_add(out, (Span){extent->buffered.data + (next - file_end), end - next});
    return true;
}

static bool find_extent(Spool *spool, const ReadRequest *request, Extent *extent, Error *err)
{
    LOCKED(&spool->lock);
    const JournalLane *lane = journal_lane(spool_find_readable(spool, request, err));
    if (!lane)
        return false;
    size_t index = 0;
    while (index + 1 < lane->segments.count && lane->segments.items[index + 1].start.jobs <= request->from.jobs)
        index++;
    extent->start = lane->segments.items[index].start;
    extent->end = journal_segment_end(lane, index);
    copy_buffered(&lane->buffer, request->from, extent);
    if (lane->path)
        extent->path = layout_segment(lane->path, extent->start);
    else
        extent->fd = fcntl(lane->segments.items[index].memory, F_DUPFD_CLOEXEC, 0);
    return lane->path || extent->fd >= 0 || error_system(err, "cannot read the jobs in memory");
}

/* The segment that holds the job at `from`. At the tail, its end is not past `from`. */
static bool open_extent(Spool *spool, const ReadRequest *request, Extent *extent, Error *err)
{
    if (!find_extent(spool, request, extent, err))
        return false;
    if (extent->fd < 0 && request->from.jobs < extent->end.jobs)
        return (extent->fd = file_open(extent->path.text, O_RDONLY, err)) >= 0;
    return true;
}

bool journal_save_damaged(const Journal *journal, LaneId lane, const Job *lost, Buffer *report, Error *err)
{
    buffer_printf(report, "jobs with %" PRIu64 " rows are damaged", lost->end.rows - lost->start.rows);
    if (!journal->path)
        return true;
    char name[64];
    snprintf(name, sizeof name, "%" PRId64 "-%" PRIu64 "-%" PRIu64, lane, lost->start.jobs, lost->end.jobs - 1);
    Path directory = file_path(journal->spool->stores->data_dir, DAMAGED_DIRECTORY);
    Path copy = file_path(directory.text, name);
    buffer_printf(report, " in the journal; what is left of them is in %s", copy.text);
    if (access(copy.text, F_OK) == 0)
        return true;
    if (!directory_make(directory.text, err) || !file_replace(directory.text, name, lost->body, true, err))
        return error_prefix(err, "the journal is damaged, and the damaged bytes cannot be set aside");
    log_error("queue %s: %s. The intact jobs around them are still written", journal->spool->queue,
              buffer_text(report));
    return true;
}

static bool add_lost(const Journal *journal, const Extent *extent, LaneId lane, LaneOffset at, Jobs *jobs, Error *err)
{
    /*
     * The kernel may have dropped pages that it failed to write back. If the log has them, the next read succeeds.
     * This also gives the file the buffered records, which the scan must find.
     */
    if (journal->path &&
        !checkpoint_segment(journal->spool->stores->data_dir, lane, extent->start.bytes, extent->end.bytes, err))
        return false;
    SCOPED(Buffer) rest = {0}, report = {0};
    if (!scan_load(extent->fd, at.bytes - extent->start.bytes, &rest, err))
        return false;
    Job lost;
    if (!scan_next(&(Scan){lane, at, buffer_span(&rest), &extent->end}, &lost) || !lost.lost)
        return error_set(err, ERROR_SYSTEM, "the same bytes read differently twice; check the disk");
    if (!journal_save_damaged(journal, lane, &lost, &report, err))
        return false;
    jobs_add_lost(jobs, lost.start, lost.end, buffer_text(&report));
    return true;
}

/* How many more bytes the request's limits allow, estimated from the segment's average row. */
static size_t estimate_size(const Extent *extent, const ReadRequest *request, LaneOffset at)
{
    uint64_t rows = request->max_rows - MIN(request->max_rows, at.rows - request->from.rows);
    uint64_t bytes = request->max_bytes - MIN(request->max_bytes, at.bytes - request->from.bytes);
    uint64_t row_size = (extent->end.bytes - extent->start.bytes) / MAX(extent->end.rows - extent->start.rows, 1) + 1;
    return MIN(bytes, MIN(rows, UINT32_MAX) * row_size);
}

/* Stops at the end of the segment, at a limit, or after damage. */
static bool read_extent(const Journal *journal, const Extent *extent, const ReadRequest *request, LaneOffset at,
                        Jobs *jobs, Error *err)
{
    size_t used = jobs->bytes.size;
    bool damaged = false;
    while (!damaged && at.jobs < extent->end.jobs && !read_is_complete(request, jobs)) {
        Span unread = span_from(buffer_span(&jobs->bytes), used);
        Job job;
        RecordState state = record_decode(unread, request->lane, at.bytes, &job);
        if (state == RECORD_INTACT && job.start.jobs == at.jobs) {
            VECTOR_PUSH(&jobs->list, job);
            used += record_size(&job);
            at = job.end;
        } else if (state == RECORD_SHORT && job.end.bytes <= extent->end.bytes) {
            uint64_t have = at.bytes + unread.size;
            uint64_t want = MIN(MAX(job.end.bytes, at.bytes + estimate_size(extent, request, at)), extent->end.bytes);
            if (!extent_read(extent, have, want - have, &jobs->bytes, err))
                return false;
            damaged = jobs->bytes.size == used + unread.size;
        } else {
            damaged = true;
        }
    }
    jobs->bytes.size = used;
    return !damaged || add_lost(journal, extent, request->lane, at, jobs, err);
}

bool journal_read(Spool *spool, const ReadRequest *request, Jobs *jobs, Error *err)
{
    for (ReadRequest rest = *request; !read_is_complete(request, jobs); rest.from = VECTOR_LAST(&jobs->list)->end) {
        SCOPED(Extent) extent = {.fd = -1};
        if (!open_extent(spool, &rest, &extent, err))
            return false;
        if (rest.from.jobs >= extent.end.jobs)
            break;
        /* If damage removed bytes from the previous segment, `from.bytes` is off. The segment's name is right. */
        LaneOffset at = rest.from.jobs == extent.start.jobs ? extent.start : rest.from;
        if (!read_extent(spool->state, &extent, request, at, jobs, err))
            return error_prefix(err, "%s", extent.path.text);
    }
    return true;
}

/* Returns whether the lane has a first pending job whose age has not been read. */
static bool find_job_of_unknown_age(Spool *spool, const JournalLane *lane, ReadRequest *request)
{
    LOCKED(&spool->lock);
    *request = (ReadRequest){lane->base.info.id, lane->base.info.position.start};
    return lane_has_pending(&lane->base) && !(lane->age_known && lane->age_job == request->from.jobs);
}

/* 0 if it cannot be read. */
static Micros read_accepted_at(Spool *spool, const ReadRequest *request)
{
    SCOPED(Extent) extent = {.fd = -1};
    SCOPED(Buffer) header = {0};
    Error ignored; /* the age stays an estimate */
    Job job;
    bool read = open_extent(spool, request, &extent, &ignored) &&
                extent_read(&extent, request->from.bytes, RECORD_HEADER_SIZE, &header, &ignored) &&
                record_decode(buffer_span(&header), request->lane, request->from.bytes, &job) != RECORD_BROKEN;
    return read && job.start.jobs == request->from.jobs ? job.accepted_at : 0;
}

void journal_load_age(Journal *journal, JournalLane *lane)
{
    ReadRequest request;
    if (!find_job_of_unknown_age(journal->spool, lane, &request))
        return;
    Micros accepted_at = read_accepted_at(journal->spool, &request);
    LOCKED(&journal->spool->lock);
    if (lane->base.info.position.start.jobs != request.from.jobs)
        return;
    lane->age_known = true;
    lane->age_job = request.from.jobs;
    if (accepted_at)
        lane->base.info.waiting_since = lane->base.last_read_at = accepted_at;
}
