/* Converts a field by its column's type. Text, booleans, UUIDs, enums and JSON are handled here. */
#include "value/value.h"

#include "decode/json.h"
#include "kinds.h"
#include "util/take.h"
#include "util/text.h"

#include <ctype.h>

enum { UUID_DIGITS = 32, MAX_LABELS_SHOWN = 12 };

/* For `name` and "char", which cut a text in silence. A name needs one of its bytes for a NUL. */
static bool check_fixed_size(Conversion *conversion, Span text)
{
    int bytes = conversion->column->bytes;
    Span octal = text;
    bool escaped = bytes == 1 && take_char(&octal, '\\') && octal.size == 3 && take_digits(&octal).size == 3;
    return text.size <= (size_t)MAX(bytes - 1, 1) || escaped ||
           error_invalid(conversion->err, "22001", "a text of %zu bytes is too long for type %s", text.size,
                         conversion->column->type_name);
}

static bool check_length(Conversion *conversion, Span text)
{
    if (conversion->column->bytes > 0)
        return check_fixed_size(conversion, text);
    size_t limit = conversion->column->length, characters = 0;
    if (!limit || text.size <= limit)
        return true;
    while (text.size && text.data[text.size - 1] == ' ') /* PostgreSQL drops spaces that do not fit */
        text.size--;
    for (size_t i = 0; i < text.size; i++)
        characters += ((unsigned char)text.data[i] & 0xc0) != 0x80;
    return characters <= limit ||
           error_invalid(conversion->err, "22001", "a text of %zu characters is too long for type %s", characters,
                         conversion->column->type_name);
}

static bool is_bool(Span text)
{
    static const char *const WORDS[] = {"true", "false", "yes", "no", "on", "off", "1", "0"};
    if (span_is(text, "true") || span_is(text, "false")) /* the fast path */
        return true;
    /* PostgreSQL accepts any unambiguous prefix of these words. */
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (text.size > (WORDS[i][0] == 'o' ? 1U : 0U) && text.size <= strlen(WORDS[i]) &&
            strncasecmp(text.data, WORDS[i], text.size) == 0)
            return true;
    return false;
}

/* As PostgreSQL reads one: optional braces, and a hyphen after any group of four digits. */
static bool is_uuid(Span text)
{
    if (text.size > 2 && text.data[0] == '{' && text.data[text.size - 1] == '}')
        text = (Span){text.data + 1, text.size - 2};
    size_t at = 0;
    for (int digits = 1; digits <= UUID_DIGITS; digits++) {
        if (at == text.size || !isxdigit((unsigned char)text.data[at++]))
            return false;
        if (digits % 4 == 0 && digits < UUID_DIGITS && at < text.size && text.data[at] == '-')
            at++;
    }
    return at == text.size;
}

static bool check_label(Conversion *conversion, Span text)
{
    Names labels = conversion->column->labels;
    for (size_t i = 0; i < labels.count; i++)
        if (span_is(text, labels.items[i]))
            return true;
    SCOPED(Buffer) reason = {0};
    buffer_printf(&reason, "is not a label of type %s, which has: ", conversion->column->type_name);
    for (size_t i = 0; i < MIN(labels.count, MAX_LABELS_SHOWN); i++)
        buffer_printf(&reason, "%s%s", i ? ", " : "", labels.items[i]);
    buffer_add_text(&reason, labels.count > MAX_LABELS_SHOWN ? ", ..." : "");
    return value_refuse(conversion, "22P02", text, buffer_text(&reason));
}

static bool convert_json(Conversion *conversion, const Field *field, Span *cell)
{
    *cell = field->kind == VALUE_CELL ? field->value : json_value_text(field);
    if (field->kind != VALUE_CELL)
        return true;
    Field parsed;
    Error reason;
    if (!json_read_value(field->value, &parsed, &reason))
        return error_invalid(conversion->err, "22P02", "\"%s\" is not JSON, as a cell for type %s must be: %s",
                             text_excerpt(field->value).text, conversion->column->type_name, reason.message);
    return !parsed.unstorable || value_refuse_unstorable(conversion->err);
}

/* For the types that a JSON object can fill. In a text or a cell, the object is parsed first. */
static bool convert_structured(Conversion *conversion, const Field *field, Span *cell)
{
    Field parsed;
    if (field->kind != VALUE_OBJECT && peek(*cell) == '{' && json_read_value(*cell, &parsed, conversion->err))
        field = &parsed;
    if (field->unstorable)
        return value_refuse_unstorable(conversion->err);
    if (field->kind == VALUE_ARRAY)
        return value_refuse(conversion, "22P02", *cell, "is an array; send an object");
    if (conversion->column->type == TYPE_COMPOSITE)
        return value_convert_composite(conversion, value_convert, field, cell);
    if (field->kind != VALUE_OBJECT)
        return true;
    if (conversion->column->type == TYPE_GEOGRAPHY)
        return value_convert_geojson(conversion, field, cell);
    *cell = value_hstore_cell(field, conversion->arena);
    return true;
}

static bool is_container(const Field *field)
{
    return field->kind == VALUE_ARRAY || field->kind == VALUE_OBJECT;
}

static bool refuse_container(Conversion *conversion, const Field *field, const char *sqlstate)
{
    return error_invalid(conversion->err, sqlstate, "%s is not valid for type %s; send the value as a string",
                         field->kind == VALUE_ARRAY ? "an array" : "an object", conversion->column->type_name);
}

/* For a column that is no array, or for one element. */
static bool convert_item(Conversion *conversion, const Field *field, Span *cell)
{
    TypeClass type = conversion->column->type;
    if (field->kind == VALUE_NULL ||
        (field->kind == VALUE_CELL && type != TYPE_TEXT && !span_trim(field->value).size)) {
        *cell = (Span){0};
        return true;
    }
    if (type == TYPE_JSON)
        return convert_json(conversion, field, cell);
    *cell = field->escaped ? json_unescape(field, conversion->arena) : field->value;
    if (!cell->data)
        *cell = SPAN("");
    if (type == TYPE_TEXT)
        return check_length(conversion, *cell);
    Span untrimmed = *cell;
    if (field->kind != VALUE_NUMBER)
        *cell = span_trim(*cell);
    switch (type) {
    case TYPE_INTEGER:
    case TYPE_NUMERIC:
    case TYPE_FLOAT:
    case TYPE_MONEY:
        return is_container(field) ? value_refuse_type(conversion, "22P02", *cell)
                                   : value_convert_number(conversion, field->kind, cell);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
    case TYPE_TIME:
    case TYPE_TIMETZ:
        return is_container(field) ? refuse_container(conversion, field, "22007")
                                   : value_convert_time(conversion, field->kind, cell);
    case TYPE_INTERVAL:
        return is_container(field) ? refuse_container(conversion, field, "22007")
                                   : value_convert_interval(conversion, cell);
    case TYPE_BOOL:
        return is_bool(*cell) || value_refuse_type(conversion, "22P02", *cell);
    case TYPE_UUID:
        return is_uuid(*cell) || value_refuse_type(conversion, "22P02", *cell);
    case TYPE_RANGE:
    case TYPE_MULTIRANGE:
        return value_convert_range(conversion, value_convert, cell);
    case TYPE_COMPOSITE:
    case TYPE_HSTORE:
    case TYPE_GEOGRAPHY:
        return convert_structured(conversion, field, cell);
    default:
        *cell = untrimmed;
    }
    if (type == TYPE_ENUM)
        return check_label(conversion, *cell);
    if (type != TYPE_OTHER && is_container(field))
        return refuse_container(conversion, field, "22P02");
    return type != TYPE_BYTES || value_convert_bytes(conversion, cell);
}

bool value_convert(Conversion *conversion, const Field *field, Span *cell)
{
    if (field->unstorable)
        return value_refuse_unstorable(conversion->err);
    if (conversion->column->is_array && field->kind != VALUE_NULL)
        return value_convert_array(conversion, convert_item, field, cell);
    return convert_item(conversion, field, cell);
}
