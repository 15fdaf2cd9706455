/* Turns a batch's report into the limits of the next. */
#include "limits.h"

#include <stdio.h>

#define BUSY_PAUSE (50 * MILLISECOND)
#define FIRST_RETRY (10 * MILLISECOND)
#define MAX_RETRY SECOND
/* Only to see whether a lock that was met is still there. */
#define PROBING_LOCK_WAIT (10 * MILLISECOND)

/* Of two batches that ran side by side, the one that found the lower limit is right. */
static int64_t merge_limit(int64_t current, int64_t given, int64_t found)
{
    return current == given || !current ? found : MIN(current, found);
}

/* A batch that ran out of locks is followed by much smaller ones, which grow slowly, since others need locks too. */
static QueueLimits queue_limits_after(QueueLimits limits, QueueLimits given, const Report *report)
{
    const WriteFacts *write = &report->write;
    if (write->statement_rows && write->statement_rows != given.statement_rows)
        limits.statement_rows = merge_limit(limits.statement_rows, given.statement_rows, write->statement_rows);
    if (write->fault == FAULT_TOO_MANY_LOCKS)
        limits.batch_rows = merge_limit(limits.batch_rows, given.batch_rows, MAX(1, (int64_t)write->offered / 4));
    else if (limits.batch_rows && limits.batch_rows == given.batch_rows && (int64_t)write->offered >= limits.batch_rows)
        limits.batch_rows += 1 + limits.batch_rows / 32;
    if (report->jobs)
        limits.last_jobs = report->jobs;
    if (report->is_of_lane)
        limits.may_assume = report->was_usual;
    if (report->has_started) {
        limits.is_serial = report->is_serial;
        limits.had_conflicts = report->had_conflicts;
    }
    return limits;
}

static Narrowing proven(RowId culprit, const char *sqlstate, const char *message)
{
    Narrowing narrowing = {1, true, culprit};
    snprintf(narrowing.sqlstate, sizeof narrowing.sqlstate, "%s", sqlstate);
    snprintf(narrowing.message, sizeof narrowing.message, "%.255s", message);
    return narrowing;
}

/* A row is blamed for a lost connection only if that happens twice with it alone, while another row goes through. */
static Narrowing narrowing_after(const WorkLimits *limits, const Report *report)
{
    const Narrowing *before = &limits->narrowing;
    const WriteFacts *write = &report->write;
    if (!write->offered)
        return *before;
    if (!write->lost_within)
        return (Narrowing){before->within - MIN(before->within, write->passed)};
    if (write->failed_at_commit)
        return write->was_alone ? proven(write->first, report->error.sqlstate, report->error.message)
                                : (Narrowing){write->lost_within};
    if (!before->within && !limits->failures)
        return *before;
    if (write->was_alone && before->was_alone && write->other_row_passed)
        return proven(
            write->first, "08006",
            "PostgreSQL lost the connection each time that this row was tried, while other rows went through");
    return (Narrowing){write->lost_within, write->was_alone};
}

static WorkLimits work_limits_after(WorkLimits limits, const Report *report)
{
    bool failed = report->status == BATCH_RETRY || report->status == BATCH_BLOCKED;
    limits.narrowing = narrowing_after(&limits, report);
    if (report->status != BATCH_BUSY)
        limits.met_lock = failed && fault_of(report->error.sqlstate, NULL, false) == FAULT_LOCK;
    limits.failures = failed ? MIN(limits.failures + 1, 16) : 0;
    limits.pause = failed                          ? MIN(FIRST_RETRY << (limits.failures - 1), MAX_RETRY)
                   : report->status == BATCH_BUSY  ? BUSY_PAUSE
                   : report->status == BATCH_EMPTY ? MILLISECOND
                                                   : 0;
    return limits;
}

Limits limits_after(Limits current, QueueLimits given, const Report *report)
{
    return (Limits){queue_limits_after(current.queue, given, report), work_limits_after(current.work, report)};
}

bool limits_allow_assuming(const Limits *limits)
{
    return limits->queue.may_assume && !limits->work.failures && !limits->work.narrowing.within;
}

int64_t statement_rows_after(int64_t limit, int64_t rows, Micros took, Micros aim)
{
    enum { GROWTH = 8 };
    int64_t fits = MAX(1, rows * aim / MAX(took, 1));
    return took > aim ? fits : MAX(limit, MIN(fits, rows * GROWTH));
}

/*
 * Clients that are answered together send their next posts together. If one batch takes them all, writing and answering
 * never overlap. So a burst is halved: one half is written while the other is answered.
 */
size_t jobs_for_waiters(const QueueLimits *limits, size_t jobs)
{
    enum { MIN_BURST = 64 };
    return jobs >= MIN_BURST && (int64_t)jobs > 2 * limits->last_jobs ? jobs / 2 : jobs;
}

/*
 * A batch that waits for a lock holds a worker, and a few locked tables could so hold them all. So only two batches at
 * a time may wait for all of lock_timeout: one that has met no lock yet, and one that has. The others give up early,
 * and are tried again after a pause. So do batches that test whether their conflicts are over: a deadlock costs a
 * second.
 */
Micros lock_wait_for(const Limits *limits, LockWaiters others)
{
    if (limits->work.met_lock)
        return others.of[true] ? PROBING_LOCK_WAIT : NEVER;
    return others.of[true] || others.of[false] || limits->queue.had_conflicts ? SHORT_LOCK_WAIT : NEVER;
}
