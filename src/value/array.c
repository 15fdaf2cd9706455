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
static bool add_element(Conversion *conversion, ConvertInner *convert, const Field *element, Arena *scratch,
                        Buffer *out)
{
    Conversion inner = *conversion;
    inner.arena = scratch;
    Span item;
    if (!convert(&inner, element, &item))
        return false;
    conversion->read_mode = inner.read_mode;
    if (item.data)
        literal_add_item(out, item);
    else
        buffer_add_text(out, "NULL");
    arena_reset(scratch);
    return true;
}

static bool add_item(ArrayText *array, const Field *element, int depth)
{
    if (array->item_depth && array->item_depth != depth)
        return refuse_ragged(array);
    array->item_depth = depth;
    return add_element(array->conversion, array->convert, element, &array->scratch, &array->text);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DIMENSIONS deep */
static bool add_dimension(ArrayText *array, const Field *field, int depth)
{
    const Column *column = array->conversion->column;
    if (depth > MAX_DIMENSIONS)
        return value_refuse(array->conversion, "54000", array->sent, "has more than the 6 dimensions of an array");
    buffer_add_char(&array->text, '{');
    size_t count = 0;
    JsonElements elements = json_elements(field);
    for (Field element; json_next_element(&elements, &element); count++) {
        if (count)
            buffer_add_char(&array->text, column->delimiter);
        bool nested = element.kind == VALUE_ARRAY && column->type != TYPE_JSON;
        if (!(nested ? add_dimension(array, &element, depth + 1) : add_item(array, &element, depth)))
            return false;
    }
    buffer_add_char(&array->text, '}');
    size_t *length = &array->lengths[depth - 1];
    if (*length && *length != count + 1)
        return refuse_ragged(array);
    *length = count + 1;
    return true;
}

static bool convert_elements(Conversion *conversion, ConvertInner *convert, const Field *field, Span *cell)
{
    if (field->unstorable)
        return value_refuse_unstorable(conversion->err);
    ArrayText array = {.conversion = conversion, .convert = convert, .sent = field->value};
    bool converted = add_dimension(&array, field, 1);
    if (converted)
        *cell = array.item_depth ? arena_copy(conversion->arena, buffer_span(&array.text)) : SPAN("{}");
    buffer_free(&array.text);
    arena_free(&array.scratch);
    return converted;
}

/* Converts the elements in PostgreSQL's notation. The braces and any bounds before them are left for it to check. */
static bool convert_literal(Conversion *conversion, ConvertInner *convert, Span *cell)
{
    const Column *column = conversion->column;
    const char marks[] = {'{', '}', column->delimiter, '\0'};
    const char *brace = memchr(cell->data, '{', cell->size);
    if (!brace || cell->data[cell->size - 1] != '}')
        return refuse_notation(conversion, *cell);
    SCOPED(Buffer) out = {0};
    SCOPED(Arena) scratch = {0};
    Span rest = *cell, item;
    buffer_add(&out, take_bytes(&rest, (size_t)(brace - cell->data)));
    for (; rest.size; take_while(&rest, is_blank)) {
        if (strchr(marks, peek(rest))) {
            buffer_add(&out, take_bytes(&rest, 1));
            continue;
        }
        if (!literal_take_item(&rest, marks, true, &scratch, &item))
            return refuse_notation(conversion, *cell);
        Field element = literal_field(column, item);
        if (!add_element(conversion, convert, &element, &scratch, &out))
            return false;
    }
    *cell = arena_copy(conversion->arena, buffer_span(&out));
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
