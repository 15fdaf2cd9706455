/*
 * Finds where a waiting job's body can be cut, so that later batches fetch only the part that they need. The first
 * offset is the end of the first row: with that much in front, the decoder knows the header or the opening bracket, and
 * can go on from the end of any other row.
 */
#include "recorder.h"

enum { PART_BYTES = 32 * 1024 };

const char *index_body(const BatchContext *batch, const TargetJob *job)
{
    Span body = job->rest.body.data;
    if (job->rest.is_indexed || body.size < 2 * PART_BYTES)
        return NULL;
    SCOPED(Arena) arena = {0};
    SCOPED(Buffer) ends = {0};
    Row row;
    Error ignored;
    decoder_start(batch->decoder, body, job->options, 0);
    decoder_omit_reasons(batch->decoder);
    for (uint32_t next = 0; decoder_next(batch->decoder, &arena, &row, &ignored) == DECODED_ROW; arena_reset(&arena))
        if (row.end >= next) {
            buffer_printf(&ends, "%s%u", ends.size ? "," : "", row.end);
            next = row.end + PART_BYTES;
        }
    return ends.size ? arena_printf(batch->arena, "{%s}", buffer_text(&ends)) : NULL;
}
