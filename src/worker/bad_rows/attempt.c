/* One try at writing a range of candidates, under a savepoint that is always open. */
#include "../batch/capture.h"
#include "writer.h"

#include <inttypes.h>
#include <stdio.h>

#define SQL_NEXT_SAVEPOINT "release attempt; savepoint attempt"
#define SQL_UNDO "rollback to attempt"

/*
 * A window is sized by how fast earlier rows were. If rows turn slow, it is cut off after this long, and the next is
 * smaller. Only a few rows at a time get all of statement_timeout.
 */
#define WINDOW_TIMEOUT (2 * SECOND)
enum { FEW_ROWS = 8, MAX_PROBES = 8 };
#define HURRIED_LOCK_WAIT (50 * MILLISECOND)

static Micros lock_wait(const Writer *writer)
{
    static const Micros LIMITS[] = {
        [LOCK_WAIT_FULL] = NEVER, [LOCK_WAIT_SHORT] = 100 * MILLISECOND, [LOCK_WAIT_PROBE] = 10 * MILLISECOND};
    Micros limit = writer->hurries_locks ? HURRIED_LOCK_WAIT : LIMITS[writer->batch->assignment.lock_wait];
    return MIN(limit, writer->batch->settings->lock_timeout);
}

static Micros statement_timeout(const Writer *writer)
{
    Micros full = writer->batch->settings->statement_timeout;
    return writer->has_full_timeout ? full : MIN(full, WINDOW_TIMEOUT + lock_wait(writer));
}

/* Settings are made outside the savepoint, so that they outlive a rollback to it. */
static bool set_timeouts(Writer *writer, const char *before, Error *err)
{
    SCOPED(Buffer) sql = {0};
    buffer_printf(
        &sql, "%s set local statement_timeout = %" PRId64 "; set local lock_timeout = %" PRId64 "; savepoint attempt",
        before, statement_timeout(writer) / MILLISECOND, lock_wait(writer) / MILLISECOND);
    return pg_run(writer->batch->pg, buffer_text(&sql), NULL, err);
}

static bool needs_full_timeout(const Writer *writer, size_t from, size_t end)
{
    if (end == from)
        return writer->has_full_timeout;
    if (end > unit_end(writer, from + 1))
        return writer->has_full_timeout && end - from <= FEW_ROWS;
    return writer->has_full_timeout || writer->statement_rows <= FEW_ROWS ||
           batch_job_of(writer->batch, from)->options->atomic;
}

bool writer_open(Writer *writer, Error *err)
{
    writer->has_full_timeout = window_end(writer, writer->statement_rows) == unit_end(writer, 1);
    pg_set_timeout(writer->batch->pg, writer->batch->settings->statement_timeout + TIMEOUT_MARGIN);
    return set_timeouts(writer, "", err);
}

static bool write_range(Writer *writer, size_t from, size_t end, bool singly, WriteResult *result, Error *err)
{
    Batch *batch = writer->batch;
    bool wants_full_timeout = needs_full_timeout(writer, from, end);
    if (wants_full_timeout != writer->has_full_timeout) {
        writer->has_full_timeout = wants_full_timeout;
        if (!set_timeouts(writer, "release attempt;", err))
            return false;
    }
    *result = (WriteResult){.suspect = SIZE_MAX};
    capture_start(batch->capture, batch, from, end - from);
    bool written = batch_write_candidates(batch, from, end, singly, result, err);
    capture_stop(batch->capture);
    return written;
}

static void describe_failure(const Writer *writer, Micros took, Failure *failure)
{
    const Pg *pg = writer->batch->pg;
    const char *hint = PQresultErrorField(pg_failure(pg), PG_DIAG_MESSAGE_HINT);
    const char *column = PQresultErrorField(pg_failure(pg), PG_DIAG_COLUMN_NAME);
    snprintf(failure->column, sizeof failure->column, "%s", column ? column : "");
    failure->fields = error_fields_new(writer->batch, PQresultErrorField(pg_failure(pg), PG_DIAG_CONSTRAINT_NAME),
                                       PQresultErrorField(pg_failure(pg), PG_DIAG_MESSAGE_DETAIL));
    failure->release_delay = hint ? strtoll(hint, NULL, 10) : 0;
    failure->was_raised = pg_was_raised(pg);
    failure->fault = pg_fault(pg, took >= statement_timeout(writer));
    if (failure->was_raised && failure->fault == FAULT_LOCK) /* nobody is going to let go of a lock */
        failure->fault = FAULT_SERVER;
    if (failure->fault == FAULT_ROW_TRANSIENT && strcmp(failure->error.sqlstate, "57014") == 0 &&
        statement_timeout(writer) < writer->batch->settings->statement_timeout)
        failure->fault = FAULT_TOO_SLOW;
}

/* Tries the candidates, and then runs `then`. */
static bool attempt(Writer *writer, size_t from, size_t end, const char *then, WriteResult *result, Failure *failure)
{
    Pg *pg = writer->batch->pg;
    Error *err = &failure->error;
    Micros began = clock_steady();
    bool written = write_range(writer, from, end, false, result, err);
    /* Two rows have equal keys, which only PostgreSQL could know. An atomic job cannot be split, so they go singly. */
    if (!written && end > from && strcmp(err->sqlstate, "21000") == 0 && unit_end(writer, from + 1) == end &&
        batch_job_of(writer->batch, from)->rest.rows > 1 && batch_job_of(writer->batch, from)->options->atomic)
        written = writer_undo(writer, err) && write_range(writer, from, end, true, result, err);
    if (written && pg_run(pg, then, NULL, err))
        return true;

    describe_failure(writer, clock_steady() - began, failure);
    failure->by_deferred_constraint = written;
    failure->suspect = written ? SIZE_MAX : result->suspect;
    /* A lock has been waited for once in full; the search for its row need not do so again. */
    bool starts_hurrying = failure->fault == FAULT_LOCK && !writer->hurries_locks;
    writer->hurries_locks = writer->hurries_locks || starts_hurrying;
    Error lost;
    if (failure->fault != FAULT_CONNECTION &&
        !(starts_hurrying ? set_timeouts(writer, SQL_UNDO "; release attempt;", &lost) : writer_undo(writer, &lost)))
        *failure = (Failure){FAULT_CONNECTION, lost};
    return false;
}

/*
 * Deferred constraints are checked with each window, while its rows can still be told from the rest. Where no code of
 * the user's runs afterwards, they may as well stay immediate, and are then not checked a second time.
 */
static const char *keep_sql(const Writer *writer)
{
    return batch_runs_user_code(writer->batch)
               ? SQL_CHECK_CONSTRAINTS "; " SQL_NEXT_SAVEPOINT
               : "set constraints all immediate; set constraints all deferred; " SQL_NEXT_SAVEPOINT;
}

/* The results are recorded with the timeouts that the batch began with; its rows may have had shorter ones. */
static const char *close_sql(const Writer *writer, const char *before)
{
    return arena_printf(&writer->batch->arena,
                        "%s release attempt; set local statement_timeout = 0; set local lock_timeout = %" PRId64,
                        before, writer->batch->settings->lock_timeout / MILLISECOND);
}

bool writer_attempt(Writer *writer, size_t end, size_t *skipped)
{
    bool is_last = end == writer->end;
    WriteResult result;
    const char *then = is_last ? close_sql(writer, "set constraints all immediate;") : keep_sql(writer);
    if (!attempt(writer, writer->at, end, then, &result, &writer->failure))
        return false;
    writer->is_closed = is_last;
    writer->savepoints++;
    *skipped = result.skipped;
    return true;
}

bool writer_dry_run(Writer *writer, size_t from, size_t end)
{
    WriteResult result;
    Failure failure;
    Output *output = capture_output(writer->batch->capture);
    size_t lines = output->count;
    bool passed = attempt(writer, from, end, "set constraints all immediate; " SQL_UNDO, &result, &failure);
    output_cut(output, lines);
    return passed;
}

bool writer_probe_other_rows(Writer *writer, size_t after)
{
    size_t left = writer->end - after, step = MAX(1, left / MAX_PROBES);
    for (size_t back = 0; !writer->other_row_passed && back < left; back += step) {
        size_t at = writer->end - 1 - back;
        writer->other_row_passed = writer_dry_run(writer, unit_start(writer, at), unit_end(writer, at + 1));
    }
    return writer->other_row_passed;
}

bool writer_keep(Writer *writer, Error *err)
{
    writer->savepoints++;
    return pg_run(writer->batch->pg, keep_sql(writer), NULL, err);
}

bool writer_undo(Writer *writer, Error *err)
{
    return pg_run(writer->batch->pg, SQL_UNDO, NULL, err);
}

bool writer_close(Writer *writer, Error *err)
{
    return writer->is_closed || pg_run(writer->batch->pg, close_sql(writer, ""), NULL, err);
}
