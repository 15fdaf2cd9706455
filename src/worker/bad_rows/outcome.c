/* Decides what becomes of a unit that PostgreSQL has refused: it fails, waits for another try, or is cancelled. */
#include "writer.h"

#include "util/text.h"

#define LOCK_RETRY_DELAY SECOND
#define MAX_RELEASE_DELAY (36500 * DAY)
/* A new partition of a queue's table wakes its rows at once. These bound the tries that happen regardless. */
#define MIN_PARTITION_DELAY (5 * SECOND)
#define MAX_PARTITION_DELAY (5 * MINUTE)

RowOutcome *row_outcome_new(Batch *batch, const BatchJob *job, const char *sqlstate, const char *detail)
{
    RowOutcome *outcome = arena_alloc(&batch->arena, sizeof *outcome);
    *outcome = (RowOutcome){ROW_FAILS, arena_strdup(&batch->arena, sqlstate), arena_strdup(&batch->arena, detail),
                            .attempts = job->rest.attempts + 1};
    return outcome;
}

const RowOutcome *row_outcome_of_problem(Batch *batch, const BatchJob *job, const RowError *problem)
{
    RowOutcome *outcome = row_outcome_new(batch, job, problem->error.sqlstate, problem->error.message);
    outcome->column = *problem->column ? arena_strdup(&batch->arena, problem->column) : NULL;
    return outcome;
}

ErrorFields error_fields_new(Batch *batch, const char *constraint, const char *detail)
{
    enum { MAX_DETAIL_BYTES = 2000 };
    Span kept = {detail, detail ? strnlen(detail, MAX_DETAIL_BYTES) : 0};
    kept.size = text_valid_prefix(kept);
    return (ErrorFields){span_of(constraint).size ? arena_strdup(&batch->arena, constraint) : NULL,
                         kept.size ? arena_copy(&batch->arena, kept).data : NULL};
}

RowOutcome *row_outcome_for_others(Batch *batch, const RowOutcome *cause, size_t row_number)
{
    RowOutcome *others = arena_alloc(&batch->arena, sizeof *others);
    *others = *cause;
    others->fields.detail = NULL; /* it quotes the row at fault */
    if (row_number) {
        others->column = NULL;
        others->detail =
            arena_printf(&batch->arena, "the job is atomic, and its row %zu failed: %s", row_number, cause->detail);
    } else {
        others->detail =
            arena_printf(&batch->arena, "the job is atomic, and one of its rows failed: %s", cause->detail);
    }
    return others;
}

static void wait_without_attempt(RowOutcome *outcome, Micros delay)
{
    outcome->kind = ROW_WAITS;
    outcome->attempts--;
    outcome->run_at = clock_wall() + delay;
}

static void wait_for_partition(RowOutcome *outcome, Micros age, Micros max_age)
{
    if (age >= max_age)
        return;
    wait_without_attempt(outcome, MIN(MIN(MAX(age, MIN_PARTITION_DELAY), MAX_PARTITION_DELAY), max_age - age));
    outcome->needs_partition = true;
}

static void retry_if_allowed(RowOutcome *outcome, const JobOptions *own, const JobOptions *queue,
                             const Failure *failure)
{
    bool was_released = strcmp(outcome->sqlstate, SQLSTATE_RELEASED) == 0;
    Micros delay = retry_delay(own, queue, outcome->attempts);
    if (delay == NEVER) {
        outcome->detail = was_released ? "released by its function, but max_attempts allows no more" : outcome->detail;
        return;
    }
    outcome->kind = ROW_WAITS;
    outcome->run_at = clock_wall() + (was_released ? MAX(0, MIN(failure->release_delay, MAX_RELEASE_DELAY)) : delay);
}

static RowOutcome *choose_outcome(Batch *batch, const BatchJob *job, const Failure *failure)
{
    Span sqlstate = span_of(failure->error.sqlstate);
    RowOutcome *outcome = row_outcome_new(batch, job, failure->error.sqlstate, failure->error.message);
    outcome->column = *failure->column ? arena_strdup(&batch->arena, failure->column) : NULL;
    outcome->fields = failure->fields;
    if (span_is(sqlstate, SQLSTATE_OTHER_OWNER))
        outcome->sqlstate = "42501";
    if (span_is(sqlstate, SQLSTATE_DISCARDED))
        outcome->kind = ROW_CANCELLED;
    else if (failure->fault == FAULT_LOCK)
        wait_without_attempt(outcome, LOCK_RETRY_DELAY);
    else if (failure->fault == FAULT_NO_PARTITION)
        wait_for_partition(outcome, clock_wall() - job->rest.accepted_at, batch->settings->partition_wait);
    else if (failure->fault != FAULT_ROW_PERMANENT && !span_is(sqlstate, SQLSTATE_FAILED))
        retry_if_allowed(outcome, job->options, &batch->settings->job, failure);
    return outcome;
}

void writer_reject(Writer *writer, size_t from, size_t end, const Failure *failure)
{
    Batch *batch = writer->batch;
    const RowOutcome *outcome = choose_outcome(batch, batch_job_of(batch, from), failure);
    const RowOutcome *others = end - from > 1 ? row_outcome_for_others(batch, outcome, 0) : outcome;
    for (size_t at = from; at < end; at++)
        batch->rows.items[batch->candidate_rows.items[at]].outcome = at == failure->suspect ? outcome : others;
}
