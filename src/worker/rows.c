/* Reads the rows of a batch's jobs, against the table as it is now. */
#include "batch.h"

#include "util/text.h"

static void bind_last_item(Batch *batch, Part *part)
{
    Item *item = VECTOR_LAST(&batch->items);
    BoundRow bound;
    RowError problem;
    if (binder_bind(batch->binder, &item->row, part->options, part->piece.accepted_at, &batch->arena, &bound,
                    &problem)) {
        VECTOR_PUSH(&batch->candidates, bound);
        VECTOR_PUSH(&batch->candidate_items, (uint32_t)batch->items.count - 1);
        return;
    }
    Verdict *verdict = verdict_new(batch, part, problem.error.sqlstate, problem.error.message);
    verdict->column = *problem.column ? arena_strdup(&batch->arena, problem.column) : NULL;
    item->verdict = verdict;
}

/* The rows of an atomic job that could be read fail for the first that could not. */
static void fail_together(Batch *batch, const Part *part, size_t first_candidate)
{
    Item *items = batch->items.items + part->first_item;
    size_t bad = 0;
    while (bad < part->item_count && !items[bad].verdict)
        bad++;
    const Verdict *cause = bad < part->item_count ? items[bad].verdict : part->broken;
    if (!cause)
        return;
    Error why;
    error_set(&why, ERROR_INVALID, "the job is atomic, and its row %zu failed: %s", part->piece.first_row + bad + 1,
              cause->detail);
    const Verdict *verdict = verdict_new(batch, part, cause->sqlstate, why.message);
    for (size_t i = 0; i < part->item_count; i++)
        items[i].verdict = items[i].verdict ? items[i].verdict : verdict;
    batch->candidates.count = batch->candidate_items.count = first_candidate;
}

static void read_part(Batch *batch, Part *part, size_t most)
{
    size_t first_candidate = batch->candidates.count;
    decoder_start(batch->decoder, part->piece.body, part->options, part->piece.offset);
    for (; part->item_count < most; part->item_count++) {
        Item item = {.part = (uint32_t)(part - batch->parts.items), .verdict = part->refusal};
        Error err;
        Decoded decoded = decoder_next(batch->decoder, &batch->arena, &item.row, &err);
        if (decoded != DECODED_ROW) {
            part->broken =
                verdict_new(batch, part, "22P02",
                            decoded == DECODED_END ? "the job has fewer rows than were accepted" : err.message);
            break;
        }
        VECTOR_PUSH(&batch->items, item);
        if (!item.verdict)
            bind_last_item(batch, part);
    }
    if (part->options->atomic)
        fail_together(batch, part, first_candidate);
}

void batch_read_rows(Batch *batch)
{
    size_t limit = (size_t)batch->settings->batch_rows;
    VECTOR_EACH (part, &batch->parts) {
        bool reads = part->course == COURSE_WRITE && part->piece.rows;
        part->first_item = batch->items.count;
        if (batch->items.count >= limit || (reads && batch->no_target.kind)) {
            batch->parts.count = (size_t)(part - batch->parts.items);
            return;
        }
        if (reads)
            read_part(batch, part,
                      part->options->atomic ? part->piece.rows : MIN(part->piece.rows, limit - batch->items.count));
    }
}

static bool is_storable(const Row *row)
{
    for (uint32_t i = 0; i < row->field_count; i++)
        if (row->fields[i].unstorable)
            return false;
    return !row->defect;
}

void batch_add_job_rows(Batch *batch, const Part *part, Buffer *out)
{
    SCOPED(Arena) arena = {0};
    SCOPED(Buffer) text = {0};
    Row row;
    Error ignored;
    decoder_start(batch->decoder, part->piece.body, part->options, 0);
    buffer_add_char(out, '[');
    for (bool first = true; decoder_next(batch->decoder, &arena, &row, &ignored) == DECODED_ROW; first = false) {
        buffer_add_text(out, first ? "" : ",");
        text.size = 0;
        row_add_json(&row, is_storable(&row) ? out : &text);
        if (text.size) /* jsonb might refuse it, but not its text */
            text_add_json(out, buffer_span(&text));
        arena_reset(&arena);
    }
    buffer_add_char(out, ']');
}
