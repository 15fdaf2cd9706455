/* What becomes of a row that is not written: it fails, waits for another try, or is cancelled. All of it is pure. */
#pragma once

#include "config/config.h"
#include "db/batch_result.h"
#include "pg/fault.h"

#define SQLSTATE_KEY_REUSED "WR001"
#define SQLSTATE_BAD_GROUP "WR002"
#define SQLSTATE_HELD "WR004"
#define SQLSTATE_RELEASED "WR010"
#define SQLSTATE_FAILED "WR011"
#define SQLSTATE_DISCARDED "WR012"
/* A receiver that does answer gives WR and its status, as in WR422. */
#define SQLSTATE_NO_ANSWER "WR040"

typedef enum { ROW_FAILS, ROW_WAITS, ROW_CANCELLED, ROW_EXPIRED } OutcomeKind;

typedef struct {
    OutcomeKind kind;
    const char *sqlstate, *detail, *column;
    int64_t attempts; /* used, this one included */
    ErrorFields fields;
    FailedWith failed_with;
    /* For ROW_WAITS: */
    Micros run_at;
    bool needs_partition;
    bool is_held;     /* it waits only for earlier rows of its key */
    bool keeps_place; /* in an ordered queue: later rows of its key wait for it */
} RowOutcome;

/* Why a write failed. */
typedef struct {
    Fault fault;
    Error error;
    bool was_raised; /* by a trigger or a function, which may give any code */
    bool by_deferred_constraint;
    Micros release_delay; /* from weir.release */
    char column[128];     /* empty unless known */
    ErrorFields fields;
} Failure;

/* A job's try at its rows. */
typedef struct {
    const QueueConfig *queue;
    bool has_key; /* the queue's rows */
    const JobOptions *options;
    int64_t attempts; /* used before this one */
    Micros accepted_at, now;
} Try;

/* These live in the arena, and copy the texts. */
RowOutcome *outcome_failed(const char *sqlstate, const char *detail, int64_t attempts_before, Arena *arena);
RowOutcome *outcome_of_failure(const Failure *failure, const Try *try, Arena *arena);
RowOutcome *outcome_held(const Try *try, Arena *arena);
/* For the other rows of an atomic job. `row_number` is that of the row at fault, from 1, or 0 if it is not known. */
RowOutcome *outcome_for_others(const RowOutcome *cause, uint32_t row_number, Arena *arena);
/* NULL and empty texts are left out. */
ErrorFields error_fields_new(const char *constraint, const char *detail, Arena *arena);
