/*
 * Copies records from the write-ahead log to their segments.
 *
 * They are written even if a running weir has put them there already. The kernel may have failed to write those pages
 * back, and then takes them for clean, so a sync alone would prove nothing. This also makes a checkpoint, its
 * repetition and the recovery from a power cut one and the same. The pages are mostly still dirty, so the disk writes
 * them once.
 */
#include "checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

enum { MAX_WRITE = 256 << 10 };

static Path segment_path(const char *data_dir, const WalEntry *entry)
{
    Path name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)entry->segment.size, entry->segment.data);
    return file_path(data_dir, name.text);
}

/* Otherwise a power cut could bring the segment back without its records, which would look like damage. */
static bool sync_removal(Path segment, Error *err)
{
    char *lane = dirname(segment.text);
    return directory_sync(lane, err) || (errno == ENOENT && (directory_sync(dirname(lane), err) || errno == ENOENT));
}

static bool write_entries(Fd fd, WalEntries entries, Error *err)
{
    SCOPED(Buffer) run = {0};
    VECTOR_EACH (entry, &entries) {
        buffer_add(&run, entry->records);
        uint64_t end = entry->offset + entry->records.size;
        if (entry != VECTOR_LAST(&entries) && entry[1].offset == end && run.size < MAX_WRITE)
            continue;
        if (!file_write(fd, buffer_span(&run), end - run.size, err))
            return false;
        run.size = 0;
    }
    return true;
}

static bool write_segment(const char *data_dir, WalEntries entries, Error *err)
{
    Path path = segment_path(data_dir, entries.items);
    SCOPED(Fd) fd = file_open(path.text, O_WRONLY, err);
    if (fd < 0)
        return errno == ENOENT && sync_removal(path, err);
    return (write_entries(fd, entries, err) && file_sync(fd, err)) || error_prefix(err, "%s", path.text);
}

static bool compare_segment(const char *data_dir, WalEntries entries, Error *err)
{
    SCOPED(Fd) fd = file_open(segment_path(data_dir, entries.items).text, O_RDONLY, err);
    if (fd < 0)
        return errno == ENOENT;
    SCOPED(Buffer) found = {0};
    VECTOR_EACH (entry, &entries) {
        found.size = 0;
        if (!file_read(fd, entry->offset, entry->records.size, &found, err) ||
            !span_equal(buffer_span(&found), entry->records))
            return false;
    }
    return true;
}

static bool each_segment(const WalContents *contents, const char *data_dir,
                         bool (*visit)(const char *data_dir, WalEntries entries, Error *err), Error *err)
{
    for (size_t done = 0; done < contents->entries.count;) {
        const WalEntry *first = &contents->entries.items[done];
        WalEntries entries = wal_contents_find(contents, first->lane, first->segment_start);
        if (!visit(data_dir, entries, err))
            return false;
        done += entries.count;
    }
    return true;
}

bool checkpoint_write(const WalContents *contents, const char *data_dir, Error *err)
{
    return each_segment(contents, data_dir, write_segment, err);
}

bool checkpoint_segment(const char *data_dir, LaneId lane, uint64_t start, uint64_t end, Error *err)
{
    SCOPED(WalContents) contents = {0};
    if (!wal_contents_load_all(&contents, data_dir, err))
        return false;
    WalEntries entries = wal_contents_find(&contents, lane, start);
    while (entries.count && start + VECTOR_LAST(&entries)->offset >= end) /* their sync may yet fail */
        entries.count--;
    return !entries.count || write_segment(data_dir, entries, err);
}

bool checkpoint_is_readable(const WalContents *contents, const char *data_dir)
{
    return each_segment(contents, data_dir, compare_segment, &(Error){0});
}
