/* Hands a range of a batch's candidates to the queue's table or function. */
#include "large_job.h"

#include <inttypes.h>

bool batch_runs_user_code(const Batch *batch)
{
    const TableTraits *traits = table_traits(batch->view->table);
    return traits->kind != TABLE_ORDINARY || traits->triggers || traits->rules;
}

Span batch_job_context(const Batch *batch, const BatchJob *job, Arena *arena)
{
    return span_of(arena_printf(arena, "%s,%" PRId64 ",%s,%s", job_id_format(job->rest.id).text, job->rest.attempts + 1,
                                job->options->group ? job->options->group : "", batch->scope.category));
}

static bool call_function(Batch *batch, size_t from, size_t end, Error *err)
{
    SCOPED(Arena) arena = {0};
    FunctionCall *calls = arena_zeroed(&arena, end - from + 1, sizeof *calls);
    bool announce = false;
    for (size_t at = from; at < end; at++) {
        const BatchJob *job = batch_job_of(batch, at);
        calls[at - from].row = batch->candidates.items[at];
        if (at == from || job != batch_job_of(batch, at - 1) || job->keeps_output)
            calls[at - from].context = batch_job_context(batch, job, &arena);
        announce = announce || job->keeps_output;
    }
    return function_call(batch->view->table, batch->pg, calls, end - from, announce, &batch->arena, err);
}

bool batch_write_rows(Batch *batch, const BoundRow *rows, size_t count, bool singly, WriteResult *result, Error *err)
{
    size_t at = 0, step = singly ? 1 : count;
    do {
        SinkOutcome outcome;
        if (!sink_write(batch->sink, batch->pg, rows + at, step, &batch->arena, &outcome, err)) {
            result->suspect = singly ? at : outcome.suspect;
            return false;
        }
        result->skipped += step - outcome.written;
    } while ((at += step) < count);
    return true;
}

bool batch_write_candidates(Batch *batch, size_t from, size_t end, bool singly, WriteResult *result, Error *err)
{
    if (end > from && batch_job_of(batch, from)->is_large)
        return large_job_write(batch, batch_job_of(batch, from), singly, result, err);
    if (batch->settings->function)
        return call_function(batch, from, end, err);
    if (batch_write_rows(batch, batch->candidates.items + from, end - from, singly, result, err))
        return true;
    result->suspect = result->suspect < end - from ? from + result->suspect : SIZE_MAX;
    return false;
}
