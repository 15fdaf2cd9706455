/* What is the same in every store: positions, capacity, and the calls to the driver. */
#include "driver.h"

#include "job/record.h"

#include <assert.h>
#include <inttypes.h>

void spool_close(Spool *spool)
{
    spool->driver->close(spool);
    assert(spool->unacknowledged == 0);
    VECTOR_FREE(&spool->lanes);
    free(spool->queue);
    free(spool);
}

void spool_set_limits(Spool *spool, SpoolLimits limits)
{
    LOCKED(&spool->lock);
    spool->limits = limits;
}

static bool has_room(const Spool *spool, int64_t size, Error *err)
{
    return spool->pending + spool->unacknowledged + size <= spool->limits.capacity ||
           error_set(err, ERROR_FULL,
                     "the queue %s is full: %" PRId64 " bytes wait to be written, and its capacity is %" PRId64
                     "; try again shortly",
                     spool->queue, spool->pending + spool->unacknowledged, spool->limits.capacity);
}

void spool_set_source(Spool *spool, const char *list, const JobOptions *options)
{
    LOCKED(&spool->lock);
    if (spool->driver->set_source)
        spool->driver->set_source(spool, list, options);
}

void spool_servers(Spool *spool, ServerInfos *servers)
{
    LOCKED(&spool->lock);
    if (spool->driver->list_servers)
        spool->driver->list_servers(spool, servers);
}

void spool_expect_tail(Spool *spool, const char *server, LaneId lane, LaneOffset position, uint64_t jobs, uint64_t rows)
{
    LaneOffset tail = {jobs, rows, position.bytes + 1}; /* PostgreSQL does not know the lane's bytes */
    LOCKED(&spool->lock);
    if (spool->driver->expect_tail)
        spool->driver->expect_tail(spool, server, lane, position, tail);
}

void spool_set_installation(Spool *spool, int64_t installation, Micros listed_at)
{
    LOCKED(&spool->lock);
    if (spool->driver->set_installation)
        spool->driver->set_installation(spool, installation, listed_at);
}

/* Needs the lock. */
static bool check_fit(Spool *spool, int64_t size, Error *err)
{
    if (size > spool->limits.capacity)
        return error_set(err, ERROR_TOO_LARGE,
                         "the job needs %" PRId64 " bytes, and the capacity of the queue %s is %" PRId64
                         "; send it in parts, or raise capacity",
                         size, spool->queue, spool->limits.capacity);
    spool->refused = has_room(spool, size, err) ? 0 : size;
    return !spool->refused;
}

bool spool_append(Spool *spool, Append *append, Error *err)
{
    int64_t size = (int64_t)record_size(&append->job);
    LOCKED(&spool->lock);
    if (!check_fit(spool, size, err) || !spool->driver->enqueue(spool, append, err))
        return false;
    spool->unacknowledged += size;
    return true;
}

static bool reserve_room(const Append *part, const Driver *driver, Error *err)
{
    Spool *spool = part->spool;
    if (spool->driver != driver || !driver->enqueue_multi_queue)
        return error_set(err, ERROR_CONFLICT, "the store of the queue %s has just changed; send the request again",
                         spool->queue);
    int64_t size = (int64_t)record_size(&part->job);
    LOCKED(&spool->lock);
    if (!check_fit(spool, size, err) || !driver->is_healthy(spool, err))
        return false;
    spool->unacknowledged += size;
    return true;
}

bool spool_append_multi_queue(Append *first, Error *err)
{
    const Driver *driver = first->spool->driver;
    const Append *refused = first;
    while (refused && reserve_room(refused, driver, err))
        refused = refused->next_part;
    if (!refused) {
        driver->enqueue_multi_queue(first->spool->stores, first);
        return true;
    }
    for (const Append *part = first; part != refused; part = part->next_part) {
        LOCKED(&part->spool->lock);
        part->spool->unacknowledged -= (int64_t)record_size(&part->job);
    }
    return false;
}

void spool_flush(Spool *spool, WakeupList *writers)
{
    LOCKED(&spool->lock);
    spool->driver->flush(spool, writers);
}

bool spool_is_storing(Spool *spool)
{
    LOCKED(&spool->lock);
    return spool->unacknowledged;
}

void spool_end_lanes(Spool *spool)
{
    LOCKED(&spool->lock);
    VECTOR_EACH (lane, &spool->lanes)
        (*lane)->ends = true;
}

bool spool_accepts(Spool *spool, Error *why_not)
{
    LOCKED(&spool->lock);
    /* A queue is never full to the byte, so the last refusal decides, unless that job was unusually large. */
    int64_t needed = MAX(MIN(spool->refused, spool->limits.capacity / 4), RECORD_HEADER_SIZE);
    return spool->driver->is_healthy(spool, why_not) && has_room(spool, needed, why_not);
}

void spool_fail_appends(Spool *spool, MessageList messages, const Error *err)
{
    for (Message *message = messages.first; message; message = message->next) {
        spool->unacknowledged -= (int64_t)record_size(&append_of(message)->job);
        append_of(message)->lane = 0;
        *append_of(message)->failure = *err;
    }
    assert(spool->unacknowledged >= 0);
    message_list_return(messages);
}

void spool_fail_append(Spool *spool, Append *append, const Error *err)
{
    MessageList alone = {0};
    message_list_add(&alone, &append->message);
    spool_fail_appends(spool, alone, err);
}

void append_note_in_doubt(Error *err)
{
    error_prefix(err, "the job may or may not have been stored (with an Idempotency-Key it is safe to send it again)");
}

void spool_lanes(Spool *spool, LaneInfos *lanes)
{
    LOCKED(&spool->lock);
    if (spool->driver->update_lanes)
        spool->driver->update_lanes(spool);
    VECTOR_EACH (lane, &spool->lanes)
        if ((*lane)->info.tail.jobs)
            VECTOR_PUSH(lanes, (*lane)->info);
}

bool spool_has_lanes(Spool *spool)
{
    LOCKED(&spool->lock);
    return spool->lanes.count;
}

Micros spool_refresh(Spool *spool, Pg *pg)
{
    return spool->driver->refresh ? spool->driver->refresh(spool, pg) : clock_wall();
}

bool spool_has_held_lane(const Spool *spool)
{
    VECTOR_EACH (lane, &spool->lanes)
        if ((*lane)->info.held)
            return true;
    return false;
}

Lane *spool_find(const Spool *spool, LaneId id)
{
    for (size_t i = spool->lanes.count; i-- > 0;)
        if (spool->lanes.items[i]->info.id == id)
            return spool->lanes.items[i];
    return NULL;
}

Lane *spool_find_readable(const Spool *spool, const ReadRequest *request, Error *err)
{
    Lane *lane = spool_find(spool, request->lane);
    if (lane && request->from.jobs >= lane->info.oldest.jobs)
        return lane;
    error_set(err, ERROR_GONE, "the store no longer keeps the jobs that are to be written next");
    return NULL;
}

bool lane_has_pending(const Lane *lane)
{
    return lane->info.position.start.jobs < lane->info.tail.jobs;
}

bool lane_is_empty(const Lane *lane)
{
    return lane->info.sealed && lane->info.confirmed && !lane_has_pending(lane) &&
           lane->info.oldest.jobs == lane->info.tail.jobs;
}

int64_t spool_kept_bytes(Spool *spool)
{
    int64_t bytes = 0;
    VECTOR_EACH (lane, &spool->lanes)
        bytes += (int64_t)((*lane)->info.tail.bytes - (*lane)->info.oldest.bytes);
    return bytes;
}

uint64_t lane_pending_rows(const Lane *lane)
{
    return lane_has_pending(lane) ? lane->info.tail.rows - lane->info.position.start.rows : 0;
}

static int64_t pending_bytes(const Lane *lane)
{
    return lane_has_pending(lane) ? (int64_t)(lane->info.tail.bytes - lane->info.position.start.bytes) : 0;
}

void spool_set_tail(Spool *spool, Lane *lane, LaneOffset tail, Micros accepted_at)
{
    assert(tail.jobs >= lane->info.tail.jobs);
    spool->pending -= pending_bytes(lane);
    lane->info.tail = tail;
    spool->pending += pending_bytes(lane);
    if (!lane->info.waiting_since && lane_has_pending(lane))
        lane->info.waiting_since = accepted_at;
}

void spool_set_position(Spool *spool, Lane *lane, Position position)
{
    spool->pending -= pending_bytes(lane);
    if (position.start.jobs != lane->info.position.start.jobs || position.row != lane->info.position.row) {
        lane->advances++;
        lane->advanced_at = clock_wall();
    }
    bool goes_back = position.start.jobs < lane->info.position.start.jobs;
    lane->info.position = position;
    lane->info.is_age_read &= !goes_back && lane_has_pending(lane);
    spool->pending += pending_bytes(lane);
    Micros since = MAX(lane->info.waiting_since, position.start.jobs >= lane->last_read_end ? lane->last_read_at : 0);
    lane->info.waiting_since = !lane_has_pending(lane) ? 0 : since ? since : clock_wall();
}

void spool_remove_lane(Spool *spool, Lane *lane)
{
    spool->pending -= pending_bytes(lane);
    for (size_t i = 0; i < spool->lanes.count; i++)
        if (spool->lanes.items[i] == lane)
            VECTOR_REMOVE(&spool->lanes, i);
}

/* Returns whether workers may now have jobs to read. With `seen`, only a lane still at that position moves. */
static bool move(Spool *spool, LaneId id, const Position *seen, Position position)
{
    LOCKED(&spool->lock);
    Lane *lane = spool_find(spool, id);
    if (!lane || (seen && (lane->info.position.start.jobs != seen->start.jobs || lane->info.position.row != seen->row)))
        return false;
    spool_set_position(spool, lane, position);
    lane->info.confirmed = true;
    return lane_has_pending(lane) || spool_has_held_lane(spool);
}

void spool_advance(Spool *spool, LaneId lane, Position position)
{
    move(spool, lane, NULL, position);
    if (spool->driver->advanced)
        spool->driver->advanced(spool, lane);
}

void spool_confirm_position(Spool *spool, LaneId lane, Position seen, Position truth)
{
    if (move(spool, lane, &seen, truth))
        wakeup_signal(spool->work);
}

void spool_trim(Spool *spool, Micros history)
{
    LOCKED(&spool->trimming);
    spool->driver->trim(spool, history);
}

void jobs_free(Jobs *jobs)
{
    VECTOR_FREE(&jobs->list);
    buffer_free(&jobs->bytes);
    *jobs = (Jobs){0};
}

void jobs_add_lost(Jobs *jobs, LaneOffset start, LaneOffset end, const char *explanation)
{
    Job job = {start, end, clock_wall(), (uint32_t)MIN(end.rows - start.rows, INT32_MAX), .lost = true};
    job.body.size = strlen(explanation);
    buffer_add_text(&jobs->bytes, explanation);
    VECTOR_PUSH(&jobs->list, job);
}

bool read_is_complete(const ReadRequest *request, const Jobs *jobs)
{
    if (!jobs->list.count)
        return false;
    LaneOffset end = VECTOR_LAST(&jobs->list)->end;
    return end.rows - request->from.rows >= request->max_rows || end.bytes - request->from.bytes >= request->max_bytes;
}

/* Done after the read, because the buffer moves as it grows. */
static void point_at_bytes(Jobs *jobs)
{
    const char *next = jobs->bytes.data;
    VECTOR_EACH (job, &jobs->list) {
        job->options.data = next + (job->lost ? 0 : RECORD_HEADER_SIZE);
        job->body.data = job->options.data + job->options.size;
        next = job->body.data + job->body.size;
    }
}

bool spool_read(Spool *spool, Pg *pg, LaneId id, LaneOffset from, uint64_t max_rows, size_t max_bytes, Jobs *jobs,
                Error *err)
{
    jobs->list.count = jobs->bytes.size = 0;
    if (!spool->driver->read(spool, &(ReadRequest){id, from, max_rows, max_bytes, pg}, jobs, err)) {
        jobs->list.count = 0;
        return false;
    }
    point_at_bytes(jobs);

    LOCKED(&spool->lock);
    Lane *lane = spool_find(spool, id);
    if (lane && jobs->list.count) {
        lane->last_read_at = VECTOR_LAST(&jobs->list)->accepted_at;
        lane->last_read_end = VECTOR_LAST(&jobs->list)->end.jobs;
        if (from.jobs == lane->info.position.start.jobs && lane_has_pending(lane)) {
            lane->info.waiting_since = jobs->list.items[0].accepted_at;
            lane->info.is_age_read = true;
        }
    }
    return true;
}
