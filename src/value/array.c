/* Converts a JSON array, or one in PostgreSQL's notation, element by element. */
#include "literal.h"

#include "decode/json.h"
#include "util/take.h"

enum { MAX_DIMENSIONS = 6 };

typedef struct {
    Conversion *conversion;
    ConvertInner *convert;
    Span sent;
    Buffer text;
    Arena scratch;
    size_t lengths[MAX_DIMENSIONS]; /* the length at each depth, plus 1; 0 until an array of that depth has ended */
    int item_depth;                 /* the depth of the items; 0 until the first is seen */
} ArrayText;

static bool refuse_ragged(ArrayText *array)
{
    return value_refuse(array->conversion, "22P02", array->sent, "has inner arrays of different sizes");
}

static bool refuse_notation(Conversion *conversion, Span sent)
{
    return value_refuse(conversion, "22P02", sent, "is not an array; write one as [1, 2]");
}

/* The element is converted in `scratch`, so that a long array needs memory only for its own text. */
static bool add_item(ArrayText *array, const Field *element, int depth)
{
    if (array->item_depth && array->item_depth != depth)
        return refuse_ragged(array);
    array->item_depth = depth;
    Conversion inner = *array->conversion;
    inner.arena = &array->scratch;
    Span item;
    if (!array->convert(&inner, element, &item))
        return false;
    array->conversion->read_mode = inner.read_mode;
    if (item.data)
        literal_add_item(&array->text, item);
    else
        buffer_add_text(&array->text, "NULL");
    arena_reset(&array->scratch);
    return true;
}

static bool begin_dimension(ArrayText *array, int depth)
{
    buffer_add_char(&array->text, '{');
    return depth <= MAX_DIMENSIONS ||
           value_refuse(array->conversion, "54000", array->sent, "has more than the 6 dimensions of an array");
}

static bool end_dimension(ArrayText *array, int depth, size_t count)
{
    buffer_add_char(&array->text, '}');
    size_t *length = &array->lengths[depth - 1];
    bool has_array_among_items = depth == array->item_depth && depth < MAX_DIMENSIONS && array->lengths[depth];
    if (has_array_among_items || (*length && *length != count + 1))
        return refuse_ragged(array);
    *length = count + 1;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DIMENSIONS deep */
static bool add_json(ArrayText *array, const Field *field, int depth)
{
    const Column *column = array->conversion->column;
    if (!begin_dimension(array, depth))
        return false;
    size_t count = 0;
    JsonElements elements = json_elements(field);
    for (Field element; json_next_element(&elements, &element); count++) {
        if (count)
            buffer_add_char(&array->text, column->delimiter);
        bool nested = element.kind == VALUE_ARRAY && column->type != TYPE_JSON;
        if (!(nested ? add_json(array, &element, depth + 1) : add_item(array, &element, depth)))
            return false;
    }
    return end_dimension(array, depth, count);
}

static bool take_mark(Span *text, char mark)
{
    take_while(text, is_blank);
    return take_char(text, mark);
}

static bool add_literal_item(ArrayText *array, Span *rest, int depth)
{
    const Column *column = array->conversion->column;
    const char stops[] = {'{', '}', column->delimiter, '\0'};
    Span item;
    if (!literal_take_item(rest, stops, true, &array->scratch, &item))
        return refuse_notation(array->conversion, array->sent);
    Field element = literal_field(column, item);
    return add_item(array, &element, depth);
}

/* Reads what follows an opening brace in PostgreSQL's notation. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DIMENSIONS deep */
static bool add_literal(ArrayText *array, Span *rest, int depth)
{
    char delimiter = array->conversion->column->delimiter;
    if (!begin_dimension(array, depth))
        return false;
    size_t count = 0;
    for (; !take_mark(rest, '}'); count++) {
        if (count && !take_char(rest, delimiter))
            return refuse_notation(array->conversion, array->sent);
        if (count)
            buffer_add_char(&array->text, delimiter);
        if (!(take_mark(rest, '{') ? add_literal(array, rest, depth + 1) : add_literal_item(array, rest, depth)))
            return false;
    }
    return end_dimension(array, depth, count);
}

static void array_text_free(ArrayText *array)
{
    buffer_free(&array->text);
    arena_free(&array->scratch);
}
DEFINE_SCOPED(ArrayText, array_text_free)

static bool convert_elements(Conversion *conversion, ConvertInner *convert, const Field *field, Span *cell)
{
    if (field->unstorable)
        return value_refuse_unstorable(conversion->err);
    SCOPED(ArrayText) array = {.conversion = conversion, .convert = convert, .sent = field->value};
    if (!add_json(&array, field, 1))
        return false;
    *cell = array.item_depth ? arena_copy(conversion->arena, buffer_span(&array.text)) : SPAN("{}");
    return true;
}

/* Any bounds before the braces, as in [0:1]={1,2}, are left for PostgreSQL to check. */
static bool convert_literal(Conversion *conversion, ConvertInner *convert, Span *cell)
{
    if (!memchr(cell->data, '{', cell->size) || cell->data[cell->size - 1] != '}')
        return refuse_notation(conversion, *cell);
    SCOPED(ArrayText) array = {.conversion = conversion, .convert = convert, .sent = *cell};
    Span rest = *cell;
    buffer_add(&array.text, span_cut(&rest, '{'));
    if (!add_literal(&array, &rest, 1))
        return false;
    if (rest.size)
        return refuse_notation(conversion, *cell);
    *cell = arena_copy(conversion->arena, buffer_span(&array.text));
    return true;
}

bool value_convert_array(Conversion *conversion, ConvertInner *convert, const Field *field, Span *cell)
{
    if (field->kind == VALUE_ARRAY)
        return convert_elements(conversion, convert, field, cell);
    *cell = span_trim(json_unescape(field, conversion->arena));
    Field parsed;
    if (field->kind == VALUE_CELL && !cell->size) {
        *cell = (Span){0};
        return true;
    }
    if (field->kind == VALUE_CELL && cell->data[0] == '[' && json_read_value(*cell, &parsed, conversion->err))
        return convert_elements(conversion, convert, &parsed, cell);
    if (field->kind == VALUE_OBJECT || !cell->size || (cell->data[0] != '{' && cell->data[0] != '['))
        return refuse_notation(conversion, *cell);
    return convert_literal(conversion, convert, cell);
}
