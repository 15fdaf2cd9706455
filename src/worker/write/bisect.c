/*
 * Writes a batch, and finds the rows that PostgreSQL refuses.
 *
 * A statement fails as a whole, and seldom says which row was at fault. So the candidates are written from left to
 * right, in windows, each under a savepoint. A window that succeeds is kept, and the next is larger. One that fails is
 * rolled back, and a smaller one is tried: up to the row that PostgreSQL named, or else the first half. When a window
 * of a single unit fails, that unit is the bad one. It gets its outcome (hold.c), and writing goes on behind it.
 * Rows are never reordered, so each meets the table as it would after the rows before it.
 *
 * Whether the error is the row's at all is decided by its code (src/pg/fault.c). One that looks like the server's or
 * the table's blocks the queue, unless one row is shown to cause it: a statement without rows goes through, another
 * row goes through, and then this one fails a second time. See suspect_unit.
 *
 * Each bad row costs a few round trips. Where that is getting expensive, the rest is written by a loop inside the
 * server (row_loop.c). Where an error takes the whole transaction with it, the halving goes on in the next batches: see
 * Narrowing.
 */
#include "writer.h"

#include <assert.h>

enum { WINDOW_GROWTH = 4, BAD_UNITS_BEFORE_LOOP = 4 };
/* About what the loop inside the server takes for a row. */
#define LOOP_TIME_PER_ROW ((Micros)30)

/* For an error of the server or the table: whether it may yet be caused by one row alone. */
static bool may_be_a_row(Writer *writer)
{
    const Failure *failure = &writer->setback.failure;
    const BatchContext *batch = writer->batch;
    if (failure->fault == FAULT_CONNECTION || failure->fault == FAULT_EXHAUSTED ||
        failure->fault == FAULT_TOO_MANY_LOCKS ||
        (!failure->was_raised && fault_needs_rollback(failure->error.sqlstate)))
        return false;
    /* A locked row is tried later, but not in an ordered queue, and not after only a short wait. */
    if (failure->fault == FAULT_LOCK && (batch->settings->ordered || batch->assignment->lock_wait != NEVER))
        return false;
    writer->table_passed = writer->table_passed || writer_dry_run(writer, writer->at, writer->at);
    return writer->table_passed;
}

static bool reject_unit(Writer *writer, size_t end)
{
    if (!writer_reject(writer, writer->at, end, &writer->setback))
        return false;
    /* Large enough to hold the next bad row, if that is about as far off as this one was. */
    writer->window = MAX(1, (writer->at - writer->good_from) * WINDOW_GROWTH);
    writer->at = writer->good_from = end;
    writer->bad_end = 0;
    writer->bad_units++;
    if (writer->last_reject_holds)
        writer_hold_back(writer);
    return true;
}

/* For a unit with an error of the server or the table. False if the queue is blocked. */
static bool suspect_unit(Writer *writer, size_t end)
{
    const Failure *failure = &writer->setback.failure;
    Span earlier = span_of(writer->rows[writer->at].job->rest.sqlstate);
    if (writer->suspect_end == end || span_is(earlier, failure->error.sqlstate)) { /* the second time */
        if (!may_be_a_row(writer))
            return false;
        return reject_unit(writer, end);
    }
    capture_undo(writer->capture);
    if (!may_be_a_row(writer))
        return false;
    if (failure->fault != FAULT_LOCK)
        writer_diagnose(writer, end);
    if (!fault_is_rows(failure->fault) && !writer_probe_other_rows(writer, end))
        return false;
    if (fault_is_rows(failure->fault) || failure->fault == FAULT_LOCK) { /* waiting for a lock uses no attempt */
        return reject_unit(writer, end);
    }
    /* The trouble may have passed before the others ran, so the unit is tried once more. */
    writer->suspect_end = writer->bad_end = end;
    writer->bad_from = writer->at;
    return true;
}

/* False if the queue is blocked. */
static bool handle_failure(Writer *writer, size_t end)
{
    const Failure *failure = &writer->setback.failure;
    bool is_one_unit = end == unit_end(writer, writer->at + 1);
    if (failure->fault == FAULT_TOO_SLOW ||
        (!is_one_unit && failure->fault == FAULT_ROW_TRANSIENT && strcmp(failure->error.sqlstate, "57014") == 0)) {
        capture_undo(writer->capture);
        writer->statement_rows = writer->window = 1; /* halving would cost a whole timeout for each try */
        writer->bad_end = 0;
        return true;
    }
    if (is_one_unit && !fault_is_rows(failure->fault))
        return suspect_unit(writer, end);
    if (is_one_unit) {
        if (failure->fault == FAULT_ROW_PERMANENT && strncmp(failure->error.sqlstate, "22", 2) == 0)
            writer_diagnose(writer, end);
        return reject_unit(writer, end);
    }
    capture_undo(writer->capture);
    writer->bad_end = end;
    writer->bad_from = writer->setback.suspect;
    return fault_is_rows(failure->fault) || may_be_a_row(writer);
}

static size_t next_window_end(const Writer *writer)
{
    size_t count = MIN(writer->window, writer->statement_rows);
    if (writer->bad_end > writer->at) {
        bool is_named = writer->bad_from >= writer->at && writer->bad_from < writer->bad_end;
        count = is_named ? writer->bad_from - writer->at : (writer->bad_end - writer->at) / 2;
    }
    return window_end(writer, count);
}

static void note_success(Writer *writer, size_t end, const TargetResult *result, size_t rows, Micros took)
{
    assert(result->written + result->queued <= rows);
    writer->written.written += (int64_t)result->written;
    writer->written.queued += (int64_t)result->queued;
    writer->written.queued_bytes += (int64_t)result->queued_bytes;
    writer->written.skipped += (int64_t)(rows - result->written - result->queued);
    for (size_t at = writer->at; result->queued && at < end; at++)
        job_of(&writer->rows[at])->has_queued_rows = true;
    writer->at = end;
    writer->window = MAX(rows * WINDOW_GROWTH, writer->window);
    writer->other_row_passed = true;
    Micros aim = MIN(BATCH_TIME_BUDGET / 2, writer->batch->settings->statement_timeout / 4);
    writer->statement_rows = (size_t)statement_rows_after((int64_t)writer->statement_rows, (int64_t)rows, took, aim);
}

static bool has_time(const Writer *writer)
{
    return writer->at == 0 ||
           (writer->savepoints < MAX_SAVEPOINTS && clock_monotonic() - writer->batch->started_at < BATCH_TIME_BUDGET);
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
           fault_is_rows(writer->setback.failure.fault) &&
           clock_monotonic() - start.time > (Micros)(writer->at - start.at) * LOOP_TIME_PER_ROW;
}

/* False if the queue is blocked. If the connection was lost, `lost_before` is set to the end of that window. */
static bool write_windows(Writer *writer, size_t *lost_before)
{
    SearchStart start = {0};
    while (writer->at < writer->end && has_time(writer)) {
        if (writer->bad_units && !start.time)
            start = (SearchStart){writer->at, clock_monotonic()};
        if (is_loop_cheaper(writer, start) && writer_loop(writer))
            continue;
        size_t end = next_window_end(writer), rows;
        TargetResult result;
        Micros began = clock_monotonic();
        if (writer_attempt(writer, end, &result, &rows)) {
            note_success(writer, end, &result, rows, clock_monotonic() - began);
        } else if (writer->batch->assumes) {
            return false;
        } else if (!handle_failure(writer, end)) {
            capture_undo(writer->capture);
            *lost_before = writer->setback.failure.fault == FAULT_CONNECTION ? end : 0;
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

static RowId id_of(const TargetRow *row)
{
    return (RowId){row->job->rest.id, row->number};
}

/* Goes on with the search that earlier batches began, for a row that takes its transaction with it. */
static bool narrow(Writer *writer, const Narrowing *narrowing)
{
    if (!narrowing->within || !writer->end)
        return true;
    size_t first_end = unit_end(writer, 1);
    RowId first = id_of(writer->rows);
    if (*narrowing->sqlstate && memcmp(&narrowing->culprit.job, &first.job, sizeof(JobId)) == 0 &&
        narrowing->culprit.row == first.row) {
        Fault fault = fault_of(narrowing->sqlstate, NULL, false);
        Setback setback = {{fault == FAULT_CONNECTION ? FAULT_ROW_PERMANENT : fault}, SIZE_MAX, NO_ROW, NO_ROW};
        error_invalid(&setback.failure.error, narrowing->sqlstate, "%s", narrowing->message);
        bool is_rejected = writer_reject(writer, 0, first_end, &setback);
        writer->at = writer->end = first_end; /* another such row would take this outcome with it */
        return is_rejected;
    }
    if (narrowing->was_alone)
        writer_probe_other_rows(writer, first_end);
    writer->end = window_end(writer, narrowing->within / 2);
    return true;
}

static bool write_candidates(Writer *writer, const WaitingJobs *taken, size_t *lost_before)
{
    const BatchContext *batch = writer->batch;
    if (batch->start->has_holds && !writer_apply_stored_holds(writer, taken))
        return false;
    if (writer->end)
        writer->end = unit_end(writer, target_row_limit(batch->target, writer->rows, writer->end));
    if (batch->assumes)
        writer_open_without_savepoint(writer);
    return narrow(writer, &batch->assignment->limits.work.narrowing) && write_windows(writer, lost_before);
}

WriteResult batch_write(const BatchContext *batch, const WaitingJobs *taken, Chunk *chunk, OutputCapture *capture)
{
    size_t count = chunk->candidates.count, lost_before = 0;
    if (!count)
        return (WriteResult){{chunk->rows.count}};
    Writer writer = {batch,
                     capture,
                     chunk,
                     chunk->candidates.items,
                     .end = count,
                     .window = count,
                     .statement_rows = (size_t)batch->assignment->limits.queue.statement_rows};
    if (!writer.statement_rows)
        writer.statement_rows = target_traits(batch->target)->may_be_slow ? 1 : (size_t)batch->settings->batch_rows;
    bool is_open = batch->assumes || writer_open(&writer),
         is_clear = is_open && write_candidates(&writer, taken, &lost_before);
    held_keys_free(&writer.held);

    const Failure *failure = &writer.setback.failure;
    WriteResult result = {
        writer.written,
        {.offered = chunk->rows.count,
         .passed = writer.at,
         .statement_rows = (int64_t)writer.statement_rows,
         .fault = is_clear ? FAULT_NONE : failure->fault,
         .had_setback = writer.had_setback,
         .lost_within = lost_before,
         .was_alone = lost_before && lost_before == unit_end(&writer, 1),
         .other_row_passed = writer.other_row_passed,
         .first = id_of(writer.rows)},
    };
    if (!is_clear)
        result.error = failure->error;
    result.must_roll_back =
        !is_open || (!is_clear && (batch->assumes || must_roll_back(failure))) || !writer_close(&writer, &result.error);
    result.written.reached =
        writer.at < chunk->candidates.count ? row_index(&writer.rows[writer.at]) : chunk->rows.count;
    return result;
}
