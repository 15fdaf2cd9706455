/*
 * The readers of stored jobs and of the write-ahead log. A checksum stops nearly all random input, so real records and
 * entries are damaged too.
 */
#include "fuzz.h"

#include "../../src/store/journal/wal_format.h"
#include "job/record.h"

enum { LANE = 7, AT = 4096, FILE_ID = 11, COMPOUND_PARTS = 2 };

static void read_anything(Span bytes)
{
    Job job;
    size_t start = record_find_start(bytes);
    assert(start <= bytes.size);
    if (record_decode(span_from(bytes, start), LANE, AT, &job) == RECORD_INTACT)
        assert(record_size(&job) <= bytes.size - start);
}

static void read_damaged(Span options, Span body, size_t position, uint8_t flips)
{
    SCOPED(Buffer) record = {0};
    Job job = {.start = {.bytes = AT}, .rows = 1, .options = options, .body = body}, read;
    record_encode(&job, LANE, &record);
    position %= record.size;
    RecordState whole = record_decode(buffer_span(&record), LANE, AT, &read);
    assert(whole == RECORD_INTACT && span_equal(read.body, body) && span_equal(read.options, options));
    RecordState cut = record_decode((Span){record.data, position}, LANE, AT, &read);
    assert(cut == RECORD_SHORT);
    record.data[position] = (char)(record.data[position] ^ flips);
    RecordState damaged = record_decode(buffer_span(&record), LANE, AT, &read);
    assert(!flips || damaged != RECORD_INTACT);
}

static size_t count_entries(Span log)
{
    SCOPED(WalContents) contents = {0};
    wal_contents_add(&contents, log, FILE_ID);
    VECTOR_EACH (entry, &contents.entries)
        assert(entry->segment.data >= log.data && entry->records.data + entry->records.size <= log.data + log.size);
    return contents.entries.count;
}

/* A compound entry is read whole or not at all, wherever it is cut or damaged. */
static void read_damaged_compound(Span body, size_t position, uint8_t flips)
{
    SCOPED(Buffer) log = {0};
    wal_compound_begin(&log);
    for (LaneId lane = LANE; lane < LANE + COMPOUND_PARTS; lane++) {
        SCOPED(Buffer) record = {0};
        record_encode(&(Job){.rows = 1, .body = body}, lane, &record);
        wal_compound_add(&(WalEntry){lane, .segment = SPAN("segment"), .records = buffer_span(&record)}, FILE_ID, &log);
    }
    wal_compound_end(FILE_ID, &log);
    position %= log.size;
    size_t whole = count_entries(buffer_span(&log)), cut = count_entries((Span){log.data, position});
    log.data[position] = (char)(log.data[position] ^ flips);
    size_t damaged = count_entries(buffer_span(&log));
    assert(whole == COMPOUND_PARTS && !cut && (!flips || !damaged));
}

static void read_options(Span stored)
{
    SCOPED(Arena) arena = {0};
    SCOPED(Buffer) first = {0};
    SCOPED(Buffer) second = {0};
    JobOptions options;
    Error err;
    if (!job_options_decode(stored, &options, &arena, &err))
        return;
    job_options_encode(&options, &first);
    bool readable = job_options_decode(buffer_span(&first), &options, &arena, &err);
    assert(readable);
    job_options_encode(&options, &second);
    assert(span_equal(buffer_span(&first), buffer_span(&second)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span bytes = {(const char *)data, size};
    read_anything(bytes);
    read_options(bytes);
    count_entries(bytes);
    if (size >= 3)
        read_damaged_compound(bytes, (size_t)data[0] << 8 | data[2], data[1]);
    if (size >= 2)
        read_damaged((Span){bytes.data, size / 2}, span_from(bytes, size / 2), data[0], data[1]);
    return 0;
}
