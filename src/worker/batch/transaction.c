/* Runs one batch from start to commit: lock, fetch, choose actions, read rows, write them, record the results. */
#include "transaction.h"

#include "metrics/metrics.h"
#include "pg/fault.h"

enum { MAX_BATCH_BYTES = 16 << 20 };
/* How far past a job's ttl a commit may come before the batch is done again without it. */
#define EXPIRY_SLACK (50 * MILLISECOND)
/* For this long after a commit, the next batch checks the target's fingerprint only at its end. */
#define TARGET_CACHE_TIME (50 * MILLISECOND)

Batch *batch_new(BatchHooks hooks)
{
    Batch *batch = NEW(Batch);
    batch->hooks = hooks;
    batch->decoder = decoder_new();
    batch->capture = capture_new(hooks.on_flush, hooks.context);
    return batch;
}

/* Takes the reference. */
static void use_view(Batch *batch, QueueView *view)
{
    if (view != batch->view) {
        batch->target_cached_until = 0;
        if (batch->binder)
            binder_free(batch->binder);
        if (batch->sink)
            sink_free(batch->sink);
        bool usable = view && view->settings && view->table;
        batch->binder = usable ? binder_new(view->table, view->settings) : NULL;
        batch->sink = usable && !view->settings->function ? sink_new(view->table, view->settings) : NULL;
    }
    if (batch->view)
        queue_view_unref(batch->view);
    batch->view = view;
    batch->settings = view ? view->settings : NULL;
}

void batch_free(Batch *batch)
{
    use_view(batch, NULL);
    decoder_free(batch->decoder);
    capture_free(batch->capture);
    jobs_free(&batch->records);
    arena_free(&batch->arena);
    VECTOR_FREE(&batch->waiting_jobs.list);
    VECTOR_FREE(&batch->jobs);
    VECTOR_FREE(&batch->rows);
    VECTOR_FREE(&batch->candidates);
    VECTOR_FREE(&batch->candidate_rows);
    free(batch);
}

static void forget_rows(Batch *batch)
{
    arena_reset(&batch->arena);
    capture_clear(batch->capture);
    if (batch->binder)
        binder_reset(batch->binder);
    batch->records.list.count = batch->waiting_jobs.list.count = batch->jobs.count = batch->rows.count = 0;
    batch->candidates.count = batch->candidate_rows.count = 0;
    batch->written = batch->skipped = 0;
    batch->written_candidates = 0;
    batch->fault = FAULT_NONE;
    batch->conflict = CONFLICT_NONE;
    batch->must_roll_back = batch->commit_failed = false;
    batch->no_target.kind = ERROR_NONE;
}

/* For an error that has ended the batch. */
static BatchStatus status_of(const Batch *batch, const Error *err)
{
    bool may_pass = !pg_alive(batch->pg) || fault_needs_rollback(err->sqlstate) ||
                    batch->fault == FAULT_TOO_MANY_LOCKS ||
                    (batch->fault == FAULT_LOCK && batch->assignment.lock_wait != LOCK_WAIT_FULL);
    return err->kind == ERROR_DATABASE && may_pass ? BATCH_RETRY : BATCH_BLOCKED;
}

static bool view_has_fingerprint(const Batch *batch)
{
    const Table *known = batch->view->table;
    return known && batch->start.fingerprint && strcmp(table_fingerprint(known), batch->start.fingerprint) == 0;
}

/* False if the batch must begin again, with a newer view. A target that is missing or unsuitable sets `no_target`. */
static bool check_target(Batch *batch)
{
    if (view_has_fingerprint(batch))
        return true;
    AUTO(Table) table = table_describe(batch->pg, batch->settings, &batch->no_target);
    if (!table || !table_check_settings(table, batch->settings, &batch->no_target))
        return true;
    queue_set_table(batch->assignment.queue, batch->view, table);
    return false;
}

/*
 * Clients that are answered together send their next posts together. If one batch takes them all, writing and answering
 * never overlap. So a burst is halved: one half is written while the other is answered.
 */
static void split_burst(Batch *batch)
{
    enum { MIN_JOBS = 64 };
    const Assignment *assignment = &batch->assignment;
    size_t *jobs = &batch->records.list.count;
    bool is_burst = *jobs >= MIN_JOBS && (int64_t)*jobs > 2 * assignment->sizing.last_jobs;
    if (is_burst && assignment->kind == WORK_LANE && !batch->settings->rest && queue_has_waiters(assignment->queue))
        *jobs /= 2;
}

static bool fetch_jobs(Batch *batch, Error *err)
{
    const Assignment *assignment = &batch->assignment;
    if (assignment->kind == WORK_WAITING_JOBS) {
        Share share = {batch_max_rows(batch), MAX_BATCH_BYTES, assignment->workers};
        if (!db_take_due_jobs(batch->pg, &batch->scope, share, &batch->arena, &batch->waiting_jobs, err))
            return false;
        if (batch->waiting_jobs.more_are_due)
            batch->hooks.on_more_due(batch->hooks.context, assignment);
        return true;
    }
    Position from = batch->start.position;
    if (spool_read(queue_spool(assignment->queue, assignment->store), assignment->lane.id, from.start,
                   from.row + (uint64_t)batch_max_rows(batch), MAX_BATCH_BYTES, &batch->records, err)) {
        split_burst(batch);
        return true;
    }
    batch->records.list.count = 0;
    return err->kind == ERROR_GONE; /* maintenance reports that, and waits for an operator */
}

static bool wrote_expired_rows(const Batch *batch)
{
    Micros now = clock_wall();
    VECTOR_EACH (job, &batch->jobs)
        if (job->row_count && job->first_index < batch->reached && job->rest.expires_at < now - EXPIRY_SLACK)
            return true;
    return false;
}

static void advance(Batch *batch, Position position)
{
    if (batch->scope.lane)
        spool_advance(queue_spool(batch->assignment.queue, batch->assignment.store), batch->scope.lane, position);
}

/* Sets `redo` if the batch is out of date. */
static bool commit(Batch *batch, Report *report, bool *redo)
{
    SCOPED(BatchResult) result = batch_result_open(batch->pg, &batch->scope);
    Report done = {0};
    if (!batch_record_results(batch, &result, &done, &report->error))
        return false;
    if (!done.jobs && !done.rows)
        return true;
    result.output = capture_output(batch->capture);

    bool current = false;
    pg_set_timeout(batch->pg, batch->settings->lock_timeout + TIMEOUT_MARGIN);
    if (!batch_result_store(&result, batch->start.fingerprint, &current, &report->error))
        return false;
    *redo = !current;
    if (*redo)
        return true;
    Micros began = clock_steady();
    batch->commit_failed = !pg_commit(batch->pg, &report->error);
    if (batch->commit_failed)
        return false;
    batch->target_cached_until = view_has_fingerprint(batch) ? clock_steady() + TARGET_CACHE_TIME : 0;
    metrics_observe(METRIC_COMMIT_TIME, clock_steady() - began);
    metrics_observe(METRIC_BATCH_TIME, clock_steady() - batch->started_at);
    metrics_observe(METRIC_BATCH_ROWS, done.rows);
    advance(batch, result.position);
    batch_announce_results(batch, (size_t)done.jobs, result.position);
    report->jobs = report->sizing.last_jobs = done.jobs;
    report->rows = done.rows;
    report->leaves_work = batch_result_leaves_work(&result) || batch->settings->function;
    return true;
}

/* A batch that ran out of locks is followed by much smaller ones, which grow slowly, since others need locks too. */
static void adapt_batch_rows(const Batch *batch, Sizing *sizing)
{
    if (batch->fault == FAULT_TOO_MANY_LOCKS)
        sizing->batch_rows = MAX(1, (int64_t)batch->rows.count / 4);
    else if (sizing->batch_rows && (int64_t)batch->rows.count >= sizing->batch_rows)
        sizing->batch_rows += 1 + sizing->batch_rows / 32;
}

static void check_for_conflict(Batch *batch, const Error *lock_error)
{
    Error ignored;
    bool has_others = false;
    db_has_other_batches(batch->pg, batch->scope.queue, &has_others, &ignored);
    if (has_others)
        batch->conflict = strcmp(lock_error->sqlstate, "40P01") == 0 ? CONFLICT_DEADLOCK : CONFLICT_WAIT;
}

static BatchStatus write_jobs(Batch *batch, Report *report, bool first_try, bool *redo)
{
    if (!batch_choose_actions(batch, &report->error))
        return status_of(batch, &report->error);
    size_t offered = batch->jobs.count;
    if (!batch_read_rows(batch, &report->error))
        return status_of(batch, &report->error);
    bool clear = batch->settings->url ? batch_mark_rows_to_send(batch) : batch_write(batch, report);
    adapt_batch_rows(batch, &report->sizing);
    if (batch->fault == FAULT_LOCK)
        check_for_conflict(batch, &report->error);
    if (batch->must_roll_back)
        return status_of(batch, &report->error);
    *redo = first_try && wrote_expired_rows(batch);
    if (!*redo && !commit(batch, report, redo))
        return batch->commit_failed && batch_narrow_after_commit(batch, report) ? BATCH_BUSY
                                                                                : status_of(batch, &report->error);
    /* A batch that commits nothing never checks its cached fingerprint, and a changed table may be the cause. */
    *redo = *redo || (batch->scope.cached_fingerprint && batch->fault == FAULT_TABLE && !report->jobs && !report->rows);
    if (batch->no_target.kind && batch->jobs.count < offered) {
        report->error = batch->no_target;
        clear = false;
    }
    return clear ? BATCH_COMMITTED : status_of(batch, &report->error);
}

static BatchStatus run_once(Batch *batch, int64_t installation, Report *report, bool first_try, bool *redo)
{
    const Assignment *assignment = &batch->assignment;
    use_view(batch, queue_view(assignment->queue));
    const QueueConfig *settings = batch->settings;
    if (!settings)
        return BATCH_EMPTY;
    bool hands_over = assignment->kind == WORK_HAND_OVER;
    batch->started_at = clock_steady();
    batch->scope = (BatchScope){installation,
                                settings->name,
                                settings->function ? settings->function : settings->table,
                                settings->function,
                                assignment->lane.id,
                                STORE_NAMES[assignment->store],
                                assignment->category.text,
                                assignment->waiting_category.text,
                                settings->lock_timeout,
                                assignment->after,
                                .keeps_order = settings->ordered && !hands_over,
                                .writes_rows = !hands_over};
    if (first_try && batch->started_at < batch->target_cached_until)
        batch->scope.cached_fingerprint = table_fingerprint(batch->view->table);
    pg_set_timeout(batch->pg, settings->lock_timeout + TIMEOUT_MARGIN);
    if (!db_start_batch(batch->pg, &batch->scope, &batch->arena, &batch->start, &report->error))
        return status_of(batch, &report->error);
    if (batch->hooks.on_start)
        batch->hooks.on_start(batch->hooks.context, batch->start.backend_pid);
    report->is_serial = batch->start.is_serial;
    if (batch->start.busy)
        return BATCH_BUSY;
    advance(batch, batch->start.position);
    if (assignment->kind == WORK_LEASE_EXCHANGE)
        return batch_exchange(batch, report);
    if (batch->start.paused && !hands_over)
        return BATCH_BUSY;
    /* While it finds out whether conflicts are over, a batch does not wait for a deadlock. */
    if (batch->start.had_conflicts && !batch->start.is_serial && !assignment->met_lock)
        batch->assignment.lock_wait = LOCK_WAIT_SHORT;
    if (!fetch_jobs(batch, &report->error))
        return status_of(batch, &report->error);
    if (!batch->records.list.count && !batch->waiting_jobs.list.count)
        return BATCH_EMPTY;
    *redo = !hands_over && !settings->url && !check_target(batch);
    return *redo ? BATCH_RETRY : write_jobs(batch, report, first_try, redo);
}

Report batch_run(Batch *batch, Pg *pg, const Assignment *assignment, int64_t installation)
{
    enum { MAX_TRIES = 3 };
    Report report = {.sizing = assignment->sizing, .narrowing = assignment->narrowing};
    batch->pg = pg;
    batch->assignment = *assignment;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        bool redo = false;
        report.status = run_once(batch, installation, &report, tries == 0, &redo);
        pg_rollback(pg);
        Error ignored;
        if (batch->conflict)
            db_note_conflict(pg, batch->scope.queue, batch->conflict == CONFLICT_DEADLOCK, &ignored);
        forget_rows(batch);
        if (!redo)
            return report;
        metrics_add(METRIC_BATCH_RETRIES, 1);
    }
    report.status = BATCH_BUSY;
    return report;
}
