/* Walks the journals of a data directory for `weir journal`, and words what it finds. */
#include "store/inspect.h"

#include "../data_dir.h"
#include "layout.h"
#include "scan.h"
#include "wal_format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

typedef struct {
    const Inspector *inspector;
    const WalContents *wal;
    const char *queue;
    LaneInfo lane;
} LaneWalk;

static void report(const Inspector *inspector, bool harmful, Buffer *text)
{
    if (inspector->finding)
        inspector->finding(inspector->context, harmful, buffer_text(text));
}

static void report_unreadable(const Inspector *inspector, const Error *err)
{
    SCOPED(Buffer) text = {0};
    buffer_printf(&text, "%s. weir cannot write these jobs until it can read them", err->message);
    report(inspector, true, &text);
}

static void report_damage(const LaneWalk *walk, const char *path, LaneOffset start, const Job *lost)
{
    bool written = lost->end.jobs <= walk->lane.position.start.jobs;
    SCOPED(Buffer) text = {0};
    buffer_printf(
        &text,
        "%s: jobs %" PRIu64 " to %" PRIu64 " (%" PRIu64 " rows) are damaged or missing, from byte %" PRIu64 ". %s",
        path, lost->start.jobs, lost->end.jobs - 1, lost->end.rows - lost->start.rows, lost->start.bytes - start.bytes,
        written
            ? "They were written before that, so only check the disk"
            : "Restore this file's directory from a copy if there is one. Otherwise start weir: it writes the intact "
              "jobs, counts these rows as failed, and keeps their bytes in damaged/");
    report(walk->inspector, true, &text);
}

static bool has_damage(Scan scan)
{
    for (Job job; scan_next(&scan, &job);)
        if (job.lost)
            return true;
    return false;
}

/* As a start would: after a power cut, only the log may have them. */
static void add_logged_records(const LaneWalk *walk, LaneOffset start, Buffer *bytes)
{
    WalEntries entries = wal_contents_find(walk->wal, walk->lane.id, start.bytes);
    VECTOR_EACH (entry, &entries) {
        size_t end = entry->offset + entry->records.size;
        if (end > bytes->size)
            memset(buffer_room(bytes, end - bytes->size), 0, end - bytes->size);
        bytes->size = MAX(bytes->size, end);
        memcpy(bytes->data + entry->offset, entry->records.data, entry->records.size);
    }
}

static void walk_segment(LaneWalk *walk, const char *path, LaneOffset start, const LaneOffset *end)
{
    const Inspector *inspector = walk->inspector;
    Error err;
    SCOPED(Buffer) bytes = {0};
    SCOPED(Fd) fd = file_open(path, O_RDONLY, &err);
    if (fd < 0 && errno == ENOENT) /* a running weir has just trimmed it */
        return;
    bool loaded = fd >= 0 && scan_load(fd, 0, &bytes, &err);
    if (loaded && !end && has_damage((Scan){walk->lane.id, start, buffer_span(&bytes)})) {
        size_t size = bytes.size; /* a running weir may have written into it as we read */
        bytes.size = 0;
        loaded = file_read(fd, 0, size, &bytes, &err);
    }
    if (!loaded) {
        report_unreadable(inspector, &err);
        return;
    }
    add_logged_records(walk, start, &bytes);
    Scan scan = {walk->lane.id, start, buffer_span(&bytes), end};
    for (Job job; scan_next(&scan, &job);)
        if (job.lost)
            report_damage(walk, path, start, &job);
        else if (inspector->job)
            inspector->job(inspector->context, walk->queue, scan.lane, &job,
                           job.end.jobs <= walk->lane.position.start.jobs);
    walk->lane.tail = scan.at;
    walk->lane.sealed = !bytes.size;
    if (!end && scan_torn_size(&scan)) {
        SCOPED(Buffer) text = {0};
        buffer_printf(&text,
                      "%s: the last %zu bytes are a write that was cut short. There is nothing to do: weir drops them "
                      "when it starts",
                      path, scan_torn_size(&scan));
        report(inspector, false, &text);
    }
}

static void walk_lane(const Inspector *inspector, const WalContents *wal, const char *queue, const char *path,
                      LaneId id)
{
    Error err;
    LaneOffsets starts = {0};
    if (!layout_list_segments(path, &starts, &err)) {
        report_unreadable(inspector, &err);
    } else if (starts.count) {
        LaneOffset oldest = starts.items[0], hint = layout_load_hint(path);
        LaneWalk walk = {inspector, wal, queue, {id, oldest, oldest, {hint.jobs > oldest.jobs ? hint : oldest}}};
        VECTOR_EACH (start, &starts)
            walk_segment(&walk, layout_segment(path, *start).text, *start,
                         start == VECTOR_LAST(&starts) ? NULL : start + 1);
        if (inspector->lane)
            inspector->lane(inspector->context, queue, &walk.lane);
    }
    VECTOR_FREE(&starts);
}

static void walk_queue(const Inspector *inspector, const WalContents *wal, const char *data_dir, const char *queue)
{
    Error err;
    Path journal = data_dir_journal(data_dir, queue);
    LaneNames names = {0};
    if (!layout_list_lanes(journal.text, &names, &err))
        report_unreadable(inspector, &err);
    VECTOR_EACH (name, &names)
        walk_lane(inspector, wal, queue, layout_lane(journal.text, *name).text, name->id);
    VECTOR_FREE(&names);
}

static void mention_kept_damage(const Inspector *inspector, const char *data_dir)
{
    Path directory = file_path(data_dir, DAMAGED_DIRECTORY);
    SCOPED(FileNames) names = {0};
    directory_list(directory.text, &names, &(Error){0});
    VECTOR_EACH (name, &names) {
        SCOPED(Buffer) text = {0};
        buffer_printf(
            &text, "%s/%s holds damaged jobs that weir set aside. Post again what you can read in it, then remove it",
            directory.text, *name);
        report(inspector, false, &text);
    }
}

bool inspect_data_dir(const char *path, const char *queue, const Inspector *inspector, Error *err)
{
    SCOPED(FileNames) queues = {0};
    if (!data_dir_check_format(path, err) || !data_dir_list_queues(path, &queues, err))
        return false;
    SCOPED(WalContents) wal = {0};
    if (!wal_contents_load_all(&wal, path, err))
        report_unreadable(inspector, err);
    bool found = !queue;
    VECTOR_EACH (name, &queues)
        if (!queue || strcmp(*name, queue) == 0) {
            found = true;
            walk_queue(inspector, &wal, path, *name);
        }
    if (!queue)
        mention_kept_damage(inspector, path);
    return found || error_set(err, ERROR_NOT_FOUND, "%s has no journal of a queue named %s", path, queue);
}
