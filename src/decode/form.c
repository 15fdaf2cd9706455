/* Decodes a URL-encoded form as one row. */
#include "form.h"

#include "state.h"
#include "util/text.h"

/* As in browsers, a percent sign that begins no escape stands for itself. */
static Span unescape(Span part, Arena *arena)
{
    char *start = arena_alloc(arena, part.size), *out = start;
    for (const char *at = part.data, *end = at + part.size; at < end; at++) {
        if (*at == '%' && end - at > 2 && hex_value(at[1]) >= 0 && hex_value(at[2]) >= 0) {
            *out++ = (char)(hex_value(at[1]) * 16 + hex_value(at[2]));
            at += 2;
        } else {
            *out++ = (char)(*at == '+' ? ' ' : *at);
        }
    }
    return span_between(start, out);
}

static bool contains_nul(Span text)
{
    return memchr(text.data, '\0', text.size);
}

static void split(Span body, Arena *arena, Fields *fields)
{
    /* Drop the line break that a file or `echo` adds. One that belongs to the value would have been escaped. */
    while (body.size && (body.data[body.size - 1] == '\n' || body.data[body.size - 1] == '\r'))
        body.size--;
    fields->count = 0;
    while (body.size && fields->count <= ROW_MAX_FIELDS) {
        Span pair = span_cut(&body, '&');
        if (!pair.size)
            continue;
        Span name = unescape(span_cut(&pair, '='), arena), value = unescape(pair, arena);
        VECTOR_PUSH(fields, (Field){.name = name,
                                    .value = value,
                                    .kind = VALUE_CELL,
                                    .unstorable = contains_nul(name) || contains_nul(value)});
    }
}

Decoded form_next_row(Decoder *decoder, Arena *arena, Row *row, Error *err)
{
    if (decoder->offset == decoder->body.size)
        return DECODED_END;
    split(decoder->body, arena, &decoder->fields);
    VECTOR_EACH (field, &decoder->fields)
        if (text_valid_prefix(field->name) < field->name.size || text_valid_prefix(field->value) < field->value.size) {
            error_set(err, ERROR_UNREADABLE,
                      "the escapes of the form field \"%s\" are not UTF-8; declare their charset in Content-Type",
                      text_excerpt(field->name).text);
            return DECODED_ERROR;
        }
    decoder->offset = decoder->body.size;
    *row = (Row){.text = decoder->body, .end = (uint32_t)decoder->offset, .syntax = ROW_CELLS};
    row_set_fields(row, &decoder->fields, arena);
    return DECODED_ROW;
}

static bool convert(Span *part, Charset *charset, Arena *arena, Error *err)
{
    SCOPED(Buffer) text = {0};
    if (!charset_convert(charset, part, true, &text, err))
        return false;
    *part = arena_copy(arena, buffer_span(&text));
    return true;
}

bool form_convert(Span body, Charset *charset, Buffer *out, Error *err)
{
    SCOPED(Arena) arena = {0};
    Fields fields = {0};
    split(body, &arena, &fields);
    bool converted = true;
    VECTOR_EACH (field, &fields)
        converted =
            converted && convert(&field->name, charset, &arena, err) && convert(&field->value, charset, &arena, err);
    if (converted)
        row_add_json(&(Row){.fields = fields.items, .field_count = (uint32_t)fields.count, .syntax = ROW_CELLS}, out);
    VECTOR_FREE(&fields);
    return converted;
}
