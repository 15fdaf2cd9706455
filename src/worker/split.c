/*
 * Writes a batch from left to right, in windows that shrink around a bad row and grow again after it.
 * A savepoint is always open. The smallest window is a unit: one row, or all the rows of an atomic job.
 */
#include "pg/fault.h"
#include "transcript.h"

#include <inttypes.h>
#include <stdio.h>

/* Deferred constraints are checked with each window, while its rows can still be told from the rest. */
#define SQL_CHECK "set constraints all immediate; set constraints all deferred"
#define SQL_KEEP SQL_CHECK "; release attempt; savepoint attempt"
#define SQL_CLOSE "release attempt; set local statement_timeout = 0"
#define SQL_KEEP_LAST SQL_CHECK "; " SQL_CLOSE
#define SQL_UNDO "rollback to attempt"
/* A lock has been waited for once in full; the search for its row need not do so again. */
#define SQL_UNDO_AND_HURRY SQL_UNDO "; release attempt; set local lock_timeout = 50; savepoint attempt"

enum { MOST_WITNESSES = 8, STRIDE_GROWTH = 8 };
#define LOCK_RETRY_DELAY SECOND
#define LONGEST_RELEASE (36500 * DAY)

typedef struct {
    Fault fault;
    Error error;
    size_t suspect; /* a candidate, or SIZE_MAX */
    bool raised;    /* by a trigger or function, which may give any code */
    Micros release_delay;
    char column[64]; /* where PostgreSQL names one */
} Failure;

typedef struct {
    Batch *batch;
    size_t at, end;           /* candidates */
    size_t window;            /* how many to try next */
    size_t bad_from, bad_end; /* a bad row lies before bad_end, and probably at bad_from */
    size_t good_from;         /* where the last bad row ended */
    size_t accused_end;       /* the unit that ends here has failed once while others went through */
    size_t stride;
    size_t lost_before; /* the end of the window in which the connection was lost */
    int savepoints;
    bool closed;    /* the savepoint is released */
    bool hurried;   /* lock_timeout is short */
    bool probed;    /* a statement without rows went through */
    bool witnessed; /* a row went through */
    Failure failure;
} Split;

static size_t unit_end(const Split *split, size_t end)
{
    const Part *part = batch_part_of(split->batch, end - 1);
    while (part->options->atomic && end < split->end && batch_part_of(split->batch, end) == part)
        end++;
    return end;
}

static size_t unit_start(const Split *split, size_t at)
{
    const Part *part = batch_part_of(split->batch, at);
    while (part->options->atomic && at > split->at && batch_part_of(split->batch, at - 1) == part)
        at--;
    return at;
}

/* The end of the longest window of whole units within `count` rows, or of the first unit. */
static size_t window_end(const Split *split, size_t count)
{
    size_t end = split->at + count >= split->end ? split->end : unit_start(split, split->at + count);
    return end > split->at ? end : unit_end(split, split->at + 1);
}

/* Only PostgreSQL knows which keys are equal, and an atomic job cannot be split: so its rows go one by one. */
static bool attempt_singly(Split *split, size_t from, size_t end, SinkOutcome *total, Error *err)
{
    *total = (SinkOutcome){0, SIZE_MAX};
    if (!pg_run(split->batch->pg, SQL_UNDO, NULL, err))
        return false;
    for (size_t at = from; at < end; at++) {
        SinkOutcome outcome;
        if (!batch_attempt(split->batch, at, 1, &outcome, err))
            return false;
        total->written += outcome.written;
    }
    return true;
}

/* Tries the candidates and then runs `then`. After a failure, which it describes, the savepoint is as before. */
static bool attempt(Split *split, size_t from, size_t end, const char *then, SinkOutcome *outcome, Failure *failure)
{
    Pg *pg = split->batch->pg;
    Micros began = clock_steady();
    bool written = batch_attempt(split->batch, from, end - from, outcome, &failure->error);
    if (!written && end - from > 1 && strcmp(failure->error.sqlstate, "21000") == 0 && unit_end(split, from + 1) == end)
        written = attempt_singly(split, from, end, outcome, &failure->error);
    if (written && pg_run(pg, then, NULL, &failure->error))
        return true;

    const char *hint = PQresultErrorField(pg_failure(pg), PG_DIAG_MESSAGE_HINT);
    const char *column = PQresultErrorField(pg_failure(pg), PG_DIAG_COLUMN_NAME);
    snprintf(failure->column, sizeof failure->column, "%s", column ? column : "");
    failure->release_delay = MAX(0, MIN(hint ? strtoll(hint, NULL, 10) : 0, LONGEST_RELEASE));
    failure->raised = pg_was_raised(pg);
    failure->fault = pg_fault(pg, clock_steady() - began >= split->batch->settings->statement_timeout);
    if (failure->raised && failure->fault == FAULT_LOCK) /* no lock will be let go of */
        failure->fault = FAULT_SERVER;
    failure->suspect = !written && outcome->suspect < end - from ? from + outcome->suspect : SIZE_MAX;
    bool hurry = failure->fault == FAULT_LOCK && !split->hurried;
    split->hurried = split->hurried || hurry;
    Error lost;
    if (failure->fault != FAULT_CONNECTION && !pg_run(pg, hurry ? SQL_UNDO_AND_HURRY : SQL_UNDO, NULL, &lost))
        *failure = (Failure){FAULT_CONNECTION, lost};
    return false;
}

/* Whether the candidates would go through. Nothing is kept. */
static bool rehearse(Split *split, size_t from, size_t end)
{
    SinkOutcome outcome;
    Failure failure;
    Output *output = transcript_output(split->batch->transcript);
    size_t lines = output->count;
    bool passed = attempt(split, from, end, SQL_CHECK "; " SQL_UNDO, &outcome, &failure);
    output_cut(output, lines);
    return passed;
}

static bool has_witness(Split *split, size_t after)
{
    size_t left = split->end - after, step = MAX(1, left / MOST_WITNESSES);
    for (size_t back = 0; !split->witnessed && back < left; back += step) {
        size_t at = split->end - 1 - back;
        split->witnessed = rehearse(split, unit_start(split, at), unit_end(split, at + 1));
    }
    return split->witnessed;
}

/* For an error of the server or the table: whether it is worth looking for a row that it keeps to. */
static bool may_be_a_row(Split *split)
{
    const Failure *failure = &split->failure;
    if (failure->fault == FAULT_CONNECTION || !(failure->raised || fault_may_keep_to_row(failure->error.sqlstate)) ||
        (failure->fault == FAULT_LOCK && split->batch->settings->ordered))
        return false;
    split->probed = split->probed || rehearse(split, split->at, split->at);
    return split->probed;
}

static Verdict *judge(Split *split, const Part *part)
{
    const Failure *failure = &split->failure;
    const JobOptions *job = part->options, *queue = &split->batch->settings->job;
    Span sqlstate = span_of(failure->error.sqlstate);
    Verdict *verdict = verdict_new(split->batch, part, failure->error.sqlstate, failure->error.message);
    Micros delay = backoff_after(job->backoff.count ? job->backoff : queue->backoff, verdict->attempts);
    if (span_is(sqlstate, SQLSTATE_DISCARDED)) {
        verdict->fate = FATE_CANCELLED;
    } else if (failure->fault == FAULT_LOCK) {
        verdict->fate = FATE_WAITS;
        verdict->attempts--;
        delay = LOCK_RETRY_DELAY;
    } else if (failure->fault != FAULT_ROW_FOR_GOOD && !span_is(sqlstate, SQLSTATE_FAILED) &&
               verdict->attempts < (job->max_attempts ? job->max_attempts : queue->max_attempts)) {
        verdict->fate = FATE_WAITS;
        delay = span_is(sqlstate, SQLSTATE_RELEASED) ? failure->release_delay : delay;
    } else if (span_is(sqlstate, SQLSTATE_RELEASED)) {
        verdict->detail = "released by its function, but max_attempts allows no more";
    }
    verdict->run_at = clock_wall() + delay;
    return verdict;
}

static void condemn(Split *split, size_t end)
{
    Batch *batch = split->batch;
    const Part *part = batch_part_of(batch, split->at);
    Verdict *verdict = judge(split, part), *others = verdict;
    verdict->column = *split->failure.column ? arena_strdup(&batch->arena, split->failure.column) : NULL;
    if (end - split->at > 1) {
        Error why;
        error_set(&why, ERROR_INVALID, "the job is atomic, and one of its rows failed: %s", verdict->detail);
        others = arena_alloc(&batch->arena, sizeof *others);
        *others = *verdict;
        others->detail = arena_strdup(&batch->arena, why.message);
    }
    for (size_t at = split->at; at < end; at++)
        batch->items.items[batch->candidate_items.items[at]].verdict = at == split->failure.suspect ? verdict : others;
    split->at = end;
    split->bad_end = 0;
}

/* For a unit with an error of the server or the table. False unless others go through. */
static bool accuse(Split *split, size_t end)
{
    const Failure *failure = &split->failure;
    Span earlier = span_of(batch_part_of(split->batch, split->at)->piece.sqlstate);
    if (split->accused_end == end || span_is(earlier, failure->error.sqlstate)) {
        if (!may_be_a_row(split))
            return false;
        condemn(split, end);
        return true;
    }
    transcript_undo(split->batch->transcript);
    if (!may_be_a_row(split) || !has_witness(split, end))
        return false;
    if (failure->fault == FAULT_LOCK) { /* which uses no attempt */
        condemn(split, end);
        return true;
    }
    /* The trouble may have passed before the others ran, so the unit is tried once more. */
    split->accused_end = split->bad_end = end;
    split->bad_from = split->at;
    return true;
}

/* False if the error is not a row's. */
static bool handle_failure(Split *split, size_t end)
{
    const Failure *failure = &split->failure;
    bool is_rows = failure->fault == FAULT_ROW_FOR_NOW || failure->fault == FAULT_ROW_FOR_GOOD;
    if (end == unit_end(split, split->at + 1)) {
        if (!is_rows)
            return accuse(split, end);
        condemn(split, end);
        return true;
    }
    transcript_undo(split->batch->transcript);
    if (!is_rows && !may_be_a_row(split))
        return false;
    split->bad_end = end;
    split->bad_from = failure->suspect;
    if (strcmp(failure->error.sqlstate, "57014") == 0) { /* each try of this kind costs a whole statement_timeout */
        split->stride = split->window = 1;
        split->bad_end = 0;
    }
    return true;
}

static size_t next_end(const Split *split)
{
    if (split->bad_end <= split->at)
        return window_end(split, MIN(split->window, split->stride));
    if (split->bad_from >= split->at && split->bad_from < split->bad_end)
        return window_end(split, split->bad_from - split->at);
    return window_end(split, (split->bad_end - split->at) / 2);
}

static void note_success(Split *split, size_t end, const SinkOutcome *outcome, Micros took)
{
    const QueueConfig *settings = split->batch->settings;
    size_t count = end - split->at;
    split->batch->written += (int64_t)outcome->written;
    split->batch->skipped += (int64_t)(count - outcome->written);
    split->at = end;
    split->window = MAX(count * 4, split->window);
    split->savepoints++;
    split->witnessed = true;

    Micros aim = MIN(BATCH_TIME_BUDGET / 2, settings->statement_timeout / 4);
    size_t fits = MAX(1, count * (size_t)aim / (size_t)MAX(took, 1));
    split->stride = took > aim ? fits : MAX(split->stride, MIN(fits, count * STRIDE_GROWTH));
}

static bool has_time(const Split *split)
{
    return split->at == 0 ||
           (split->savepoints < MOST_SAVEPOINTS && clock_steady() - split->batch->started_at < BATCH_TIME_BUDGET);
}

static bool write_windows(Split *split)
{
    while (split->at < split->end && has_time(split)) {
        size_t from = split->at, end = next_end(split);
        Micros began = clock_steady();
        SinkOutcome outcome;
        bool last = end == split->end;
        if (attempt(split, from, end, last ? SQL_KEEP_LAST : SQL_KEEP, &outcome, &split->failure)) {
            split->closed = last;
            note_success(split, end, &outcome, clock_steady() - began);
            continue;
        }
        if (!handle_failure(split, end)) {
            transcript_undo(split->batch->transcript);
            split->lost_before = split->failure.fault == FAULT_CONNECTION ? end : 0;
            return false;
        }
        if (split->at > from) { /* the next bad row is likely as far off as this one was */
            split->window = MAX(1, (from - split->good_from) * 4);
            split->good_from = split->at;
        }
    }
    return true;
}

static Hunt first_unit(const Split *split)
{
    const Part *part = batch_part_of(split->batch, 0);
    size_t row = part->piece.first_row + split->batch->candidate_items.items[0] - part->first_item;
    return (Hunt){1, true, part->piece.job, row};
}

/* Halves the rows that may end the connection, and fails the one that is proven to. */
static void resume_hunt(Split *split, const Hunt *hunt)
{
    Hunt first = first_unit(split);
    if (hunt->proven.second && memcmp(&hunt->proven, &first.proven, sizeof(JobId)) == 0 && hunt->row == first.row) {
        split->failure = (Failure){FAULT_ROW_FOR_GOOD, .suspect = SIZE_MAX};
        error_invalid(
            &split->failure.error, "08006",
            "PostgreSQL lost the connection each time that this row was tried, while other rows went through");
        condemn(split, unit_end(split, 1));
        split->end = split->at; /* another such row would take this verdict with it */
        return;
    }
    if (hunt->alone)
        has_witness(split, unit_end(split, 1));
    split->end = window_end(split, hunt->within / 2);
}

static Hunt continue_hunt(const Split *split, const Hunt *hunt)
{
    if (!split->lost_before)
        return (Hunt){hunt->within - MIN(hunt->within, split->at)};
    if (!hunt->within && !split->batch->assignment.failures) /* one loss is no sign */
        return *hunt;
    bool alone = split->lost_before == unit_end(split, 1);
    return alone && hunt->alone && split->witnessed ? first_unit(split) : (Hunt){split->lost_before, alone};
}

bool batch_write(Batch *batch, Report *report)
{
    const QueueConfig *settings = batch->settings;
    size_t first_stride = settings->function ? 1 : (size_t)settings->batch_rows;
    Split split = {batch, .end = batch->candidates.count, .window = batch->candidates.count,
                   .stride = report->stride ? (size_t)report->stride : first_stride};
    batch->reached = batch->items.count;
    if (!split.end)
        return true;
    if (!settings->function)
        split.end = unit_end(&split, sink_reach(batch->sink, batch->candidates.items, split.end));

    SCOPED(Buffer) sql = {0};
    buffer_printf(&sql, "set local statement_timeout = %" PRId64 "; savepoint attempt",
                  settings->statement_timeout / MILLISECOND);
    pg_set_patience(batch->pg, settings->statement_timeout + PATIENCE_MARGIN);
    batch->doomed = !pg_run(batch->pg, buffer_text(&sql), NULL, &report->error);
    if (batch->doomed)
        return false;
    if (report->hunt.within)
        resume_hunt(&split, &report->hunt);
    bool clear = write_windows(&split);
    report->hunt = continue_hunt(&split, &report->hunt);
    report->stride = (int64_t)split.stride;
    if (!clear)
        report->error = split.failure.error;
    sql.size = 0; /* the books wait for their locks in full */
    buffer_printf(&sql, "set local lock_timeout = %" PRId64, settings->lock_timeout / MILLISECOND);
    /* What stands before an obstacle is kept, unless the transaction has to give way to another. */
    batch->doomed =
        (!clear && (split.failure.fault == FAULT_CONNECTION || fault_asks_for_rollback(report->error.sqlstate))) ||
        (!split.closed && !pg_run(batch->pg, SQL_CLOSE, NULL, &report->error)) ||
        (split.hurried && !pg_run(batch->pg, buffer_text(&sql), NULL, &report->error));
    batch->reached = split.at < batch->candidates.count ? batch->candidate_items.items[split.at] : batch->items.count;
    return clear;
}
