/*
 * Finds a row that takes its whole transaction with it, so that no savepoint can isolate it: one that ends the
 * connection, or one that is refused only at COMMIT, as by a deferred constraint behind a foreign table.
 *
 * Each try costs a batch. After such a failure the next batch takes half of the rows, until one unit fails alone.
 */
#include "writer.h"

#include <stdio.h>

/* The first unit of the batch is at fault. */
static Narrowing proven(const Batch *batch, const char *sqlstate, const char *message)
{
    const BatchJob *job = batch_job_of(batch, 0);
    Narrowing narrowing = {1, true, job->rest.id,
                           job->rest.first_row + batch->candidate_rows.items[0] - job->first_index};
    snprintf(narrowing.sqlstate, sizeof narrowing.sqlstate, "%s", sqlstate);
    snprintf(narrowing.message, sizeof narrowing.message, "%s", message);
    return narrowing;
}

static bool is_about_first_unit(const Writer *writer, const Narrowing *narrowing)
{
    Narrowing first = proven(writer->batch, "", "");
    return *narrowing->sqlstate && memcmp(&narrowing->job, &first.job, sizeof(JobId)) == 0 &&
           narrowing->row == first.row;
}

void narrowing_resume(Writer *writer, const Narrowing *narrowing)
{
    if (!narrowing->within)
        return;
    if (is_about_first_unit(writer, narrowing)) {
        Fault fault = fault_of(narrowing->sqlstate, NULL, false);
        Failure failure = {fault == FAULT_CONNECTION ? FAULT_ROW_PERMANENT : fault, .suspect = SIZE_MAX};
        error_invalid(&failure.error, narrowing->sqlstate, "%s", narrowing->message);
        writer_reject(writer, 0, unit_end(writer, 1), &failure);
        writer->at = writer->end = unit_end(writer, 1); /* another such row would take this outcome with it */
        return;
    }
    if (narrowing->was_alone)
        writer_probe_other_rows(writer, unit_end(writer, 1));
    writer->end = window_end(writer, narrowing->within / 2);
}

/* A lost connection proves little, so the unit must lose it twice alone, the second time just after another passed. */
Narrowing narrowing_continue(const Writer *writer, const Narrowing *narrowing, size_t lost_before)
{
    if (!lost_before)
        return (Narrowing){narrowing->within - MIN(narrowing->within, writer->at)};
    if (!narrowing->within && !writer->batch->assignment.failures) /* one loss is no sign */
        return *narrowing;
    bool was_alone = lost_before == unit_end(writer, 1);
    if (was_alone && narrowing->was_alone && writer->other_row_passed)
        return proven(
            writer->batch, "08006",
            "PostgreSQL lost the connection each time that this row was tried, while other rows went through");
    return (Narrowing){lost_before, was_alone};
}

bool batch_narrow_after_commit(const Batch *batch, Report *report)
{
    size_t count = batch->written_candidates;
    if (!count || !fault_is_rows(pg_fault(batch->pg, false)))
        return false;
    const BatchJob *first = batch_job_of(batch, 0);
    bool was_alone = count == 1 || (first->options->atomic && batch_job_of(batch, count - 1) == first);
    report->narrowing = was_alone ? proven(batch, report->error.sqlstate, report->error.message) : (Narrowing){count};
    return true;
}
