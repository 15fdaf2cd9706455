/* One try at writing a range of a batch's rows, to a table or through a function. */
#include "sink/function.h"
#include "transcript.h"

#include <inttypes.h>

static Span context_of(Batch *batch, const Part *part, Arena *arena, Buffer *scratch)
{
    scratch->size = 0;
    buffer_printf(scratch, "%s,%" PRId64 ",%s,%s", job_id_format(part->piece.job).text, part->piece.attempts + 1,
                  part->options->group ? part->options->group : "", batch->scope.category);
    return arena_copy(arena, buffer_span(scratch));
}

static bool call_function(Batch *batch, size_t from, size_t count, Error *err)
{
    SCOPED(Arena) arena = {0};
    SCOPED(Buffer) scratch = {0};
    FunctionCall *calls = arena_zeroed(&arena, count + 1, sizeof *calls);
    bool announce = false;
    for (size_t i = 0; i < count; i++) {
        const Part *part = batch_part_of(batch, from + i);
        calls[i].row = batch->candidates.items[from + i].cells[0];
        if (i == 0 || part != batch_part_of(batch, from + i - 1) || part->keeps_output)
            calls[i].context = context_of(batch, part, &arena, &scratch);
        announce = announce || part->keeps_output;
    }
    transcript_start(batch->transcript, batch, from, count);
    bool called = function_call(batch->view->table, batch->pg, calls, count, announce, err);
    transcript_stop(batch->transcript);
    return called;
}

bool batch_attempt(Batch *batch, size_t from, size_t count, SinkOutcome *outcome, Error *err)
{
    *outcome = (SinkOutcome){count, SIZE_MAX};
    if (batch->settings->function)
        return call_function(batch, from, count, err);
    return sink_write(batch->sink, batch->pg, batch->candidates.items + from, count, outcome, err);
}
