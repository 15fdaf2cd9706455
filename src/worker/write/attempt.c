/* One try at writing a range of candidates, under a savepoint that is always open. */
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
    Micros limit = writer->hurries_locks ? HURRIED_LOCK_WAIT : writer->batch->assignment->lock_wait;
    return MIN(limit, writer->batch->settings->lock_timeout);
}

static Micros statement_timeout(const Writer *writer)
{
    Micros full = writer->batch->settings->statement_timeout;
    return writer->has_full_timeout ? full : MIN(full, WINDOW_TIMEOUT + lock_wait(writer));
}

/* Settings are made outside the savepoint, so that they outlive a rollback to it. */
static bool set_timeouts(Writer *writer, const char *before, const char *after, Error *err)
{
    SCOPED(Buffer) sql = {0};
    buffer_printf(&sql,
                  "%s set local statement_timeout = %" PRId64 "; set local lock_timeout = %" PRId64
                  "; savepoint attempt; %s",
                  before, statement_timeout(writer) / MILLISECOND, lock_wait(writer) / MILLISECOND, after);
    return pg_run(writer->batch->pg, buffer_text(&sql), NULL, err);
}

static bool needs_full_timeout(const Writer *writer, size_t from, size_t end)
{
    if (end == from)
        return writer->has_full_timeout;
    if (end > unit_end(writer, from + 1))
        return writer->has_full_timeout && end - from <= FEW_ROWS;
    return writer->has_full_timeout || writer->statement_rows <= FEW_ROWS || writer->rows[from].job->options->atomic;
}

bool writer_give_up(Writer *writer, const Error *err)
{
    writer->setback = (Setback){{FAULT_CONNECTION, *err}};
    return false;
}

/* The target's lock is taken under the savepoint, so that the transaction can still say who else is running. */
bool writer_open(Writer *writer)
{
    const BatchContext *batch = writer->batch;
    const char *lock = target_traits(batch->target)->lock_sql;
    Error err, ignored;
    writer->has_full_timeout = window_end(writer, writer->statement_rows) == unit_end(writer, 1);
    pg_set_timeout(batch->pg, batch->settings->statement_timeout + TIMEOUT_MARGIN);
    if (set_timeouts(writer, "", lock ? arena_printf(batch->arena, "%s " SQL_NEXT_SAVEPOINT, lock) : "", &err))
        return true;
    writer->setback = (Setback){{pg_fault(batch->pg, false), err}};
    writer_undo(writer, &ignored);
    return false;
}

void writer_open_without_savepoint(Writer *writer)
{
    const BatchContext *batch = writer->batch;
    const char *lock = target_traits(batch->target)->lock_sql;
    if (lock)
        pg_defer(batch->pg, lock, NULL);
    writer->is_closed = true;
    if (writer->end > writer->statement_rows || job_has_more_chunks(job_of(writer->rows)) ||
        !target_write_later(batch->target, batch->pg, writer->rows, writer->end))
        return;
    writer->written.written = (int64_t)writer->end;
    writer->at = writer->end;
}

/* One try at a range of candidates. */
typedef struct {
    size_t from, end;
    bool singly; /* each row gets a statement of its own */
    TargetResult result;
    size_t rows; /* that were given to the target */
} Attempt;

static bool write_chunk(Writer *writer, Attempt *attempt, const TargetRow *rows, size_t count, Error *err)
{
    const BatchContext *batch = writer->batch;
    size_t at = 0, step = attempt->singly ? 1 : count;
    do {
        TargetResult result;
        capture_start(writer->capture, batch->pg, rows + at, step);
        bool written = target_write(batch->target, batch->pg, rows + at, step, batch->arena, &result, err);
        capture_stop(batch->pg);
        if (!written) {
            attempt->result.suspect = attempt->singly ? at : result.suspect < count ? result.suspect : SIZE_MAX;
            return false;
        }
        attempt->result.written += result.written;
        attempt->result.queued += result.queued;
        attempt->result.queued_bytes += result.queued_bytes;
    } while ((at += step) < count);
    attempt->rows += count;
    return true;
}

/* False if weir refuses a row of the chunk, or could not read them all. */
static bool check_chunk(const ChunkReader *reader, Setback *setback)
{
    size_t bad = 0;
    while (bad < reader->chunk.rows.count && !reader->chunk.rows.items[bad].outcome)
        bad++;
    setback->refusal = bad < reader->chunk.rows.count ? reader->chunk.rows.items[bad].outcome : reader->cursor.broken;
    if (!setback->refusal)
        return true;
    setback->row = reader->first_row + (uint32_t)bad;
    return error_invalid(&setback->failure.error, setback->refusal->sqlstate, "%s", setback->refusal->detail);
}

static bool write_later_chunks(Writer *writer, Attempt *attempt, Setback *setback)
{
    SCOPED(ChunkReader) reader = chunk_reader_open(writer->batch, job_of(&writer->rows[attempt->end - 1]));
    while (chunk_reader_next(&reader, true)) {
        setback->chunk = reader.first_row;
        if (!check_chunk(&reader, setback))
            return false;
        if (write_chunk(writer, attempt, reader.chunk.candidates.items, reader.chunk.candidates.count,
                        &setback->failure.error))
            continue;
        if (attempt->result.suspect != SIZE_MAX)
            setback->row = reader.first_row + (uint32_t)attempt->result.suspect;
        return false;
    }
    setback->failure.error = reader.error;
    return !reader.error.kind && (!job_has_more_chunks(reader.job) || check_chunk(&reader, setback));
}

static bool write_range(Writer *writer, Attempt *attempt, Setback *setback)
{
    *setback = (Setback){.suspect = SIZE_MAX, .chunk = NO_ROW, .row = NO_ROW};
    *attempt = (Attempt){attempt->from, attempt->end, attempt->singly};
    Error *err = &setback->failure.error;
    bool wants_full_timeout = needs_full_timeout(writer, attempt->from, attempt->end);
    if (wants_full_timeout != writer->has_full_timeout && !writer->batch->assumes) {
        writer->has_full_timeout = wants_full_timeout;
        if (!set_timeouts(writer, "release attempt;", "", err))
            return false;
    }
    capture_mark(writer->capture);
    if (write_chunk(writer, attempt, writer->rows + attempt->from, attempt->end - attempt->from, err))
        return attempt->end == attempt->from || write_later_chunks(writer, attempt, setback);
    if (attempt->result.suspect < attempt->end - attempt->from)
        setback->suspect = attempt->from + attempt->result.suspect;
    return false;
}

static void describe_failure(const Writer *writer, Micros took, Failure *failure)
{
    const Pg *pg = writer->batch->pg;
    if (failure->error.kind == ERROR_INVALID) {
        failure->fault = FAULT_ROW_PERMANENT;
        return;
    }
    const char *hint = PQresultErrorField(pg_failure(pg), PG_DIAG_MESSAGE_HINT);
    const char *column = PQresultErrorField(pg_failure(pg), PG_DIAG_COLUMN_NAME);
    snprintf(failure->column, sizeof failure->column, "%s", column ? column : "");
    failure->fields =
        error_fields_new(PQresultErrorField(pg_failure(pg), PG_DIAG_CONSTRAINT_NAME),
                         PQresultErrorField(pg_failure(pg), PG_DIAG_MESSAGE_DETAIL), writer->batch->arena);
    failure->release_delay = hint ? strtoll(hint, NULL, 10) : 0;
    failure->was_raised = pg_was_raised(pg);
    failure->fault = pg_fault(pg, took >= statement_timeout(writer));
    if (failure->was_raised && failure->fault == FAULT_LOCK) /* nobody is going to let go of a lock */
        failure->fault = FAULT_SERVER;
    if (failure->fault == FAULT_ROW_TRANSIENT && strcmp(failure->error.sqlstate, "57014") == 0 &&
        statement_timeout(writer) < writer->batch->settings->statement_timeout)
        failure->fault = FAULT_TOO_SLOW;
}

/* Two rows have equal keys, which only PostgreSQL could know. An atomic job cannot be split, so they go singly. */
static bool needs_single_rows(const Writer *writer, const Attempt *attempt, const Error *err)
{
    return attempt->end - attempt->from > 1 && strcmp(err->sqlstate, "21000") == 0 &&
           unit_end(writer, attempt->from + 1) == attempt->end;
}

/* Tries the candidates, and then runs `then`. */
static bool try_range(Writer *writer, Attempt *attempt, const char *then, Setback *setback)
{
    Failure *failure = &setback->failure;
    Micros began = clock_monotonic();
    bool written = write_range(writer, attempt, setback);
    if (writer->batch->assumes)
        return written;
    attempt->singly = !written && needs_single_rows(writer, attempt, &failure->error);
    if (attempt->singly)
        written = writer_undo(writer, &failure->error) && write_range(writer, attempt, setback);
    if (written && pg_run(writer->batch->pg, then, NULL, &failure->error))
        return true;

    describe_failure(writer, clock_monotonic() - began, failure);
    failure->by_deferred_constraint = written;
    /* A lock has been waited for once in full; the search for its row need not do so again. */
    bool starts_hurrying = failure->fault == FAULT_LOCK && !writer->hurries_locks;
    writer->hurries_locks = writer->hurries_locks || starts_hurrying;
    Error lost;
    if (failure->fault != FAULT_CONNECTION &&
        !(starts_hurrying ? set_timeouts(writer, SQL_UNDO "; release attempt;", "", &lost)
                          : writer_undo(writer, &lost)))
        *failure = (Failure){FAULT_CONNECTION, lost};
    return false;
}

/*
 * Deferred constraints are checked after each window, so that a failure points to its rows. User code could notice a
 * change of their mode, so with such code the check is rolled back, and runs again at the end.
 */
static const char *keep_sql(const Writer *writer)
{
    return target_traits(writer->batch->target)->runs_user_code
               ? SQL_CHECK_CONSTRAINTS "; " SQL_NEXT_SAVEPOINT
               : "set constraints all immediate; set constraints all deferred; " SQL_NEXT_SAVEPOINT;
}

/* The results are recorded with the timeouts that the batch began with; its rows may have had shorter ones. */
static const char *close_sql(const Writer *writer, const char *before)
{
    return arena_printf(writer->batch->arena,
                        "%s release attempt; set local statement_timeout = 0; set local lock_timeout = %" PRId64,
                        before, writer->batch->settings->lock_timeout / MILLISECOND);
}

bool writer_attempt(Writer *writer, size_t end, TargetResult *result, size_t *rows)
{
    bool is_last = end == writer->end;
    Attempt attempt = {writer->at, end};
    Setback setback;
    if (!try_range(writer, &attempt, is_last ? close_sql(writer, "set constraints all immediate;") : keep_sql(writer),
                   &setback)) {
        writer->setback = setback;
        writer->had_setback = true;
        return false;
    }
    writer->is_closed = is_last || writer->batch->assumes;
    writer->savepoints++;
    *result = attempt.result;
    *rows = attempt.rows;
    return true;
}

bool writer_dry_run(Writer *writer, size_t from, size_t end)
{
    Setback setback;
    Output *output = capture_output(writer->capture);
    size_t lines = output->count;
    bool passed = try_range(writer, &(Attempt){from, end}, "set constraints all immediate; " SQL_UNDO, &setback);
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
