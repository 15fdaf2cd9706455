/* Predicts how PostgreSQL will treat a bound cell: whether it is surely valid, and whether it is canonical. */
#include "table/shape.h"
#include "value/iso_time.h"
#include "value/numeral.h"

#include <float.h>
#include <limits.h>

enum { SHORT_JSON = 8000, SHORT_NUMBER = 100 };

/* Whether jsonb is sure to accept this valid JSON. It refuses only numbers with thousands of digits. */
static bool json_is_safe(Span text)
{
    for (size_t i = 1; i < text.size; i++) {
        if ((text.data[i] | 0x20) != 'e' || !is_digit(text.data[i - 1]))
            continue;
        Span rest = span_from(text, i + 1);
        take_sign(&rest);
        if (take_digits(&rest).size > 3 && (!rest.size || strchr(",]} \t\r\n", rest.data[0])))
            return false;
    }
    return text.size < SHORT_JSON;
}

/* Whether the number is so far inside the column's range that rounding cannot take it outside. */
static bool number_is_safe(const Column *column, Span text)
{
    Numeral numeral;
    return text.size < SHORT_NUMBER && numeral_parse(text, &numeral) &&
           (!numeral_is_zero(&numeral) || text.size <= sizeof "0.00") &&
           numeral.magnitude < MIN(column->whole_digits, FLT_MAX_10_EXP) && numeral.magnitude > FLT_MIN_10_EXP;
}

bool cell_is_valid(const Table *table, const Column *column, Span cell)
{
    if (column->domain || !cell.data)
        return !column->domain && !column->not_null;
    if (column->is_array)
        return false;
    switch (column->type) {
    case TYPE_BOOL:
    case TYPE_UUID:
    case TYPE_ENUM:
        return true;
    case TYPE_TEXT:
        return table_traits(table)->database.unicode;
    case TYPE_JSON:
        return table_traits(table)->database.unicode && json_is_safe(cell);
    case TYPE_INTEGER:
    case TYPE_NUMERIC:
    case TYPE_FLOAT:
        return number_is_safe(column, cell);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return iso_time_parse(cell, &(Span){0});
    default:
        return false;
    }
}

/* In the pattern, 9 stands for a digit and f for a hexadecimal one in lower case. */
static bool matches(Span text, const char *pattern)
{
    if (text.size != strlen(pattern))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (pattern[i] == '-' ? c != '-' : !is_digit(c) && !(pattern[i] == 'f' && c >= 'a' && c <= 'f'))
            return false;
    }
    return true;
}

static bool integer_is_canonical(Span text)
{
    if (span_is(text, "0"))
        return true;
    take_char(&text, '-');
    return !take_char(&text, '0') && take_digits(&text).size && !text.size;
}

bool cell_is_canonical(const Column *column, Span cell)
{
    if (!cell.data || column->is_array)
        return false;
    switch (column->type) {
    case TYPE_ENUM:
        return true;
    case TYPE_TEXT: /* spaces beyond the length are dropped */
        return column->bytewise && (!column->length || !cell.size || cell.data[cell.size - 1] != ' ');
    case TYPE_INTEGER:
        return integer_is_canonical(cell);
    case TYPE_UUID:
        return matches(cell, "ffffffff-ffff-ffff-ffff-ffffffffffff");
    case TYPE_DATE:
        return matches(cell, "9999-99-99");
    default:
        return false;
    }
}
