/* Three fair locks, taken in this order: for long steps, for the line of borrowers, and for the shared connection. */
#include "maintenance/lender.h"

#include "metrics/metrics.h"
#include "util/fair_lock.h"

/* How long a step waits for a worker: a little longer than a batch usually takes, unless the last step got none. */
#define WORKER_WAIT (1500 * MILLISECOND)
#define SHORT_WORKER_WAIT (20 * MILLISECOND)
#define PING_TIMEOUT SECOND

struct Lender {
    Process *process;
    Pool *pool;
    SharedPg *shared;
    FairLock long_lock, line, shared_lock;
    Pg *own; /* under long_lock. Only without a pool */
};

Lender *lender_new(Process *process, Pool *pool, SharedPg *shared)
{
    Lender *lender = NEW(Lender);
    *lender = (Lender){process, pool, shared, FAIR_LOCK_INITIALIZER, FAIR_LOCK_INITIALIZER, FAIR_LOCK_INITIALIZER};
    return lender;
}

static void close_own(Lender *lender)
{
    metrics_add(METRIC_DB_CONNECTIONS, lender->own ? -1 : 0);
    pg_close(TAKE(lender->own));
}

void lender_halt(Lender *lender)
{
    if (lender->pool)
        return;
    fair_lock_take(&lender->long_lock);
    close_own(lender);
    fair_lock_release(&lender->long_lock);
}

void lender_free(Lender *lender)
{
    close_own(lender);
    free(lender);
}

static Pg *use_own(Lender *lender)
{
    if (lender->own && pg_answers(lender->own, PING_TIMEOUT))
        return lender->own;
    close_own(lender);
    if (lender->process->refuses_posts)
        return NULL;
    Error ignored;
    lender->own = pg_address_connect(lender->process->database, &lender->process->refuses_posts, &ignored);
    metrics_add(METRIC_DB_CONNECTIONS, lender->own ? 1 : 0);
    return lender->own;
}

static void begin_long_step(Loan *loan)
{
    Lender *lender = loan->lender;
    fair_lock_take(&lender->long_lock);
    loan->has_long_lock = true;
    if (!shared_pg_is_up(lender->shared))
        return;
    Micros deadline = clock_monotonic() + (loan->found_no_worker ? SHORT_WORKER_WAIT : WORKER_WAIT);
    loan->lent = lender->pool ? pool_borrow(lender->pool, deadline) : use_own(lender);
    loan->found_no_worker = !loan->lent;
}

void loan_take_shared(Loan *loan)
{
    if (loan->has_shared)
        return;
    if (loan->kind != LOAN_URGENT)
        fair_lock_take(&loan->lender->line);
    fair_lock_take(&loan->lender->shared_lock);
    loan->has_shared = true;
}

Pg *loan_pg(Loan *loan, TransactionKind kind, Error *err)
{
    if (loan->kind == LOAN_LONG && !loan->has_long_lock && !loan->has_shared)
        begin_long_step(loan);
    if (loan->lent) {
        db_use_for_long_steps(loan->lent, kind);
        return loan->lent;
    }
    loan_take_shared(loan);
    return shared_pg_use(loan->lender->shared, kind, err);
}

void loan_end(Loan *loan)
{
    Lender *lender = loan->lender;
    if (loan->has_shared) {
        shared_pg_check(lender->shared);
        fair_lock_release(&lender->shared_lock);
        if (loan->kind != LOAN_URGENT)
            fair_lock_release(&lender->line);
    }
    if (loan->lent) {
        pg_set_auto_transaction(TAKE(loan->lent), NULL);
        if (lender->pool)
            pool_give_back(lender->pool);
    }
    if (loan->has_long_lock)
        fair_lock_release(&lender->long_lock);
    loan->has_shared = loan->has_long_lock = false;
}
