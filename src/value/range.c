/* Converts ranges and multiranges, whose bounds follow the rules of their own type. */
#include "literal.h"

#include "util/take.h"

static bool refuse_notation(Conversion *conversion, Span sent)
{
    return value_refuse(conversion, "22P02", sent,
                        conversion->column->type == TYPE_RANGE ? "is not a range; write one as [1,5)"
                                                               : "is not a multirange; write one as {[1,5), [8,9)}");
}

static bool take_bound(Conversion *conversion, ConvertInner *convert, Span *text, Span sent, Buffer *out)
{
    Span item;
    take_while(text, is_blank);
    if (!literal_take_item(text, ",)]", false, conversion->arena, &item))
        return refuse_notation(conversion, sent);
    const Column *bound = conversion->column->parts;
    Field field = literal_field(bound, item);
    return literal_add_part(conversion, convert, bound, &field, out);
}

/* Moves the first character to `out` if it is one of `marks`. */
static bool copy_mark(Span *text, const char *marks, Buffer *out)
{
    if (!text->size || !strchr(marks, peek(*text)))
        return false;
    buffer_add(out, take_bytes(text, 1));
    return true;
}

static bool take_range(Conversion *conversion, ConvertInner *convert, Span *text, Span sent, Buffer *out)
{
    if (take_text(text, "empty")) {
        buffer_add_text(out, "empty");
        return true;
    }
    return (copy_mark(text, "[(", out) || refuse_notation(conversion, sent)) &&
           take_bound(conversion, convert, text, sent, out) &&
           (copy_mark(text, ",", out) || refuse_notation(conversion, sent)) &&
           take_bound(conversion, convert, text, sent, out) &&
           (copy_mark(text, ")]", out) || refuse_notation(conversion, sent));
}

static bool take_multirange(Conversion *conversion, ConvertInner *convert, Span *text, Span sent, Buffer *out)
{
    if (!copy_mark(text, "{", out))
        return refuse_notation(conversion, sent);
    for (bool more = peek(span_trim(*text)) != '}'; more; more = copy_mark(text, ",", out)) {
        take_while(text, is_blank);
        if (!take_range(conversion, convert, text, sent, out))
            return false;
        take_while(text, is_blank);
    }
    take_while(text, is_blank);
    return copy_mark(text, "}", out) || refuse_notation(conversion, sent);
}

bool value_convert_range(Conversion *conversion, ConvertInner *convert, Span *cell)
{
    if (conversion->column->parts->type == TYPE_TEXT) /* blanks count there, and nothing can be misread */
        return true;
    SCOPED(Buffer) out = {0};
    Span rest = *cell;
    bool single = conversion->column->type == TYPE_RANGE;
    if (!(single ? take_range(conversion, convert, &rest, *cell, &out)
                 : take_multirange(conversion, convert, &rest, *cell, &out)))
        return false;
    if (rest.size)
        return refuse_notation(conversion, *cell);
    *cell = arena_copy(conversion->arena, buffer_span(&out));
    return true;
}
