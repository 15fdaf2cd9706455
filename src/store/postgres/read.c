/* Reads jobs from the blocks that this process has just appended or fetched, or else from PostgreSQL. */
#include "read.h"

#include "job/record.h"
#include "lanes.h"

#include <inttypes.h>

typedef struct {
    const char *queue;
    const ReadRequest *request;
    LaneOffset at, tail;
    Jobs *jobs;
} BlockReader;

static bool wants_more(const BlockReader *reader)
{
    return reader->at.jobs < reader->tail.jobs && !read_is_complete(reader->request, reader->jobs);
}

/* Outside the batch's transaction the position is only assumed, and the missing jobs may just have been written. */
static void add_lost(BlockReader *reader, LaneOffset end)
{
    if (!pg_in_transaction(reader->request->pg)) {
        reader->tail = reader->at;
        return;
    }
    SCOPED(Buffer) report = {0};
    buffer_printf(&report,
                  "PostgreSQL lacks jobs with %" PRIu64
                  " rows: a failover lost them, or they were damaged when they were handed over",
                  end.rows - reader->at.rows);
    log_error("queue %s: %s", reader->queue, buffer_text(&report));
    jobs_add_lost(reader->jobs, reader->at, end, buffer_text(&report));
    reader->at = end;
}

static void add_block(BlockReader *reader, LaneOffset start, Span records)
{
    if (start.jobs > reader->at.jobs && wants_more(reader))
        add_lost(reader, start.jobs < reader->tail.jobs ? start : reader->tail);
    size_t offset = reader->at.bytes - start.bytes;
    Job job;
    while (wants_more(reader) && offset < records.size &&
           record_decode(span_from(records, offset), 0, offset, &job) == RECORD_INTACT) {
        job.start = reader->at;
        job.end = reader->at = offset_add(start, job.end);
        buffer_add(&reader->jobs->bytes, (Span){records.data + offset, record_size(&job)});
        VECTOR_PUSH(&reader->jobs->list, job);
        offset += record_size(&job);
    }
}

/* Takes the lane's tail, and those of its recent blocks that go on from the reader's offset without a gap. */
static bool begin(Spool *spool, BlockReader *reader, Blocks *recent, Error *err)
{
    LOCKED(&spool->lock);
    const PostgresLane *lane = postgres_lane(spool_find_readable(spool, reader->request, err));
    if (!lane)
        return false;
    reader->tail = lane->base.info.tail;
    uint64_t next = reader->at.jobs;
    VECTOR_EACH (block, &lane->recent)
        if ((*block)->start.jobs <= next && next < block_end(*block).jobs) {
            next = block_end(*block).jobs;
            VECTOR_PUSH(recent, block_ref(*block));
        }
    return true;
}

static int64_t limit_after(uint64_t offset, uint64_t limit)
{
    return (int64_t)(offset + MIN(limit, (uint64_t)INT64_MAX / 2));
}

/* The last block of a read, if the next will need it too: one large job may take many batches. */
static void keep_unfinished(Spool *spool, const BlockReader *reader, DbRow row)
{
    const ReadRequest *request = reader->request;
    LaneOffset end = db_get_offset(row, "end_jobs", "end_rows", "end_bytes");
    if (end.rows - request->from.rows <= request->max_rows)
        return;
    Block *block = block_new(db_get_offset(row, "jobs", "rows", "bytes"));
    block->size = offset_subtract(end, block->start);
    buffer_add(&block->records, db_get_bytes(row, "records"));
    LOCKED(&spool->lock);
    PostgresLane *lane = postgres_lane(spool_find(spool, request->lane));
    if (lane && block->records.size)
        lanes_keep_recent(spool, lane, block);
    block_unref(block);
}

static bool fetch(Spool *spool, BlockReader *reader, Error *err)
{
    const ReadRequest *request = reader->request;
    SCOPED(DbCall) blocks = db_call(request->pg, "read_blocks");
    db_arg(&blocks, "lane_id", db_int(request->lane));
    db_arg(&blocks, "from_job", db_int((int64_t)reader->at.jobs));
    db_arg(&blocks, "until_rows", db_int(limit_after(request->from.rows, request->max_rows)));
    db_arg(&blocks, "until_bytes",
           db_int(MIN(limit_after(request->from.bytes, request->max_bytes), (int64_t)reader->tail.bytes)));
    if (!db_run_apart(&blocks, err))
        return false;
    LaneOffset last_end = reader->tail;
    DB_EACH_ROW (row, &blocks) {
        add_block(reader, db_get_offset(row, "jobs", "rows", "bytes"), db_get_bytes(row, "records"));
        last_end = db_get_offset(row, "end_jobs", "end_rows", "end_bytes");
        keep_unfinished(spool, reader, row);
    }
    if (!reader->jobs->list.count && wants_more(reader))
        add_lost(reader, last_end.jobs < reader->tail.jobs ? last_end : reader->tail);
    return true;
}

bool postgres_read(Spool *spool, const ReadRequest *request, Jobs *jobs, Error *err)
{
    BlockReader reader = {spool->queue, request, request->from, .jobs = jobs};
    SCOPED(Blocks) recent = {0};
    if (!begin(spool, &reader, &recent, err))
        return false;
    VECTOR_EACH (block, &recent)
        add_block(&reader, (*block)->start, buffer_span(&(*block)->records));
    return !wants_more(&reader) || fetch(spool, &reader, err);
}
