/* Fills a row for the reader of any format, and turns it back into JSON. */
#include "state.h"

#include "util/text.h"

static const Error TOO_WIDE = {ERROR_INVALID, "54011", "the row has more than 65536 keys"};
static const Error BROKEN = {ERROR_UNREADABLE, "", "the row cannot be read"};

void row_set_fields(Row *row, const Fields *fields, Arena *arena)
{
    if (fields->count > ROW_MAX_FIELDS) {
        row->defect = &TOO_WIDE;
        row->syntax = row->syntax == ROW_CELLS ? ROW_TEXT : row->syntax;
    } else if (fields->count) {
        size_t size = fields->count * sizeof(Field);
        row->fields = memcpy(arena_alloc(arena, size), fields->items, size);
        row->field_count = (uint32_t)fields->count;
    }
}

Error *row_set_defect(const Decoder *decoder, Row *row, Arena *arena)
{
    Error *defect = decoder->omits_reasons ? NULL : arena_alloc(arena, sizeof *defect);
    *row = (Row){.text = row->text, .end = row->end, .defect = defect ? defect : &BROKEN, .syntax = ROW_TEXT};
    return defect;
}

static void add_cells(const Row *row, Buffer *out)
{
    buffer_add_char(out, '{');
    for (const Field *field = row->fields; field && field < row->fields + row->field_count; field++) {
        if (field > row->fields)
            buffer_add_text(out, ", ");
        text_add_json(out, field->name);
        buffer_add_text(out, ": ");
        if (field->kind == VALUE_NULL)
            buffer_add_text(out, "null");
        else
            text_add_json(out, field->value);
    }
    buffer_add_char(out, '}');
}

void row_add_json(const Row *row, Buffer *out)
{
    if (row->syntax == ROW_CELLS)
        add_cells(row, out);
    else if (row->syntax == ROW_TEXT)
        text_add_json(out, row->text);
    else
        buffer_add(out, row->text);
}
