/*
 * Writes a batch, and finds the rows that PostgreSQL refuses.
 *
 * A statement fails as a whole, and seldom says which row was at fault. So the candidates are written from left to
 * right, in windows, each under a savepoint. A window that succeeds is kept, and the next is larger. One that fails is
 * rolled back, and a smaller one is tried: up to the row that PostgreSQL named, or else the first half. When a window
 * of a single unit fails, that unit is the bad one. It gets its outcome (outcome.c), and writing goes on behind it.
 * Rows are never reordered, so each meets the table as it would after the rows before it.
 *
 * Whether the error is the row's at all is decided by its code (src/pg/fault.c). One that looks like the server's or
 * the table's blocks the queue, unless it is shown to keep to the row: a statement without rows goes through, another
 * row goes through, and then this one fails a second time. See suspect_unit.
 *
 * Each bad row costs a few round trips. Where that is getting expensive, the rest is written by a loop inside the
 * server (row_loop.c). An error that takes the whole transaction with it is searched for across batches (narrowing.c).
 */
#include "../batch/capture.h"
#include "writer.h"

#include <assert.h>

enum { WINDOW_GROWTH = 4, STATEMENT_GROWTH = 8, BAD_UNITS_BEFORE_LOOP = 4 };
/* About what the loop inside the server takes for a row. */
#define LOOP_TIME_PER_ROW ((Micros)30)

/* For an error of the server or the table: whether it is worth looking for a row that it keeps to. */
static bool may_be_a_row(Writer *writer)
{
    const Failure *failure = &writer->failure;
    const Batch *batch = writer->batch;
    if (failure->fault == FAULT_CONNECTION || failure->fault == FAULT_EXHAUSTED ||
        failure->fault == FAULT_TOO_MANY_LOCKS ||
        (!failure->was_raised && fault_needs_rollback(failure->error.sqlstate)))
        return false;
    /* A locked row is put off, which an ordered queue cannot do, and which a short wait is no reason for. */
    if (failure->fault == FAULT_LOCK && (batch->settings->ordered || batch->assignment.lock_wait != LOCK_WAIT_FULL))
        return false;
    writer->table_passed = writer->table_passed || writer_dry_run(writer, writer->at, writer->at);
    return writer->table_passed;
}

static void reject_unit(Writer *writer, size_t end)
{
    writer_reject(writer, writer->at, end, &writer->failure);
    /* Large enough to hold the next bad row, if that is about as far off as this one was. */
    writer->window = MAX(1, (writer->at - writer->good_from) * WINDOW_GROWTH);
    writer->at = writer->good_from = end;
    writer->bad_end = 0;
    writer->bad_units++;
}

/* For a unit with an error of the server or the table. False if the queue is blocked. */
static bool suspect_unit(Writer *writer, size_t end)
{
    const Failure *failure = &writer->failure;
    Span earlier = span_of(batch_job_of(writer->batch, writer->at)->rest.sqlstate);
    if (writer->suspect_end == end || span_is(earlier, failure->error.sqlstate)) { /* the second time */
        if (!may_be_a_row(writer))
            return false;
        reject_unit(writer, end);
        return true;
    }
    capture_undo(writer->batch->capture);
    if (!may_be_a_row(writer))
        return false;
    if (failure->fault != FAULT_LOCK)
        writer_diagnose(writer, end);
    if (!fault_is_rows(failure->fault) && !writer_probe_other_rows(writer, end))
        return false;
    if (fault_is_rows(failure->fault) || failure->fault == FAULT_LOCK) { /* waiting for a lock uses no attempt */
        reject_unit(writer, end);
        return true;
    }
    /* The trouble may have passed before the others ran, so the unit is tried once more. */
    writer->suspect_end = writer->bad_end = end;
    writer->bad_from = writer->at;
    return true;
}

/* False if the queue is blocked. */
static bool handle_failure(Writer *writer, size_t end)
{
    const Failure *failure = &writer->failure;
    bool is_one_unit = end == unit_end(writer, writer->at + 1);
    if (failure->fault == FAULT_TOO_SLOW ||
        (!is_one_unit && failure->fault == FAULT_ROW_TRANSIENT && strcmp(failure->error.sqlstate, "57014") == 0)) {
        capture_undo(writer->batch->capture);
        writer->statement_rows = writer->window = 1; /* halving would cost a whole timeout for each try */
        writer->bad_end = 0;
        return true;
    }
    if (is_one_unit && !fault_is_rows(failure->fault))
        return suspect_unit(writer, end);
    if (is_one_unit) {
        if (failure->fault == FAULT_ROW_PERMANENT && strncmp(failure->error.sqlstate, "22", 2) == 0)
            writer_diagnose(writer, end);
        reject_unit(writer, end);
        return true;
    }
    capture_undo(writer->batch->capture);
    writer->bad_end = end;
    writer->bad_from = failure->suspect;
    return fault_is_rows(failure->fault) || may_be_a_row(writer);
}

static size_t next_window_end(const Writer *writer)
{
    size_t count = MIN(writer->window, writer->statement_rows);
    if (writer->bad_end > writer->at) {
        bool is_named = writer->bad_from >= writer->at && writer->bad_from < writer->bad_end;
        count = is_named ? writer->bad_from - writer->at : (writer->bad_end - writer->at) / 2;
    }
    /* A large job is always a batch's first, and takes a window of its own. */
    return window_end(writer, batch_job_of(writer->batch, writer->at)->is_large ? 1 : count);
}

static void note_success(Writer *writer, size_t end, size_t skipped, Micros took)
{
    Batch *batch = writer->batch;
    const BatchJob *first = batch_job_of(batch, writer->at);
    size_t count = first->is_large ? first->rest.rows : end - writer->at;
    assert(skipped <= count);
    batch->written += (int64_t)(count - skipped);
    batch->skipped += (int64_t)skipped;
    writer->at = end;
    writer->window = MAX(count * WINDOW_GROWTH, writer->window);
    writer->other_row_passed = true;

    Micros aim = MIN(BATCH_TIME_BUDGET / 2, batch->settings->statement_timeout / 4);
    size_t fits = MAX(1, count * (size_t)aim / (size_t)MAX(took, 1));
    writer->statement_rows = took > aim ? fits : MAX(writer->statement_rows, MIN(fits, count * STATEMENT_GROWTH));
}

static bool has_time(const Writer *writer)
{
    return writer->at == 0 ||
           (writer->savepoints < MAX_SAVEPOINTS && clock_steady() - writer->batch->started_at < BATCH_TIME_BUDGET);
}

/* The row and time from which the search is timed: after the first bad unit, which costs far more than later ones. */
typedef struct {
    size_t at;
    Micros time;
} SearchStart;

/* Once the windows have taken longer for each row than the loop would. */
static bool is_loop_cheaper(const Writer *writer, SearchStart start)
{
    return writer->bad_units >= BAD_UNITS_BEFORE_LOOP && writer->at == writer->good_from && !writer->cannot_loop &&
           fault_is_rows(writer->failure.fault) &&
           clock_steady() - start.time > (Micros)(writer->at - start.at) * LOOP_TIME_PER_ROW;
}

/* False if the queue is blocked. If the connection was lost, `lost_before` is set to the end of that window. */
static bool write_windows(Writer *writer, size_t *lost_before)
{
    SearchStart start = {0};
    while (writer->at < writer->end && has_time(writer)) {
        if (writer->bad_units && !start.time)
            start = (SearchStart){writer->at, clock_steady()};
        if (is_loop_cheaper(writer, start) && writer_loop(writer))
            continue;
        size_t end = next_window_end(writer), skipped;
        Micros began = clock_steady();
        if (writer_attempt(writer, end, &skipped)) {
            note_success(writer, end, skipped, clock_steady() - began);
        } else if (!handle_failure(writer, end)) {
            capture_undo(writer->batch->capture);
            *lost_before = writer->failure.fault == FAULT_CONNECTION ? end : 0;
            return false;
        }
    }
    return true;
}

/* Rows written before the queue became blocked are kept, unless the transaction is lost or must free its locks. */
static bool must_roll_back(const Failure *failure)
{
    return failure->fault == FAULT_CONNECTION || failure->fault == FAULT_TOO_MANY_LOCKS ||
           fault_needs_rollback(failure->error.sqlstate);
}

bool batch_write(Batch *batch, Report *report)
{
    const QueueConfig *settings = batch->settings;
    Writer writer = {batch, .end = batch->candidates.count, .window = batch->candidates.count,
                     .statement_rows = (size_t)report->sizing.statement_rows};
    if (!writer.statement_rows)
        writer.statement_rows = settings->function ? 1 : (size_t)settings->batch_rows;
    batch->reached = batch->rows.count;
    if (!writer.end)
        return true;
    if (!settings->function)
        writer.end = unit_end(&writer, sink_row_limit(batch->sink, batch->candidates.items, writer.end));
    batch->must_roll_back = !writer_open(&writer, &report->error);
    if (batch->must_roll_back)
        return false;

    size_t lost_before = 0;
    narrowing_resume(&writer, &report->narrowing);
    bool is_clear = write_windows(&writer, &lost_before);
    report->narrowing = narrowing_continue(&writer, &report->narrowing, lost_before);
    report->sizing.statement_rows = (int64_t)writer.statement_rows;
    if (!is_clear)
        report->error = writer.failure.error;
    batch->fault = is_clear ? FAULT_NONE : writer.failure.fault;
    batch->must_roll_back = (!is_clear && must_roll_back(&writer.failure)) || !writer_close(&writer, &report->error);
    batch->written_candidates = writer.at;
    batch->reached = writer.at < batch->candidates.count ? batch->candidate_rows.items[writer.at] : batch->rows.count;
    return is_clear;
}
