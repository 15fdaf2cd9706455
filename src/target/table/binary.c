/* The binary COPY encoders for text, JSON, booleans, integers and timestamptz. */
#include "binary.h"

#include "value/calendar.h"

#include <endian.h>

enum { MAX_COLUMNS = 1600, MAX_DIGITS = 18, MAX_OFFSET_HOURS = 15, DAYS_FROM_1970_TO_2000 = 10957 };

/* Writes a value, in at most eight bytes more than its text, and returns the end. NULL for an unsupported spelling. */
typedef char *Encoder(char *out, Span text, const Column *column);

static char *put_number(char *out, int64_t value, size_t bytes)
{
    uint64_t big_endian = htobe64((uint64_t)value << (64 - 8 * bytes));
    memcpy(out, &big_endian, sizeof big_endian);
    return out + bytes;
}

/* The value of `count` digits, or -1 if any is no digit. */
static int64_t read_digits(const char *text, size_t count)
{
    int64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_digit(text[i]))
            return -1;
        value = value * 10 + (text[i] - '0');
    }
    return value;
}

static char *encode_text(char *out, Span text, const Column *column)
{
    (void)column;
    return mempcpy(out, text.data, text.size);
}

static char *encode_jsonb(char *out, Span text, const Column *column)
{
    *out = 1; /* the format's version */
    return encode_text(out + 1, text, column);
}

static char *encode_bool(char *out, Span text, const Column *column)
{
    (void)column;
    *out = span_is(text, "true");
    return *out || span_is(text, "false") ? out + 1 : NULL;
}

/* The binder has refused what is out of range. */
static char *encode_integer(char *out, Span text, const Column *column)
{
    bool negative = text.size && text.data[0] == '-';
    Span digits = span_from(text, negative);
    int64_t value = digits.size && digits.size <= MAX_DIGITS ? read_digits(digits.data, digits.size) : -1;
    return value < 0 ? NULL : put_number(out, negative ? -value : value, (size_t)column->bytes);
}

/* Reads Z, +08 or +08:00. */
static bool read_offset(Span text, Micros *offset)
{
    *offset = 0;
    if (span_is(text, "Z"))
        return true;
    if ((text.size != 3 && (text.size != 6 || text.data[3] != ':')) || (text.data[0] != '+' && text.data[0] != '-'))
        return false;
    int64_t hours = read_digits(text.data + 1, 2), minutes = text.size == 6 ? read_digits(text.data + 4, 2) : 0;
    *offset = (text.data[0] == '-' ? -1 : 1) * (hours * HOUR + minutes * MINUTE);
    return hours >= 0 && hours <= MAX_OFFSET_HOURS && minutes >= 0 && minutes < 60;
}

/* Encodes 2026-01-02 03:04:05.678901 with an offset. The binder has already refused days that do not exist. */
static char *encode_instant(char *out, Span text, const Column *column)
{
    (void)column;
    const char *at = text.data;
    size_t used = strlen("2026-01-02 03:04:05");
    if (text.size <= used || at[4] != '-' || at[7] != '-' || (at[10] != ' ' && at[10] != 'T') || at[13] != ':' ||
        at[16] != ':')
        return NULL;
    int64_t year = read_digits(at, 4), month = read_digits(at + 5, 2), day = read_digits(at + 8, 2);
    int64_t hour = read_digits(at + 11, 2), minute = read_digits(at + 14, 2), second = read_digits(at + 17, 2);
    if ((year | month | day | hour | minute | second) < 0 || hour > 23 || minute > 59 || second > 59)
        return NULL;
    int64_t days = date_to_days((Date){(int)year, (int)month, (int)day}) - DAYS_FROM_1970_TO_2000;
    Micros instant = days * DAY + hour * HOUR + minute * MINUTE + second * SECOND, offset;
    if (at[used] == '.') {
        used++;
        for (Micros unit = SECOND / 10; unit && used < text.size && is_digit(at[used]); unit /= 10)
            instant += (at[used++] - '0') * unit;
    }
    Span rest = span_from(text, used);
    if (at[used - 1] == '.' || !read_offset(span_is(rest, " +00") ? SPAN("Z") : rest, &offset))
        return NULL;
    return put_number(out, instant - offset, sizeof instant);
}

static Encoder *encoder_for(const Column *column)
{
    static const struct {
        const char *type;
        Encoder *encode;
    } ENCODERS[] = {
        {"pg_catalog.text", encode_text},    {"pg_catalog.\"varchar\"", encode_text},
        {"pg_catalog.json", encode_text},    {"pg_catalog.jsonb", encode_jsonb},
        {"pg_catalog.int2", encode_integer}, {"pg_catalog.int4", encode_integer},
        {"pg_catalog.int8", encode_integer}, {"pg_catalog.timestamptz", encode_instant},
        {"pg_catalog.bool", encode_bool},    {"pg_catalog.\"json\"", encode_text}, /* a keyword since PostgreSQL 16 */
    };
    for (size_t i = 0; i < COUNT_OF(ENCODERS); i++)
        if (strcmp(column->cast, ENCODERS[i].type) == 0)
            return ENCODERS[i].encode;
    return NULL;
}

static bool add_row(const Destination *destination, const Shape *shape, Encoder *const *encoders, const Span *cells,
                    Buffer *out)
{
    size_t limit = sizeof(int64_t);
    for (size_t i = 0; i < shape->count; i++)
        limit += cells[i].size + 2 * sizeof(int64_t);
    char *start = buffer_room(out, limit), *at = put_number(start, (int64_t)shape->count, sizeof(int16_t));
    for (size_t i = 0; i < shape->count; i++) {
        char *value = at + sizeof(int32_t);
        char *end =
            cells[i].data ? encoders[i](value, cells[i], &destination->columns[shape->columns[i].index]) : value;
        if (!end)
            return false;
        uint32_t length = htobe32(cells[i].data ? (uint32_t)(end - value) : UINT32_MAX);
        memcpy(at, &length, sizeof length);
        at = end;
    }
    out->size += (size_t)(at - start);
    return true;
}

bool binary_encode_run(const Destination *destination, const StepRun *run, Span *scratch, Buffer *out)
{
    Encoder *encoders[MAX_COLUMNS];
    for (size_t i = 0; i < run->shape->count; i++)
        if (i == MAX_COLUMNS || !(encoders[i] = encoder_for(&destination->columns[run->shape->columns[i].index])))
            return false;
    out->size = 0;
    buffer_add(out, SPAN("PGCOPY\n\377\r\n\0" /* then no flags, and no extension */ "\0\0\0\0\0\0\0\0"));
    for (size_t i = 0; i < run->count; i++)
        if (!add_row(destination, run->shape, encoders, run_cells(run, i, scratch), out))
            return false;
    buffer_add(out, SPAN("\377\377"));
    return true;
}
