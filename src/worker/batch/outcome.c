/* Decides what becomes of a row that is not written. */
#include "outcome.h"

#include "util/text.h"

#define LOCK_RETRY_DELAY SECOND
#define MAX_RELEASE_DELAY (36500 * DAY)
/* A new partition of a queue's table wakes its rows at once. These bound the tries that happen regardless. */
#define MIN_PARTITION_DELAY (5 * SECOND)
#define MAX_PARTITION_DELAY (5 * MINUTE)
/* Likewise, a held row is woken when its turn has come. */
#define HELD_DELAY HOUR

RowOutcome *outcome_failed(const char *sqlstate, const char *detail, int64_t attempts_before, Arena *arena)
{
    RowOutcome *outcome = arena_alloc(arena, sizeof *outcome);
    *outcome = (RowOutcome){ROW_FAILS, arena_strdup(arena, sqlstate), arena_strdup(arena, detail),
                            .attempts = attempts_before + 1};
    return outcome;
}

ErrorFields error_fields_new(const char *constraint, const char *detail, Arena *arena)
{
    enum { MAX_DETAIL_BYTES = 2000 };
    Span kept = {detail, detail ? strnlen(detail, MAX_DETAIL_BYTES) : 0};
    kept.size = text_valid_prefix(kept);
    return (ErrorFields){span_of(constraint).size ? arena_strdup(arena, constraint) : NULL,
                         kept.size ? arena_copy(arena, kept).data : NULL};
}

RowOutcome *outcome_for_others(const RowOutcome *cause, uint32_t row_number, Arena *arena)
{
    RowOutcome *others = arena_alloc(arena, sizeof *others);
    *others = *cause;
    others->failed_with = FAILED_WITH_JOB;
    others->fields.detail = NULL; /* it quotes the row at fault */
    if (row_number) {
        others->column = NULL;
        others->detail = arena_printf(arena, "the job is atomic, and its row %u failed: %s", row_number, cause->detail);
    } else {
        others->detail = arena_printf(arena, "the job is atomic, and one of its rows failed: %s", cause->detail);
    }
    return others;
}

static void wait_for(RowOutcome *outcome, const Try *try, Micros delay)
{
    outcome->kind = ROW_WAITS;
    outcome->run_at = try->now + delay;
    outcome->keeps_place = try->queue->ordered;
}

static void wait_without_attempt(RowOutcome *outcome, const Try *try, Micros delay)
{
    wait_for(outcome, try, delay);
    outcome->attempts--;
}

RowOutcome *outcome_held(const Try *try, Arena *arena)
{
    RowOutcome *outcome =
        outcome_failed(SQLSTATE_HELD, "the queue is ordered, and an earlier row that must come first is waiting",
                       try->attempts, arena);
    wait_without_attempt(outcome, try, HELD_DELAY);
    outcome->is_held = true;
    return outcome;
}

static void wait_for_partition(RowOutcome *outcome, const Try *try)
{
    Micros age = try->now - try->accepted_at, left = try->queue->partition_wait - age;
    if (left <= 0)
        return;
    wait_without_attempt(outcome, try, MIN(MIN(MAX(age, MIN_PARTITION_DELAY), MAX_PARTITION_DELAY), left));
    outcome->needs_partition = true;
}

static void retry_if_allowed(RowOutcome *outcome, const Try *try, const Failure *failure)
{
    JobOptions queue = try->queue->job;
    if (try->queue->ordered && !try->has_key && !try->queue->has_own_attempts)
        queue.max_attempts = 1; /* a row that waits would hold back all the others */
    Micros delay = retry_delay(try->options, &queue, outcome->attempts);
    bool was_released = strcmp(outcome->sqlstate, SQLSTATE_RELEASED) == 0;
    if (delay == NEVER) {
        outcome->detail = was_released ? "released by its function, but max_attempts allows no more" : outcome->detail;
        return;
    }
    wait_for(outcome, try, was_released ? MAX(0, MIN(failure->release_delay, MAX_RELEASE_DELAY)) : delay);
    outcome->keeps_place = outcome->keeps_place && !was_released;
}

/* A foreign table passes on its server's message, but not the field with the constraint's name. */
static const char *constraint_in_message(const Error *error, Arena *arena)
{
    const char *rest = strncmp(error->sqlstate, "23", 2) == 0 ? strstr(error->message, "violates ") : NULL;
    const char *before = rest ? strstr(rest, " constraint \"") : NULL;
    if (!before)
        return NULL;
    const char *name = strchr(before, '"') + 1;
    return arena_copy(arena, (Span){name, strcspn(name, "\"")}).data;
}

RowOutcome *outcome_of_failure(const Failure *failure, const Try *try, Arena *arena)
{
    Span sqlstate = span_of(failure->error.sqlstate);
    RowOutcome *outcome =
        outcome_failed(fault_shown_sqlstate(sqlstate.data), failure->error.message, try->attempts, arena);
    outcome->column = *failure->column ? arena_strdup(arena, failure->column) : NULL;
    outcome->fields = failure->fields;
    if (!outcome->fields.constraint)
        outcome->fields.constraint = constraint_in_message(&failure->error, arena);
    if (span_is(sqlstate, SQLSTATE_DISCARDED))
        outcome->kind = ROW_CANCELLED;
    else if (failure->fault == FAULT_LOCK)
        wait_without_attempt(outcome, try, LOCK_RETRY_DELAY);
    else if (failure->fault == FAULT_NO_PARTITION)
        wait_for_partition(outcome, try);
    else if (failure->fault != FAULT_ROW_PERMANENT && !span_is(sqlstate, SQLSTATE_FAILED))
        retry_if_allowed(outcome, try, failure);
    return outcome;
}
