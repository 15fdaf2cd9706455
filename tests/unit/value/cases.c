/* Converts the value of one case, and compares. */
#include "cases.h"

#include "decode/json.h"

static const DatabaseTraits USUAL = {150000, true, '.', "$"};

void check_value(const ValueCase *value)
{
    SCOPED(Arena) arena = {0};
    Error err = {0};
    JobOptions options = value->options;
    options.format = value->as == AS_CSV ? FORMAT_CSV : value->as == AS_FORM ? FORMAT_FORM : FORMAT_JSON;
    Field field = {.value = span_of(value->sent), .kind = VALUE_CELL};
    if (value->as == AS_STRING)
        field = json_string_of(field.value, &arena);
    else if (value->as == AS_JSON)
        ck_assert_msg(json_read_value(field.value, &field, &err), "%s: %s", value->sent, err.message);

    Conversion conversion = {value->database ? value->database : &USUAL, &options,     &arena, &err,
                             options.unknown_keys == UNKNOWN_IGNORE,     value->column};
    Span cell;
    SCOPED(Buffer) result = {0};
    bool converted = value_convert(&conversion, &field, &cell);
    if (converted)
        buffer_add(&result, cell.data ? cell : SPAN("(NULL)"));
    else
        buffer_printf(&result, "!%s %s", err.sqlstate, err.message);

    Span expected = span_of(value->cell ? value->cell : "(NULL)");
    bool is_right;
    if (expected.size && expected.data[0] == '!') {
        Span message = span_from(expected, 1), sqlstate = span_cut(&message, ' ');
        is_right =
            !converted && span_is(sqlstate, err.sqlstate) && (!message.size || strstr(err.message, message.data));
    } else {
        is_right = span_equal(buffer_span(&result), expected) && conversion.read_mode == value->read_mode;
    }
    ck_assert_msg(is_right, "%s for %s gives %s with read mode %d, not %s", value->sent, value->column->type_name,
                  buffer_text(&result), conversion.read_mode, expected.data);
}
