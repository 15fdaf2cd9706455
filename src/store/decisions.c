/*
 * Encodes decisions, and groups them in pages. A page is a log for DECISION_PAGE_JOBS neighbouring jobs of a lane, so a
 * batch reads little more than it needs, and a trim removes whole pages. Its entries have little-endian numbers:
 *
 *      0  u32  the low half of the XXH3 of the rest, seeded with the lane's id
 *      4  u32  the job's number
 *      8  u64  the kind
 *     16  u64  admitted: the time, in microseconds since 1970    else: the other job's lane
 *     24  u32  admitted: the first row                           else: its number
 *     28  u32  admitted: how many rows                           else: its second
 */
#include "store/decisions.h"

#include "driver.h"

#include <assert.h>
#include <endian.h>
#include <xxhash.h>

typedef struct {
    uint32_t checksum, number;
    uint64_t kind, time_or_lane;
    uint32_t row_or_number, rows_or_second;
} DecisionEntry;
static_assert(sizeof(DecisionEntry) == 32, "no entry has padding, or lies across two blocks of a disk");

static uint32_t checksum(const DecisionEntry *entry, LaneId lane)
{
    size_t skipped = sizeof entry->checksum;
    return htole32(
        (uint32_t)XXH3_64bits_withSeed((const char *)entry + skipped, sizeof *entry - skipped, (uint64_t)lane));
}

static void encode(const Decision *decision, Buffer *out)
{
    bool is_admitted = decision->kind == DECISION_ADMITTED;
    DecisionEntry entry = {
        .number = htole32(decision->job.number),
        .kind = htole64(decision->kind),
        .time_or_lane = htole64((uint64_t)(is_admitted ? decision->at : decision->original.lane)),
        .row_or_number = htole32(is_admitted ? decision->first_row : decision->original.number),
        .rows_or_second = htole32(is_admitted ? decision->rows : decision->original.second),
    };
    entry.checksum = checksum(&entry, decision->job.lane);
    buffer_add(out, (Span){(const char *)&entry, sizeof entry});
}

/* False for a damaged entry, such as a power cut can leave. */
static bool decode(const DecisionEntry *entry, JobId job, Decision *decision)
{
    uint64_t kind = le64toh(entry->kind);
    int64_t time_or_lane = (int64_t)le64toh(entry->time_or_lane);
    uint32_t first = le32toh(entry->row_or_number), second = le32toh(entry->rows_or_second);
    if (entry->checksum != checksum(entry, job.lane) || kind < DECISION_ADMITTED || kind > DECISION_DUPLICATE)
        return false;
    *decision = kind == DECISION_ADMITTED
                    ? (Decision){job, DECISION_ADMITTED, first, second, time_or_lane}
                    : (Decision){job, (DecisionKind)kind, .original = {time_or_lane, first, second}};
    return true;
}

int decisions_compare_jobs(const void *left, const void *right)
{
    const JobId *a = left, *b = right;
    return a->lane != b->lane ? (a->lane > b->lane) - (a->lane < b->lane)
                              : (a->number > b->number) - (a->number < b->number);
}

static DecisionPage page_of(JobId job)
{
    return (DecisionPage){job.lane, job.number / DECISION_PAGE_JOBS};
}

static bool is_on_page(JobId job, DecisionPage page)
{
    return job.lane == page.lane && page_of(job).number == page.number;
}

bool spool_save_decisions(Spool *spool, Decisions *decisions, Error *err)
{
    if (!spool->driver->append_decisions || !decisions->count)
        return true;
    qsort(decisions->items, decisions->count, sizeof(Decision), decisions_compare_jobs);
    SCOPED(Buffer) bytes = {0};
    for (size_t next = 0; next < decisions->count; bytes.size = 0) {
        DecisionPage page = page_of(decisions->items[next].job);
        while (next < decisions->count && is_on_page(decisions->items[next].job, page))
            encode(&decisions->items[next++], &bytes);
        if (!spool->driver->append_decisions(spool, page, buffer_span(&bytes), err))
            return false;
    }
    return true;
}

/* The jobs are all on the page. */
static void pick_from_page(Span page, const JobId *jobs, size_t count, Decisions *found)
{
    DecisionEntry entry;
    for (size_t at = 0; at + sizeof entry <= page.size; at += sizeof entry) {
        memcpy(&entry, page.data + at, sizeof entry);
        const JobId *job =
            bsearch(&(JobId){jobs->lane, le32toh(entry.number)}, jobs, count, sizeof *jobs, decisions_compare_jobs);
        Decision decision;
        if (job && decode(&entry, *job, &decision))
            VECTOR_PUSH(&found[job - jobs], decision);
    }
}

bool spool_load_decisions(Spool *spool, const JobId *jobs, size_t count, Decisions *found, Error *err)
{
    SCOPED(Buffer) bytes = {0};
    for (size_t first = 0, end = 0; spool->driver->read_decisions && first < count; first = end, bytes.size = 0) {
        DecisionPage page = page_of(jobs[first]);
        while (end < count && is_on_page(jobs[end], page))
            end++;
        if (!spool->driver->read_decisions(spool, page, &bytes, err))
            return false;
        pick_from_page(buffer_span(&bytes), jobs + first, end - first, found + first);
    }
    return true;
}
