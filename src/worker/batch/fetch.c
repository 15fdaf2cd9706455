/* The step that gets a batch's jobs from its lane and from weir.jobs, and puts them in order. */
#include "step.h"

#include "../schedule/lanes.h"
#include "job/request_ids.h"
#include "queue/lanes.h"

enum { MAX_BATCH_BYTES = 16 << 20 };

static bool takes_ordered_jobs(const BatchContext *batch)
{
    const Assignment *assignment = batch->assignment;
    return assignment->lane.id
               ? batch->start->has_ordered_jobs
               : batch->scope->keeps_order && span_is(SPAN(ORDERED_CATEGORY), assignment->waiting_category.text);
}

static bool take_waiting_jobs(const BatchContext *batch, WaitingJobs *jobs, Error *err)
{
    const Assignment *assignment = batch->assignment;
    bool in_order = takes_ordered_jobs(batch);
    if (assignment->lane.id && !in_order)
        return true;
    Share share = {batch_max_rows(batch), MAX_BATCH_BYTES, in_order ? 1 : assignment->workers};
    if (!db_take_due_jobs(batch->pg, batch->scope->queue,
                          in_order ? ORDERED_CATEGORY : assignment->waiting_category.text, share, batch->arena, jobs,
                          err))
        return false;
    jobs->more_are_due |= in_order && (int64_t)jobs->list.count == share.rows;
    return true;
}

/* Leaves out the jobs that came after the batch began. They may follow a weir.enqueue that the batch cannot see. */
static void leave_latecomers(const BatchContext *batch, Jobs *records)
{
    for (size_t i = 0; i < records->list.count; i++) {
        const Job *record = &records->list.items[i];
        if (record->start.jobs >= batch->assignment->lane.tail.jobs && record->accepted_at > batch->start->asked_at)
            records->list.count = i;
    }
}

static bool read_lane(const BatchContext *batch, Jobs *records, Error *err)
{
    const Assignment *assignment = batch->assignment;
    Position from = batch->start->position;
    if (!spool_read(queue_spool(assignment->queue, assignment->store), batch->pg, assignment->lane.id, from.start,
                    from.row + (uint64_t)batch_max_rows(batch), MAX_BATCH_BYTES, records, err))
        return err->kind == ERROR_GONE; /* maintenance reports that, and waits for an operator */
    if (batch->scope->keeps_order)
        leave_latecomers(batch, records);
    if (!batch->settings->rest && queue_has_waiters(assignment->queue))
        records->list.count = jobs_for_waiters(&assignment->limits.queue, records->list.count);
    return true;
}

static void add_lane_job(const BatchContext *batch, const Jobs *records, size_t index, BatchJobs *jobs)
{
    const Job *record = &records->list.items[index];
    Position from = index ? (Position){0} : batch->start->position;
    WaitingJob rest = {
        .id = job_id(batch->scope->lane, record),
        .first_row = from.row,
        .rows = record->rows - from.row,
        .offset = from.offset,
        .accepted_at = record->accepted_at,
        .options = record->options,
        .body = {record->body},
    };
    VECTOR_PUSH(jobs, (BatchJob){{rest}, record, RANK_LAST, record->lost ? ACTION_LOST : ACTION_WRITE});
}

/* The lanes are known to have every job that was acknowledged before `known_until`. */
static void merge_in_order(const BatchContext *batch, const Fetched *fetched, Micros known_until, BatchJobs *jobs)
{
    const Assignment *assignment = batch->assignment;
    const Jobs *records = &fetched->records;
    const WaitingJobs *waiting = &fetched->waiting;
    size_t total = records->list.count + waiting->list.count;
    Micros *times = arena_zeroed(batch->arena, total + 1, sizeof *times), *next = times;
    VECTOR_EACH (record, &records->list)
        *next++ = record->lost ? 0 : record->accepted_at;
    VECTOR_EACH (job, &waiting->list)
        *next++ = job->due_at - batch->start->clock_offset;
    uint64_t next_job = records->list.count ? VECTOR_LAST(&records->list)->end.jobs : batch->start->position.start.jobs;
    LaneBacklog backlog = lanes_backlog(assignment->queue, assignment->store, &assignment->lane, next_job);
    bool *from_lane = arena_zeroed(batch->arena, total + 1, sizeof *from_lane);
    total = order_merge((Arrivals){times, records->list.count, backlog.has_later || batch->start->has_other_journal},
                        (Arrivals){times + records->list.count, waiting->list.count, waiting->more_are_due},
                        MIN(backlog.others_since, MIN(known_until, batch->start->asked_at)), from_lane);
    for (size_t i = 0, in_lane = 0; i < total; i++)
        if (from_lane[i])
            add_lane_job(batch, records, in_lane++, jobs);
        else
            VECTOR_PUSH(jobs, (BatchJob){{waiting->list.items[i - in_lane]}, .rank = RANK_LAST});
}

static Rank rank_of(const WaitingJob *job)
{
    return job->place ? (Rank){job->place, job->first_row} : RANK_NONE;
}

/* Those that have left the order come first, as they came due. */
static int compare_ranks(const void *left, const void *right)
{
    const WaitingJob *a = left, *b = right;
    if (a->place || b->place)
        return rank_is_before(rank_of(b), rank_of(a)) - rank_is_before(rank_of(a), rank_of(b));
    return a->due_at != b->due_at ? (a->due_at > b->due_at) - (a->due_at < b->due_at)
                                  : (a->row_id > b->row_id) - (a->row_id < b->row_id);
}

static void add_as_they_are(const BatchContext *batch, Fetched *fetched, BatchJobs *jobs)
{
    for (size_t i = 0; i < fetched->records.list.count; i++)
        add_lane_job(batch, &fetched->records, i, jobs);
    if (batch->scope->keeps_order && fetched->waiting.list.count)
        qsort(fetched->waiting.list.items, fetched->waiting.list.count, sizeof(WaitingJob), compare_ranks);
    VECTOR_EACH (job, &fetched->waiting.list)
        VECTOR_PUSH(jobs, (BatchJob){{*job}, .rank = rank_of(job)});
}

/* A job from weir.enqueue passed no front end, so the queue's settings give its values their meaning. */
static void take_queue_settings(JobOptions *options, const JobOptions *queue)
{
    options->epoch_unit = queue->epoch_unit;
    options->time_zone = queue->time_zone;
    options->date_order = queue->date_order;
    options->decimal = queue->decimal;
    options->bytes = queue->bytes;
}

static bool share_options(const WaitingJob *a, const WaitingJob *b)
{
    return span_equal(options_without_ids(a->options), options_without_ids(b->options)) &&
           span_equal(span_of(a->group), span_of(b->group)) && !a->id.lane == !b->id.lane;
}

static bool read_options(const BatchContext *batch, BatchJobs *jobs, Error *err)
{
    VECTOR_EACH (each, jobs) {
        TargetJob *job = &each->job;
        job->category = batch->scope->category;
        job->worker = batch->assignment->worker;
        if (each > jobs->items && share_options(&each[-1].job.rest, &job->rest)) {
            job->options = each[-1].job.options;
            continue;
        }
        JobOptions *options = arena_alloc(batch->arena, sizeof *options);
        if (!job_options_decode(job->rest.options, options, batch->arena, err))
            return false;
        if (!job->rest.id.lane)
            take_queue_settings(options, &batch->settings->job);
        options->group = job->rest.group ? job->rest.group : options->group;
        job->options = options;
    }
    return true;
}

/* Waiting jobs are read first: every job that was acknowledged before one of them came is then in its lane. */
bool batch_fetch(const BatchContext *batch, Fetched *fetched, BatchJobs *jobs, Error *err)
{
    fetched->records.list.count = fetched->waiting.list.count = 0;
    fetched->waiting.more_are_due = false;
    if (!take_waiting_jobs(batch, &fetched->waiting, err))
        return false;
    Micros known_until = takes_ordered_jobs(batch) ? queue_refresh_lanes(batch->assignment->queue, batch->pg) : NEVER;
    if (batch->scope->lane && !read_lane(batch, &fetched->records, err))
        return false;
    if (takes_ordered_jobs(batch))
        merge_in_order(batch, fetched, known_until, jobs);
    else
        add_as_they_are(batch, fetched, jobs);
    return read_options(batch, jobs, err);
}
