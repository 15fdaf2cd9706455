/*
 * Runs the steps of a batch (step.h) in one transaction.
 *
 * A lane's batch first assumes that all is as the one before has left it. It reads and binds without a word to
 * PostgreSQL, and sends the start, the rows, the records and the COMMIT together, with no savepoint. The server raises
 * where the assumption was wrong. After that, or any other error, the batch is done again, and asks before each step.
 */
#include "transaction.h"

#include "../write/write.h"
#include "metrics/metrics.h"
#include "replay.h"

/* How far past a job's ttl a commit may come before the batch is done again without it. */
#define EXPIRY_SLACK (50 * MILLISECOND)

struct BatchRunner {
    BatchHooks hooks;
    QueueView *view;
    Target *target; /* for `view`; NULL while that lacks its description */
    Decoder *decoder;
    OutputCapture *capture;
    Arena arena;
    Fetched fetched;
    BatchJobs jobs;
    Chunk chunk;
};

/* One try at a batch. */
typedef struct {
    BatchRunner *runner;
    BatchScope scope;
    BatchStart start;
    BatchContext batch;
    Report report;
    bool is_outdated; /* nothing was committed, and another try at once may do better */
} Transaction;

BatchRunner *batch_runner_new(BatchHooks hooks)
{
    BatchRunner *runner = NEW(BatchRunner);
    *runner = (BatchRunner){hooks, .decoder = decoder_new(), .capture = capture_new(hooks.on_flush, hooks.context)};
    return runner;
}

/* Takes the reference. */
static void use_view(BatchRunner *runner, QueueView *view)
{
    if (view != runner->view) {
        target_close(runner->target);
        runner->target = view && view->settings ? target_open(view->settings, view->table) : NULL;
    }
    if (runner->view)
        queue_view_unref(runner->view);
    runner->view = view;
}

void batch_runner_free(BatchRunner *runner)
{
    use_view(runner, NULL);
    decoder_free(runner->decoder);
    capture_free(runner->capture);
    arena_free(&runner->arena);
    jobs_free(&runner->fetched.records);
    VECTOR_FREE(&runner->fetched.waiting.list);
    VECTOR_FREE(&runner->jobs);
    chunk_free(&runner->chunk);
    free(runner);
}

/* False if the queue has left the configuration. */
static bool prepare(Transaction *transaction, BatchRunner *runner, Pg *pg, const Assignment *assignment)
{
    use_view(runner, queue_view(assignment->queue));
    const QueueConfig *settings = runner->view->settings;
    *transaction = (Transaction){runner, .report = {BATCH_EMPTY}};
    if (!settings)
        return false;
    TargetObject object = target_object(settings);
    transaction->scope = (BatchScope){.installation = assignment->installation,
                                      .queue = settings->name,
                                      .target = object.name,
                                      .is_function = object.is_function,
                                      .lane = assignment->lane.id,
                                      .store = STORE_NAMES[assignment->store],
                                      .category = assignment->category.text,
                                      .lock_timeout = settings->lock_timeout,
                                      .after = assignment->after,
                                      .keeps_order = settings->ordered,
                                      .process = assignment->process};
    transaction->batch = (BatchContext){pg,   assignment,      settings,       &transaction->scope, &transaction->start,
                                        NULL, runner->decoder, &runner->arena, clock_monotonic()};
    return true;
}

/* Sets the status for the error in the report. Returns false. */
static bool fail(Transaction *transaction)
{
    const Error *err = &transaction->report.error;
    Fault fault = transaction->report.write.fault;
    bool may_pass = !pg_alive(transaction->batch.pg) || fault_needs_rollback(err->sqlstate) ||
                    fault == FAULT_TOO_MANY_LOCKS ||
                    (fault == FAULT_LOCK && transaction->batch.assignment->lock_wait != NEVER);
    transaction->is_outdated = strcmp(err->sqlstate, SQLSTATE_NOT_AS_ASSUMED) == 0 ||
                               (transaction->batch.assumes && pg_alive(transaction->batch.pg));
    transaction->report.status = err->kind == ERROR_DATABASE && may_pass ? BATCH_RETRY : BATCH_BLOCKED;
    return false;
}

static void advance(const BatchContext *batch, Position position)
{
    if (batch->scope->lane)
        spool_advance(queue_spool(batch->assignment->queue, batch->assignment->store), batch->scope->lane, position);
}

static bool begin(Transaction *transaction)
{
    const BatchContext *batch = &transaction->batch;
    const BatchHooks *hooks = &transaction->runner->hooks;
    Report *report = &transaction->report;
    pg_set_timeout(batch->pg, batch->settings->lock_timeout + TIMEOUT_MARGIN);
    if (!db_start_batch(batch->pg, batch->scope, batch->arena, &transaction->start, &report->error))
        return fail(transaction);
    hooks->on_start(hooks->context, batch->start->backend_pid);
    *report = (Report){BATCH_BUSY, .has_started = true, .is_serial = batch->start->is_serial,
                       .had_conflicts = batch->start->had_conflicts};
    if (!batch->start->busy)
        advance(batch, batch->start->position);
    return !batch->start->busy;
}

/* False if there is no job to go on with. */
static bool fetch(Transaction *transaction)
{
    BatchRunner *runner = transaction->runner;
    const Fetched *fetched = &runner->fetched;
    if (!batch_fetch(&transaction->batch, &runner->fetched, &runner->jobs, &transaction->report.error))
        return fail(transaction);
    if (fetched->waiting.more_are_due && !transaction->scope.lane)
        runner->hooks.on_more_due(runner->hooks.context, transaction->batch.assignment);
    transaction->report.status = fetched->waiting.list.count ? BATCH_BUSY : BATCH_EMPTY;
    return runner->jobs.count;
}

static bool decide(Transaction *transaction)
{
    return batch_decide(&transaction->batch, &transaction->runner->jobs, &transaction->report.error) ||
           fail(transaction);
}

static bool is_target_current(const Transaction *transaction)
{
    const Table *known = transaction->runner->view->table;
    const char *fingerprint = transaction->start.fingerprint;
    return !transaction->scope.target || (known && fingerprint && strcmp(table_fingerprint(known), fingerprint) == 0);
}

/* Gives the batch its target, or else the reason why there is none. False if it has changed: the batch begins again. */
static bool find_target(Transaction *transaction, Error *why_none)
{
    BatchContext *batch = &transaction->batch;
    if (is_target_current(transaction)) {
        batch->target = transaction->runner->target;
        return true;
    }
    AUTO(Table) table = table_describe(batch->pg, batch->settings, why_none);
    if (!table || !table_check_settings(table, batch->settings, why_none))
        return true;
    queue_set_table(batch->assignment->queue, transaction->runner->view, table);
    transaction->is_outdated = true;
    return false;
}

static bool wrote_expired_rows(const BatchJobs *jobs, const Written *written)
{
    Micros now = clock_wall();
    VECTOR_EACH (job, jobs)
        if (job->row_count && job->first_index < written->reached && job->job.rest.expires_at < now - EXPIRY_SLACK)
            return true;
    return false;
}

/* A row that is refused only now is searched for by the next batches. */
static bool fail_at_commit(Transaction *transaction)
{
    WriteFacts *facts = &transaction->report.write;
    Pg *pg = transaction->batch.pg;
    if (transaction->batch.assumes || !facts->passed || pg_failed_in_deferred(pg) ||
        !fault_is_rows(pg_fault(pg, false)))
        return fail(transaction);
    const TargetRow *rows = transaction->runner->chunk.candidates.items;
    facts->failed_at_commit = true;
    facts->lost_within = facts->passed;
    facts->was_alone = facts->passed == 1 || (rows->job->options->atomic && rows[facts->passed - 1].job == rows->job);
    transaction->report.status = BATCH_BUSY;
    return false;
}

static bool commit(Transaction *transaction, const Written *written)
{
    const BatchContext *batch = &transaction->batch;
    BatchRunner *runner = transaction->runner;
    Report *report = &transaction->report;
    SCOPED(BatchResult) result = batch_result_open(batch->pg, batch->scope);
    Recorded recorded = {0};
    if (!batch_record(batch, &runner->jobs, &runner->chunk, written, &result, &recorded, &report->error))
        return fail(transaction);
    report->status = BATCH_COMMITTED;
    if (!recorded.jobs && !recorded.rows)
        return true;
    result.output = capture_output(runner->capture);

    pg_set_timeout(batch->pg, batch->settings->lock_timeout + TIMEOUT_MARGIN);
    Micros began = clock_monotonic();
    if (!batch_result_commit(&result, batch->start->fingerprint, &report->error))
        return fail_at_commit(transaction);
    metrics_observe(METRIC_COMMIT_TIME, clock_monotonic() - began);
    metrics_observe(METRIC_BATCH_TIME, clock_monotonic() - batch->started_at);
    metrics_observe(METRIC_BATCH_ROWS, recorded.rows);
    replay_note_batch(batch, &runner->jobs, &runner->chunk, &recorded);
    advance(batch, result.position);
    queue_add_waiting_bytes(batch->assignment->queue, batch->scope->lane ? written->queued_bytes : 0);
    batch_announce(batch, &runner->jobs, &runner->chunk, (size_t)recorded.jobs, result.position);
    report->jobs = recorded.jobs;
    report->rows = recorded.rows;
    report->leaves_work = batch_result_leaves_work(&result);
    return true;
}

/* For a batch that has given up on a lock. It asks before it rolls back, while the holder of that lock still runs. */
static void note_conflict(const Transaction *transaction)
{
    Error ignored;
    bool has_others = false;
    Pg *pg = transaction->batch.pg;
    db_has_other_batches(pg, transaction->scope.queue, &has_others, &ignored);
    if (!has_others)
        return;
    pg_rollback(pg);
    db_note_conflict(pg, transaction->scope.queue, strcmp(transaction->report.error.sqlstate, "40P01") == 0, &ignored);
}

/* Whether a batch may assume for these jobs. Not if one has a ttl to check again, or needs an answer first. */
static bool are_usual(const BatchJobs *jobs)
{
    VECTOR_EACH (each, jobs) {
        const JobOptions *options = each->job.options;
        if (options->ttl || options->unique || options->group || each->repeats || each->outcome)
            return false;
    }
    return true;
}

/* Whether a batch that had assumed would have been right about how things stand. */
static bool is_start_usual(const BatchContext *batch)
{
    const BatchStart *start = batch->start;
    Position known = batch->assignment->lane.position;
    return !start->has_commands && !start->has_ordered_jobs && !start->has_holds && !start->had_conflicts &&
           start->position.start.jobs == known.start.jobs && start->position.row == known.row;
}

/* `no_target` says why, if the batch has none. */
static void write_jobs(Transaction *transaction, const Error *no_target, bool may_redo)
{
    const BatchContext *batch = &transaction->batch;
    BatchRunner *runner = transaction->runner;
    Report *report = &transaction->report;
    if (!decide(transaction))
        return;
    size_t offered = runner->jobs.count;
    bool is_usual = is_start_usual(batch) && are_usual(&runner->jobs);
    batch_read(batch, &runner->jobs, &runner->chunk);
    WriteResult write = batch_write(batch, &runner->fetched.waiting, &runner->chunk, runner->capture);
    Error obstacle = !batch->target && runner->jobs.count < offered ? *no_target : write.error;
    report->write = write.facts;
    transaction->is_outdated = !write.must_roll_back && may_redo && wrote_expired_rows(&runner->jobs, &write.written);
    if (transaction->is_outdated || (!write.must_roll_back && !commit(transaction, &write.written)))
        return;
    report->was_usual = is_usual && !obstacle.kind && !write.facts.had_setback &&
                        clock_monotonic() - batch->started_at < BATCH_TIME_BUDGET;
    if (!obstacle.kind)
        return;
    report->error = obstacle;
    fail(transaction);
    if (write.facts.fault == FAULT_LOCK && !batch->assumes)
        note_conflict(transaction);
}

static void run_asking(Transaction *transaction, bool may_redo)
{
    Error no_target = {0};
    if (begin(transaction) && !transaction->start.paused && fetch(transaction) && find_target(transaction, &no_target))
        write_jobs(transaction, &no_target, may_redo);
}

/* Until a lane's first batch has committed, PostgreSQL has no position that could be assumed. */
static bool may_assume(const BatchRunner *runner, const Assignment *assignment)
{
    const LaneInfo *lane = &assignment->lane;
    return limits_allow_assuming(&assignment->limits) && runner->target && lane->id && lane->confirmed &&
           (lane->position.start.jobs || lane->position.row);
}

static void run_assuming(Transaction *transaction)
{
    BatchRunner *runner = transaction->runner;
    BatchContext *batch = &transaction->batch;
    batch->assumes = true;
    batch->target = runner->target;
    transaction->start = (BatchStart){
        .position = batch->assignment->lane.position,
        .fingerprint = batch->scope->target ? table_fingerprint(runner->view->table) : NULL,
        .asked_at = NEVER,
    };
    pg_set_timeout(batch->pg, batch->settings->lock_timeout + TIMEOUT_MARGIN);
    transaction->is_outdated = !fetch(transaction) || !are_usual(&runner->jobs);
    if (transaction->is_outdated)
        return;
    Micros lock_wait = MIN(MIN(batch->assignment->lock_wait, SHORT_LOCK_WAIT), batch->settings->lock_timeout);
    Assumption assumed = {batch->start->position, lock_wait,
                          MIN(batch->settings->statement_timeout, 2 * BATCH_TIME_BUDGET)};
    pg_set_timeout(batch->pg, assumed.statement_timeout + TIMEOUT_MARGIN);
    db_assume_start(batch->pg, batch->scope, &assumed);
    write_jobs(transaction, &(Error){0}, false);
}

static void end(BatchRunner *runner, Pg *pg)
{
    pg_rollback(pg);
    arena_reset(&runner->arena);
    capture_clear(runner->capture);
    chunk_clear(&runner->chunk);
    runner->jobs.count = 0;
    if (runner->target)
        target_reset(runner->target);
}

Report batch_run(BatchRunner *runner, Pg *pg, const Assignment *assignment)
{
    enum { MAX_TRIES = 4 };
    Report report = {BATCH_BUSY};
    for (int tries = 0, asked = 0; tries < MAX_TRIES; tries++) {
        Transaction transaction;
        if (!prepare(&transaction, runner, pg, assignment))
            return transaction.report;
        if (!tries && may_assume(runner, assignment))
            run_assuming(&transaction);
        else
            run_asking(&transaction, !asked++);
        end(runner, pg);
        if (!transaction.is_outdated) {
            report = transaction.report;
            break;
        }
        metrics_add(METRIC_BATCH_RETRIES, !transaction.batch.assumes);
    }
    report.is_of_lane = assignment->lane.id;
    return report;
}
