/*
 * Uses the row loop inside the server (sink/row_loop.h), where bad rows are too many to be found one by one from here.
 *
 * PL/pgSQL cannot tell which routine of the server gave an error, so for some it cannot be said whose fault they are.
 * The loop's work counts only up to the first of those. From there on the batch goes by windows again.
 */
#include "../batch/large_job.h"
#include "writer.h"

#include <stdio.h>

/* Fewer rows than this go faster in windows. */
enum { MIN_LOOP_ROWS = 16 };

static bool run_loop(Writer *writer, size_t end, RowLoop *loop)
{
    Batch *batch = writer->batch;
    FunctionCall *calls = arena_zeroed(loop->arena, end - writer->at, sizeof *calls);
    for (size_t at = writer->at; batch->settings->function && at < end; at++) {
        const BatchJob *job = batch_job_of(batch, at);
        FunctionCall *call = &calls[at - writer->at];
        call->row = batch->candidates.items[at];
        call->context = at > writer->at && job == batch_job_of(batch, at - 1)
                            ? call[-1].context
                            : batch_job_context(batch, job, loop->arena);
    }
    Error ignored; /* the windows that follow meet it again */
    if (batch->settings->function)
        return function_call_each(batch->view->table, batch->pg, calls, end - writer->at, loop, &ignored);
    return sink_write_each(batch->sink, batch->pg, batch->candidates.items + writer->at, end - writer->at, loop,
                           &ignored);
}

/* FAULT_SERVER where it cannot be told. `example` is an error of a row that a window has met. */
static Fault fault_in_loop(const LoopFailure *failure, const Failure *example)
{
    if (strcmp(failure->sqlstate, example->error.sqlstate) == 0 &&
        strcmp(failure->message, example->error.message) == 0 && fault_is_rows(example->fault))
        return example->fault;
    if (failure->is_bad_value && fault_may_be_bad_value(failure->sqlstate))
        return FAULT_ROW_PERMANENT;
    return fault_without_routine(failure->sqlstate, failure->was_raised, *failure->constraint);
}

static Failure failure_of(const Writer *writer, const LoopFailure *found, Fault fault)
{
    Failure failure = {fault, .suspect = writer->at + found->index, .was_raised = found->was_raised,
                       .release_delay = strtoll(found->hint, NULL, 10),
                       .fields = error_fields_new(writer->batch, found->constraint, found->detail)};
    error_invalid(&failure.error, found->sqlstate, "%s", found->message);
    snprintf(failure.column, sizeof failure.column, "%s", found->column);
    return failure;
}

/* The loop neither keeps an atomic job together, nor tells whose output a notice is. */
static size_t loop_end(const Writer *writer)
{
    size_t end = writer->at;
    for (const BatchJob *job; end < writer->end; end++) {
        job = batch_job_of(writer->batch, end);
        if (job->keeps_output || (job->options->atomic && job->rest.rows > 1))
            break;
    }
    return end;
}

/* The index of the first row whose error cannot be judged, or else `reached`. */
static size_t first_unclear(const RowLoop *loop, const Failure *example)
{
    for (size_t i = 0; i < loop->failure_count; i++)
        if (!fault_is_rows(fault_in_loop(&loop->failures[i], example)))
            return loop->failures[i].index;
    return loop->reached;
}

static void apply_loop(Writer *writer, const RowLoop *loop)
{
    for (const LoopFailure *found = loop->failures; found < loop->failures + loop->failure_count; found++) {
        Failure failure = failure_of(writer, found, fault_in_loop(found, &writer->failure));
        writer_reject(writer, failure.suspect, failure.suspect + 1, &failure);
    }
    writer->batch->written += (int64_t)loop->written;
    writer->batch->skipped += (int64_t)(loop->reached - loop->written - loop->failure_count);
    writer->other_row_passed = writer->other_row_passed || loop->reached > loop->failure_count;
    writer->at = writer->good_from = writer->at + loop->reached;
}

/* A deferred constraint shows only when it is checked. That can be for each row if no code of the user's would notice.
 */
static bool prepare_constraints(Writer *writer)
{
    Error ignored;
    return !writer->failure.by_deferred_constraint ||
           (!batch_runs_user_code(writer->batch) &&
            pg_run(writer->batch->pg, "set constraints all immediate", NULL, &ignored));
}

bool writer_loop(Writer *writer)
{
    SCOPED(Arena) arena = {0};
    Error ignored;
    for (size_t end = loop_end(writer); end - writer->at >= MIN_LOOP_ROWS;) {
        RowLoop loop = {BATCH_TIME_BUDGET / 2, .arena = &arena, .returned = &writer->batch->arena};
        bool ran = prepare_constraints(writer) && run_loop(writer, end, &loop);
        size_t clear = ran ? first_unclear(&loop, &writer->failure) : 0;
        if (ran && clear == loop.reached && writer_keep(writer, &ignored)) {
            apply_loop(writer, &loop);
            return true;
        }
        writer->cannot_loop = true;
        end = writer_undo(writer, &ignored) && clear < loop.reached ? writer->at + clear : writer->at;
    }
    return false;
}

static bool has_unchecked_value(const Writer *writer, size_t end)
{
    const Column *columns = table_columns(writer->batch->view->table);
    for (const BoundRow *row = writer->batch->candidates.items + writer->at;
         row < writer->batch->candidates.items + end; row++)
        for (size_t i = 0; i < row->shape->count; i++)
            if (row->cells[i].data && column_is_unchecked(&columns[row->shape->columns[i].index]))
                return true;
    return false;
}

void writer_diagnose(Writer *writer, size_t end)
{
    Batch *batch = writer->batch;
    Failure *failure = &writer->failure;
    BatchJob *job = batch_job_of(batch, writer->at);
    if ((batch->settings->function && job->is_large) || *failure->column || failure->was_raised ||
        !(job->is_large || has_unchecked_value(writer, end)))
        return;
    SCOPED(Arena) arena = {0};
    RowLoop loop = {batch->settings->statement_timeout / 2, .stops_at_failure = true, .arena = &arena,
                    .returned = &writer->batch->arena};
    bool ran = job->is_large ? large_job_diagnose(batch, job, &loop) : run_loop(writer, end, &loop);
    Error ignored;
    if (!writer_undo(writer, &ignored) || !ran || !loop.failure_count || !loop.failures->is_bad_value ||
        !fault_may_be_bad_value(loop.failures->sqlstate))
        return;
    *failure = failure_of(writer, loop.failures, FAULT_ROW_PERMANENT);
}
