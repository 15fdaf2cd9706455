/*
 * Lends connections to the threads that have none of their own, a step at a time. Any thread.
 *
 * A short step gets the shared connection, where no statement runs for over four seconds. Only one borrower at a time
 * lines up for it, so maintenance waits for one step at most, however many requests there are.
 *
 * A long step gets a worker's connection between two batches, and only one runs at a time. While every worker is stuck,
 * it is tried as a short one. So batches cannot starve it, and it cannot make the process miss a heartbeat.
 */
#pragma once

#include "db/shared_pg.h"
#include "worker/pool.h"

typedef struct Lender Lender;

/* In a process without workers `pool` is NULL, and long steps get a connection of their own. */
Lender *lender_new(Process *process, Pool *pool, SharedPg *shared);
/* Once the process refuses posts: closes that connection, so that a hand-over may open one. */
void lender_halt(Lender *lender);
void lender_free(Lender *lender);

typedef enum {
    LOAN_SHORT,
    LOAN_LONG,
    LOAN_URGENT, /* short, and ahead of the line: for the few threads that serve everyone */
} LoanKind;

/* One thread's use of the lender. It sets the first two members. */
typedef struct {
    Lender *lender;
    LoanKind kind; /* may be changed between steps */

    bool has_shared, has_long_lock;
    bool found_no_worker; /* at its last long step */
    Pg *lent;
} Loan;

/* The step's connection, as shared_pg_use gives it. The first call of a step waits for its turn. */
Pg *loan_pg(Loan *loan, TransactionKind kind, Error *err);
/* Locks the shared connection, even if that is down. The same lock guards maintenance's state. */
void loan_take_shared(Loan *loan);
/* Ends the step, if one has begun. */
void loan_end(Loan *loan);
DEFINE_SCOPED(Loan, loan_end)
