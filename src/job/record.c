/*
 * Encodes and decodes the checksummed record of a job.
 *
 * Format version 1. Numbers are little-endian.
 *
 *      0  u8[4]  FF 'W' 'R' 01   the last byte is the version; FF is in no UTF-8 text, so no body can imitate a record
 *      4  u32    rows
 *      8  u64    XXH3 of bytes 16 to the end, seeded with the lane's id plus the rows
 *     16  u64    jobs before this one in the lane
 *     24  u64    rows before this one in the lane
 *     32  i64    time of acceptance, in microseconds since 1970
 *     40  u32    size of the options
 *     44  u32    size of the body
 *     48         options, then body
 */
#include "job/record.h"

#include <assert.h>
#include <endian.h>
#include <xxhash.h>

static const char MAGIC[4] = {'\xff', 'W', 'R', 1};

typedef struct {
    char magic[4];
    uint32_t rows;
    uint64_t checksum;
    uint64_t jobs_before, rows_before, accepted_at;
    uint32_t options_size, body_size;
} RecordHeader;
static_assert(sizeof(RecordHeader) == RECORD_HEADER_SIZE, "the header has no padding");

static uint64_t checksum(const char *record, size_t size, LaneId lane, uint32_t rows)
{
    size_t skipped = offsetof(RecordHeader, jobs_before);
    return XXH3_64bits_withSeed(record + skipped, size - skipped, (uint64_t)lane + rows);
}

size_t record_size(const Job *job)
{
    return RECORD_HEADER_SIZE + job->options.size + job->body.size;
}

static void set_end(Job *job)
{
    job->end = (LaneOffset){job->start.jobs + 1, job->start.rows + job->rows, job->start.bytes + record_size(job)};
}

void record_encode(Job *job, LaneId lane, Buffer *out)
{
    assert(job->options.size <= UINT32_MAX && job->body.size <= UINT32_MAX);
    RecordHeader header = {
        .rows = htole32(job->rows),
        .jobs_before = htole64(job->start.jobs),
        .rows_before = htole64(job->start.rows),
        .accepted_at = htole64((uint64_t)job->accepted_at),
        .options_size = htole32((uint32_t)job->options.size),
        .body_size = htole32((uint32_t)job->body.size),
    };
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    char *record = buffer_room(out, record_size(job));
    buffer_add(out, (Span){(const char *)&header, sizeof header});
    buffer_add(out, job->options);
    buffer_add(out, job->body);
    uint64_t sum = htole64(checksum(record, record_size(job), lane, job->rows));
    memcpy(record + offsetof(RecordHeader, checksum), &sum, sizeof sum);
    set_end(job);
}

RecordState record_decode(Span bytes, LaneId lane, uint64_t at, Job *job)
{
    *job = (Job){.end.bytes = at + RECORD_HEADER_SIZE};
    if (bytes.size < RECORD_HEADER_SIZE)
        return RECORD_SHORT;
    RecordHeader header;
    memcpy(&header, bytes.data, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0)
        return RECORD_BROKEN;
    job->start = (LaneOffset){le64toh(header.jobs_before), le64toh(header.rows_before), at};
    job->accepted_at = (Micros)le64toh(header.accepted_at);
    job->rows = le32toh(header.rows);
    job->options.size = le32toh(header.options_size);
    job->body.size = le32toh(header.body_size);
    set_end(job);
    if (bytes.size < record_size(job))
        return RECORD_SHORT;
    job->options.data = bytes.data + RECORD_HEADER_SIZE;
    job->body.data = job->options.data + job->options.size;
    bool intact = checksum(bytes.data, record_size(job), lane, job->rows) == le64toh(header.checksum);
    return intact ? RECORD_INTACT : RECORD_BROKEN;
}

size_t record_find_start(Span bytes)
{
    const char *found = memmem(bytes.data, bytes.size, MAGIC, sizeof MAGIC);
    return found ? (size_t)(found - bytes.data) : bytes.size;
}
