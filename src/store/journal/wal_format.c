/*
 * Encodes and decodes the entries of the write-ahead log. A file is a series of them, and perhaps zeros after that.
 *
 * Numbers are little-endian.
 *
 *      0  u8[4]  FF 'W' 'L' 01
 *      4  u32    size of the path
 *      8  u64    XXH3 of bytes 16 to the end of the path, seeded with the file's name, so that no body can imitate it
 *     16  u64    the lane's id
 *     24  u64    bytes before the segment in the lane
 *     32  u64    bytes before the records in the segment
 *     40  u64    size of the records
 *     48         the segment's path, then the records, which have their own checksums
 *
 * A compound entry, which is read whole or not at all, has no path, and other entries in place of records. In place
 * of the lane's id it has their XXH3. Their own checksums are seeded with the complement of the file's name, so that
 * none is ever taken for an entry of its own.
 */
#include "wal_format.h"

#include "../data_dir.h"
#include "job/record.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>

static const char MAGIC[4] = {'\xff', 'W', 'L', 1};

typedef struct {
    char magic[4];
    uint32_t path_size;
    uint64_t checksum;
    uint64_t lane, segment_start, offset, records_size;
} WalHeader;
static_assert(sizeof(WalHeader) == 48, "the header has no padding");

Path wal_file_path(const char *data_dir, uint64_t id)
{
    char name[64];
    snprintf(name, sizeof name, WAL_DIRECTORY "/%016" PRIx64, id);
    return file_path(data_dir, name);
}

bool wal_list_files(const char *data_dir, WalFileIds *ids, Error *err)
{
    SCOPED(FileNames) names = {0};
    if (!directory_list(file_path(data_dir, WAL_DIRECTORY).text, &names, err))
        return errno == ENOENT;
    VECTOR_EACH (name, &names)
        if (strlen(*name) == 16 && strspn(*name, "0123456789abcdef") == 16)
            VECTOR_PUSH(ids, strtoull(*name, NULL, 16));
    return true;
}

static uint64_t checksum(const char *entry, size_t path_size, uint64_t file_id)
{
    size_t skipped = offsetof(WalHeader, lane);
    return XXH3_64bits_withSeed(entry + skipped, sizeof(WalHeader) - skipped + path_size, file_id);
}

void wal_entry_encode(const WalEntry *entry, uint64_t file_id, Buffer *out)
{
    WalHeader header = {
        .path_size = htole32((uint32_t)entry->segment.size),
        .lane = htole64((uint64_t)entry->lane),
        .segment_start = htole64(entry->segment_start),
        .offset = htole64(entry->offset),
        .records_size = htole64(entry->records.size),
    };
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    size_t start = out->size;
    buffer_add(out, (Span){(const char *)&header, sizeof header});
    buffer_add(out, entry->segment);
    uint64_t sum = htole64(checksum(out->data + start, entry->segment.size, file_id));
    memcpy(out->data + start + offsetof(WalHeader, checksum), &sum, sizeof sum);
    buffer_add(out, entry->records);
}

void wal_compound_begin(Buffer *out)
{
    wal_entry_encode(&(WalEntry){0}, 0, out);
}

void wal_compound_add(const WalEntry *entry, uint64_t file_id, Buffer *out)
{
    wal_entry_encode(entry, ~file_id, out);
}

void wal_compound_end(uint64_t file_id, Buffer *out)
{
    WalHeader header;
    Span inner = span_from(buffer_span(out), sizeof header);
    memcpy(&header, out->data, sizeof header);
    header.lane = htole64(XXH3_64bits(inner.data, inner.size));
    header.records_size = htole64(inner.size);
    header.checksum = htole64(checksum((const char *)&header, 0, file_id));
    memcpy(out->data, &header, sizeof header);
}

/* `bytes` begin with the magic number. The records may be cut short. */
static bool decode(Span bytes, uint64_t file_id, WalEntry *entry)
{
    WalHeader header;
    if (bytes.size < sizeof header)
        return false;
    memcpy(&header, bytes.data, sizeof header);
    size_t path_size = le32toh(header.path_size);
    if (path_size > MIN(bytes.size - sizeof header, PATH_MAX) ||
        checksum(bytes.data, path_size, file_id) != le64toh(header.checksum))
        return false;
    Span rest = span_from(bytes, sizeof header + path_size);
    *entry = (WalEntry){(LaneId)le64toh(header.lane), le64toh(header.segment_start), le64toh(header.offset),
                        .segment = {bytes.data + sizeof header, path_size},
                        .records = {rest.data, MIN(rest.size, le64toh(header.records_size))}};
    return true;
}

/* A damaged record is left out, since the segment may have a good copy. */
static void add_intact_records(WalContents *contents, WalEntry entry)
{
    for (Span rest = entry.records; rest.size;) {
        entry.records = (Span){rest.data, 0};
        for (Job job; record_decode(rest, entry.lane, 0, &job) == RECORD_INTACT;) {
            entry.records.size += record_size(&job);
            rest = span_from(rest, record_size(&job));
        }
        if (entry.records.size)
            VECTOR_PUSH(&contents->entries, entry);
        size_t damaged = rest.size ? 1 + record_find_start(span_from(rest, 1)) : 0;
        entry.offset += entry.records.size + damaged;
        rest = span_from(rest, damaged);
    }
}

static int compare_places(const void *left, const void *right)
{
    const WalEntry *a = left, *b = right;
    if (a->lane != b->lane)
        return a->lane < b->lane ? -1 : 1;
    if (a->segment_start != b->segment_start)
        return a->segment_start < b->segment_start ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* NOLINTNEXTLINE(misc-no-recursion): a compound entry holds no other */
static void add_entries(WalContents *contents, Span rest, uint64_t file_id)
{
    for (const char *found; rest.size && (found = memmem(rest.data, rest.size, MAGIC, sizeof MAGIC));) {
        WalEntry entry;
        const char *next = found + 1;
        if (decode(span_from(rest, (size_t)(found - rest.data)), file_id, &entry)) {
            if (entry.segment.size)
                add_intact_records(contents, entry);
            else if (XXH3_64bits(entry.records.data, entry.records.size) == (uint64_t)entry.lane)
                add_entries(contents, entry.records, ~file_id);
            next = entry.records.data + entry.records.size;
        }
        rest = span_from(rest, (size_t)(next - rest.data));
    }
}

void wal_contents_add(WalContents *contents, Span bytes, uint64_t file_id)
{
    add_entries(contents, bytes, file_id);
    if (contents->entries.count)
        qsort(contents->entries.items, contents->entries.count, sizeof(WalEntry), compare_places);
}

bool wal_contents_load(WalContents *contents, const char *data_dir, uint64_t id, uint64_t max_size, Error *err)
{
    Path path = wal_file_path(data_dir, id);
    SCOPED(Fd) fd = file_open(path.text, O_RDONLY, err);
    if (fd < 0)
        return errno == ENOENT;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_system(err, "cannot read %s", path.text);
    VECTOR_PUSH(&contents->files, (Buffer){0});
    Buffer *bytes = VECTOR_LAST(&contents->files);
    if (!file_read(fd, 0, MIN((uint64_t)status.st_size, max_size), bytes, err))
        return error_prefix(err, "%s", path.text);
    wal_contents_add(contents, buffer_span(bytes), id);
    return true;
}

bool wal_contents_load_all(WalContents *contents, const char *data_dir, Error *err)
{
    WalFileIds ids = {0};
    bool loaded = wal_list_files(data_dir, &ids, err);
    VECTOR_EACH (id, &ids)
        loaded = wal_contents_load(contents, data_dir, *id, UINT64_MAX, err) && loaded;
    VECTOR_FREE(&ids);
    return loaded;
}

static size_t count_before(const WalContents *contents, WalEntry place)
{
    size_t low = 0;
    for (size_t high = contents->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_places(&contents->entries.items[middle], &place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

WalEntries wal_contents_find(const WalContents *contents, LaneId lane, uint64_t segment_start)
{
    size_t first = count_before(contents, (WalEntry){lane, segment_start});
    size_t count = count_before(contents, (WalEntry){lane, segment_start, UINT64_MAX}) - first;
    return (WalEntries){count ? contents->entries.items + first : NULL, count};
}

void wal_contents_free(WalContents *contents)
{
    VECTOR_EACH (file, &contents->files)
        buffer_free(file);
    VECTOR_FREE(&contents->files);
    VECTOR_FREE(&contents->entries);
}
