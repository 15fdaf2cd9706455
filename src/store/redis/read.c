/* Reads jobs from a stream, on the caller's thread, and accounts for those that the server has lost. */
#include "read.h"

#include "catalog.h"
#include "job/record.h"

#include <inttypes.h>

enum { MAX_BYTES_AT_ONCE = 16 << 20 };

typedef struct {
    Shard *shard;
    const ReadRequest *request;
    Lease lease;
    LaneOffset at, tail;
    uint64_t searched; /* stream entries that end at or before this byte of the lane are of no use */
    Jobs *jobs;
} StreamReader;

/* Leaves `shard` unset where there is nothing to read. */
static bool begin(Spool *spool, StreamReader *reader, Error *err)
{
    LOCKED(&spool->lock);
    const RedisLane *lane = redis_lane(spool_find_readable(spool, reader->request, err));
    if (!lane || reader->at.jobs >= lane->entry.tail.jobs)
        return lane != NULL;
    Shard *shard = lane->shard;
    if (!shard->reachable)
        return error_set(err, ERROR_SYSTEM, "%s",
                         shard->failure.kind ? shard->failure.message : "Redis is out of reach");
    reader->shard = shard;
    reader->tail = lane->entry.tail;
    return true;
}

/* How many bytes the request's limits allow, estimated from the average size of the remaining rows. */
static uint64_t estimate_size(const StreamReader *reader)
{
    uint64_t row_size = (reader->tail.bytes - reader->at.bytes) / MAX(reader->tail.rows - reader->at.rows, 1) + 1;
    uint64_t size = MIN(reader->request->max_rows, UINT32_MAX) * MIN(row_size, MAX_BYTES_AT_ONCE);
    return MAX(MIN(MIN(size, reader->request->max_bytes), MAX_BYTES_AT_ONCE), 1);
}

/* Asks for the entries that end within the likely size, the one after them, and the lane's catalog entry. */
static bool fetch(StreamReader *reader, Pipeline *pipeline, Error *err)
{
    SCOPED(Buffer) key = {0};
    buffer_printf(&key, "%slane:%" PRId64, reader->shard->server->prefix, reader->request->lane);
    uint64_t first = reader->searched + 1, last = reader->searched + estimate_size(reader);
    pipeline_add(pipeline, WORDS(SPAN("XRANGE"), buffer_span(&key), NUMBER(first), NUMBER(last)));
    pipeline_add(pipeline,
                 WORDS(SPAN("XRANGE"), buffer_span(&key), NUMBER(last + 1), SPAN("+"), SPAN("COUNT"), SPAN("1")));
    pipeline_add(pipeline, WORDS(SPAN("HGET"), span_of(reader->shard->catalog), NUMBER(reader->request->lane)));
    return connection_execute(reader->lease.connection, pipeline, err);
}

static void add_lost(StreamReader *reader, LaneOffset end)
{
    SCOPED(Buffer) report = {0};
    buffer_printf(&report, "Redis server %s has lost jobs with %" PRIu64 " rows", reader->shard->server->name,
                  end.rows - reader->at.rows);
    log_error("queue %s: %s. The jobs around them are still written", reader->shard->owner->spool->queue,
              buffer_text(&report));
    jobs_add_lost(reader->jobs, reader->at, end, buffer_text(&report));
    reader->at = end;
}

static bool wants_more(const StreamReader *reader)
{
    return reader->at.jobs < reader->tail.jobs && !read_is_complete(reader->request, reader->jobs);
}

/* Skips what cannot be decoded. The gap becomes a lost job when the next intact job, or the tail, is reached. */
static void add_group(StreamReader *reader, const redisReply *entry)
{
    uint64_t start[3];
    const redisReply *fields = entry->elements == 2 ? entry->element[1] : entry;
    if (fields->elements != 6 || !reply_numbers(reply_text(fields->element[1]).data, start, COUNT_OF(start)))
        return;
    LaneOffset base = {start[0], start[1], start[2]};
    Span records = reply_text(fields->element[5]);
    Job job;
    for (size_t offset = 0;
         wants_more(reader) && record_decode(span_from(records, offset), 0, offset, &job) == RECORD_INTACT;
         offset += record_size(&job)) {
        job.start = offset_add(base, job.start);
        job.end = offset_add(base, job.end);
        if (job.start.jobs < reader->at.jobs || job.start.jobs >= reader->tail.jobs)
            continue;
        if (job.start.jobs > reader->at.jobs)
            add_lost(reader, job.start);
        if (!wants_more(reader))
            break;
        buffer_add(&reader->jobs->bytes, (Span){records.data + offset, record_size(&job)});
        VECTOR_PUSH(&reader->jobs->list, job);
        reader->at = job.end;
    }
}

/* The catalog was read after the stream. So unless it says that jobs were trimmed, those that are missing were lost. */
static bool check_catalog(StreamReader *reader, const redisReply *text, Error *err)
{
    Spool *spool = reader->shard->owner->spool;
    LOCKED(&spool->lock);
    CatalogEntry entry;
    if (!catalog_parse_entry(reader->request->lane, reply_text(text).data, &entry) ||
        entry.tail.jobs < reader->tail.jobs) {
        shard_request_poll(reader->shard);
        return error_set(err, ERROR_SYSTEM, "it has lost jobs, and weir is finding out which");
    }
    if (reader->shard->server->address.mode != REDIS_PLAIN) { /* newer jobs may not have reached the replicas */
        entry.tail = entry.oldest;
        entry.sealed_at = 0;
    }
    if (catalog_merge_entry(reader->shard, &entry, clock_wall()))
        wakeup_signal(spool->work);
    return spool_find_readable(spool, reader->request, err) != NULL;
}

/* Moves the search past the entry. Fails unless that is progress within the lane. */
static bool skip_entry(StreamReader *reader, const redisReply *entry)
{
    uint64_t end = 0;
    if (!entry->elements || !reply_numbers(reply_text(entry->element[0]).data, &end, 1) || end <= reader->searched ||
        end > reader->tail.bytes)
        return false;
    reader->searched = end;
    return true;
}

static bool read_some(StreamReader *reader, Error *err)
{
    SCOPED(Pipeline) pipeline = {0};
    const redisReply *within = fetch(reader, &pipeline, err) ? pipeline_next(&pipeline, err) : NULL;
    const redisReply *after = within ? pipeline_next(&pipeline, err) : NULL;
    const redisReply *text = after ? pipeline_next(&pipeline, err) : NULL;
    if (!text || !check_catalog(reader, text, err))
        return false;
    uint64_t before = reader->at.jobs;
    for (size_t i = 0; i < within->elements; i++)
        add_group(reader, within->element[i]);
    if (after->elements)
        add_group(reader, after->element[0]);
    if (reader->at.jobs == before && !(after->elements && skip_entry(reader, after->element[0])))
        add_lost(reader, reader->tail);
    return true;
}

static bool read_at_least_one(StreamReader *reader, Error *err)
{
    while (!reader->jobs->list.count)
        if (!read_some(reader, err))
            return false;
    return true;
}

bool redis_read(Spool *spool, const ReadRequest *request, Jobs *jobs, Error *err)
{
    StreamReader reader = {.request = request, .at = request->from, .searched = request->from.bytes, .jobs = jobs};
    if (!begin(spool, &reader, err))
        return false;
    if (!reader.shard)
        return true;
    RedisServer *server = reader.shard->server;
    if (redis_server_acquire_reader(server, &reader.lease, err)) {
        if (read_at_least_one(&reader, err)) {
            redis_server_release_reader(server, reader.lease);
            return true;
        }
        connection_close(reader.lease.connection);
    }
    if (err->kind != ERROR_GONE)
        err->kind = ERROR_SYSTEM;
    return error_prefix(err, "Redis server %s", server->name);
}
