/* The Decoder: dispatches to the reader of each format. */
#include "state.h"

Decoder *decoder_new(void)
{
    Decoder *decoder = NEW(Decoder);
    csv_reader_open(&decoder->csv);
    return decoder;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    csv_reader_close(&decoder->csv);
    VECTOR_FREE(&decoder->fields);
    VECTOR_FREE(&decoder->columns);
    arena_free(&decoder->header);
    free(decoder);
}

void decoder_start(Decoder *decoder, Span body, const JobOptions *options, uint32_t offset)
{
    decoder->body = body.data ? body : SPAN("");
    decoder->options = options;
    decoder->offset = MIN(offset, body.size);
    decoder->position = TEXT_START;
    decoder->begun = decoder->needs_more = decoder->omits_reasons = false;
}

void decoder_omit_reasons(Decoder *decoder)
{
    decoder->omits_reasons = true;
}

void decoder_set_position(Decoder *decoder, TextPosition position)
{
    decoder->position = position;
}

bool decoder_needs_more(const Decoder *decoder)
{
    return decoder->needs_more;
}

Decoded decoder_next(Decoder *decoder, Arena *arena, Row *row, Error *err)
{
    *row = (Row){0};
    switch (decoder->options->format) {
    case FORMAT_NDJSON:
        return ndjson_next_row(decoder, arena, row, err);
    case FORMAT_CSV:
        return csv_next_row(decoder, arena, row, err);
    case FORMAT_FORM:
        return form_next_row(decoder, arena, row, err);
    default:
        return json_next_row(decoder, arena, row, err);
    }
}
