/* Sums up a job's decisions, and judges the job. */
#include "verdict.h"

static int compare_intervals(const void *left, const void *right)
{
    const RowInterval *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

/* Returns how many are left. */
static size_t join_intervals(RowInterval *intervals, size_t count)
{
    qsort(intervals, count, sizeof *intervals, compare_intervals);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept && intervals[i].first <= intervals[kept - 1].end)
            intervals[kept - 1].end = MAX(intervals[kept - 1].end, intervals[i].end);
        else
            intervals[kept++] = intervals[i];
    return kept;
}

EarlierRun earlier_run_of(const Decision *decisions, size_t count, Arena *arena)
{
    if (!count)
        return (EarlierRun){0};
    RowInterval *settled = arena_zeroed(arena, count, sizeof *settled);
    EarlierRun run = {decisions[count - 1].kind, decisions[count - 1].original, settled};
    for (const Decision *each = decisions; each < decisions + count; each++)
        if (each->rows) {
            settled[run.settled_count++] = (RowInterval){each->first_row, (uint64_t)each->first_row + each->rows};
            run.settled_at = MAX(run.settled_at, each->at);
        }
    run.settled_count = join_intervals(settled, run.settled_count);
    return run;
}

/* The first interval that ends after the row, or NULL. */
static const RowInterval *settled_from(const EarlierRun *run, uint64_t row)
{
    size_t low = 0;
    for (size_t high = run->settled_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (run->settled[middle].end <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low < run->settled_count ? &run->settled[low] : NULL;
}

bool earlier_run_settled_any(const EarlierRun *run, RowInterval rows)
{
    const RowInterval *next = settled_from(run, rows.first);
    return next && next->first < rows.end;
}

static bool settled_all(const EarlierRun *run, RowInterval rows)
{
    const RowInterval *next = settled_from(run, rows.first);
    return next && next->first <= rows.first && next->end >= rows.end;
}

Verdict verdict_for(JobTerms job, const EarlierRun *run, Micros now)
{
    Verdict verdict = {ACTION_WRITE, false, MIN(job.expires_at, settled_all(run, job.rows) ? run->settled_at : NEVER)};
    if (job.is_new && (run->kind == DECISION_REPEATED || run->kind == DECISION_DUPLICATE))
        verdict.action = ACTION_REPEAT;
    else if (job.rows.first == job.rows.end)
        verdict.action = ACTION_WRITE;
    else if (job.expires_at > now)
        verdict.action = job.run_at > now ? ACTION_WAIT : ACTION_WRITE;
    else if (earlier_run_settled_any(run, job.rows))
        verdict.is_late = true;
    else
        verdict.action = ACTION_EXPIRE;
    return verdict;
}
