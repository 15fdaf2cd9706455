/* Turns a batch's jobs into decisions for their stores, and stored decisions into each job's earlier run. */
#include "replay.h"

#include "recorder.h"

static bool has_decisions(const BatchJob *job)
{
    return job->job.rest.id.lane && (job->job.options->ttl || job->job.options->unique);
}

static bool needs_earlier_run(const BatchJob *job, Micros now)
{
    const JobOptions *options = job->job.options;
    return has_decisions(job) && job->action == ACTION_WRITE &&
           (job->job.rest.expires_at <= now || (job_is_new(job) && (options->unique || options->key)));
}

static bool load(Queue *queue, const JobId *ids, size_t count, Decisions *found, Error *err)
{
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue_spool(queue, kind) && !spool_load_decisions(queue_spool(queue, kind), ids, count, found, err))
            return false;
    return true;
}

/* Several rows of weir.jobs can belong to one job. Returns how many ids are left. */
static size_t sort_distinct(JobId *ids, size_t count)
{
    qsort(ids, count, sizeof *ids, decisions_compare_jobs);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (decisions_compare_jobs(&ids[i], &ids[kept - 1]) != 0)
            ids[kept++] = ids[i];
    return kept;
}

bool replay_recall(const BatchContext *batch, BatchJobs *jobs, Micros now, Error *err)
{
    JobId *ids = NULL;
    size_t count = 0;
    VECTOR_EACH (job, jobs)
        if (needs_earlier_run(job, now)) {
            ids = ids ? ids : arena_zeroed(batch->arena, jobs->count, sizeof *ids);
            ids[count++] = job->job.rest.id;
        }
    if (!count)
        return true;
    count = sort_distinct(ids, count);
    Decisions *found = arena_zeroed(batch->arena, count, sizeof *found);
    EarlierRun *runs = arena_zeroed(batch->arena, count, sizeof *runs);
    bool loaded = load(batch->assignment->queue, ids, count, found, err);
    for (size_t i = 0; i < count; i++) {
        runs[i] = earlier_run_of(found[i].items, found[i].count, batch->arena);
        VECTOR_FREE(&found[i]);
    }
    VECTOR_EACH (job, jobs) {
        const JobId *id = bsearch(&job->job.rest.id, ids, count, sizeof *ids, decisions_compare_jobs);
        job->earlier = id ? &runs[id - ids] : NULL;
    }
    return loaded;
}

static bool settles(const RowOutcome *outcome)
{
    return !outcome || outcome->kind == ROW_FAILS;
}

/* Of the job's first `done` rows. Those that went into requests are settled by their answers. */
static void add_settled_rows(const BatchJob *job, const Chunk *chunk, uint32_t done, Micros now, Decisions *decisions)
{
    const WaitingJob *rest = &job->job.rest;
    bool extends = false;
    for (uint32_t i = 0; i < done; i++) {
        const RowOutcome *outcome =
            i < job->row_count ? outcome_of_row(job, &chunk->rows.items[job->first_index + i], rest->first_row + i)
                               : job->outcome;
        bool is_settled = settles(outcome) && (outcome || !job->has_queued_rows);
        if (is_settled && extends)
            VECTOR_LAST(decisions)->rows++;
        else if (is_settled)
            VECTOR_PUSH(decisions, (Decision){rest->id, DECISION_ADMITTED, rest->first_row + i, 1, now});
        extends = is_settled;
    }
}

/* An expired job needs none: it is still past its ttl the next time. */
static void add_decisions(const BatchJob *job, const Chunk *chunk, uint32_t done, Micros now, Decisions *decisions)
{
    Decision whole = {job->job.rest.id, DECISION_ADMITTED, .at = now};
    size_t before = decisions->count;
    if (job->action == ACTION_WRITE)
        add_settled_rows(job, chunk, done, now, decisions);
    if (job->action == ACTION_REPEAT && job_id_parse(span_of(job->repeats), &whole.original)) {
        whole.kind = job->repeats_unique_key ? DECISION_DUPLICATE : DECISION_REPEATED;
        VECTOR_PUSH(decisions, whole);
    } else if (decisions->count == before && job_is_new(job) && job_goes_on(job) && job->job.options->unique) {
        VECTOR_PUSH(decisions, whole);
    }
}

void replay_note_batch(const BatchContext *batch, const BatchJobs *jobs, const Chunk *chunk, const Recorded *recorded)
{
    Decisions decisions = {0};
    Micros now = clock_wall();
    int64_t left = recorded->rows;
    for (const BatchJob *job = jobs->items; left || job < jobs->items + recorded->jobs; job++) {
        uint32_t done = (uint32_t)MIN(left, job->job.rest.rows);
        left -= done;
        if (has_decisions(job))
            add_decisions(job, chunk, done, now, &decisions);
    }
    replay_note(batch->assignment->queue, &decisions);
    VECTOR_FREE(&decisions);
}

void replay_note(Queue *queue, Decisions *decisions)
{
    Error err;
    for (StoreKind kind = 0; decisions->count && kind < STORE_KINDS; kind++)
        if (queue_spool(queue, kind) && !spool_save_decisions(queue_spool(queue, kind), decisions, &err))
            log_warning("queue %s: if PostgreSQL loses its last batch, a replay will judge ttl and unique anew: %s",
                        queue_name(queue), error_for_log(&err).text);
}
