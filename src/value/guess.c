/*
 * Guesses a column's type. A value fits a type if weir would convert it for that type, and if it is written as such
 * values usually are. The second test keeps zip codes, phone numbers, versions and invoice numbers text.
 */
#include "value/guess.h"

#include "datetime.h"
#include "decode/json.h"
#include "util/text.h"
#include "value/numeral.h"
#include "value/value.h"

#include <limits.h>

/* From the narrowest. */
enum {
    AS_BOOL,
    AS_INTEGER,
    AS_BIGINT,
    AS_NUMERIC,
    AS_UUID,
    AS_TIME,
    AS_DATE,
    AS_TIMESTAMP,
    AS_TIMESTAMPTZ,
    TYPE_COUNT
};
enum { MAX_VALUE_BYTES = 200, MAX_EXPONENT_DIGITS = 3, MIN_ROUNDED_DIGITS = 12 };

static const Column TYPES[TYPE_COUNT] = {
    [AS_BOOL] = {.type_name = "boolean", .type = TYPE_BOOL},
    [AS_INTEGER] = {.type_name = "integer", .type = TYPE_INTEGER, .bytes = 4},
    [AS_BIGINT] = {.type_name = "bigint", .type = TYPE_INTEGER, .bytes = 8},
    [AS_NUMERIC] = {.type_name = "numeric", .type = TYPE_NUMERIC, .whole_digits = INT_MAX},
    [AS_UUID] = {.type_name = "uuid", .type = TYPE_UUID},
    [AS_TIME] = {.type_name = "time", .type = TYPE_TIME},
    [AS_DATE] = {.type_name = "date", .type = TYPE_DATE},
    [AS_TIMESTAMP] = {.type_name = "timestamp", .type = TYPE_TIMESTAMP},
    [AS_TIMESTAMPTZ] = {.type_name = "timestamptz", .type = TYPE_TIMESTAMPTZ},
};

#define BIT(type) (1U << (type))
#define ALL_TYPES (BIT(TYPE_COUNT) - 1)
#define NUMBERS (BIT(AS_INTEGER) | BIT(AS_BIGINT) | BIT(AS_NUMERIC))
#define DATES (BIT(AS_DATE) | BIT(AS_TIMESTAMP) | BIT(AS_TIMESTAMPTZ))

/* Ways to read a column: as the options say, and with one more setting. Those of one setting stand together. */
static const struct {
    unsigned types;
    const char *setting, *flag, *value;
    Decimal decimal;
    DateOrder date_order;
    const char *time_zone;
} READINGS[GUESS_READINGS] = {
    {ALL_TYPES},
    {NUMBERS, "decimal", "--decimal", "point", .decimal = DECIMAL_POINT},
    {NUMBERS, "decimal", "--decimal", "comma", .decimal = DECIMAL_COMMA},
    {DATES, "date_order", "--date-order", "dmy", .date_order = DATE_ORDER_DMY},
    {DATES, "date_order", "--date-order", "mdy", .date_order = DATE_ORDER_MDY},
    {BIT(AS_TIMESTAMPTZ), "time_zone", "--time-zone", "ZONE", .time_zone = "UTC"},
};

static const char *const NULL_WORDS[] = {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "\\N", "NaN", "None", "-"};

/* One value under one reading. */
typedef struct {
    Field field; /* unescaped and trimmed */
    const JobOptions *options;
    Arena *arena;
} SampleValue;

static bool converts(const SampleValue *sample, int type, Span *cell)
{
    static const DatabaseTraits DATABASE = {.unicode = true, .money_point = '.', .money_symbol = ""};
    Error ignored;
    Conversion conversion = {&DATABASE, sample->options, sample->arena, &ignored, .column = &TYPES[type]};
    return value_convert(&conversion, &sample->field, cell);
}

static bool is_not_digit(char c)
{
    return !is_digit(c);
}

static size_t count_of(Span text, const char *characters)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] && strchr(characters, text.data[i]);
    return count;
}

/* Not 007, +15550100, (555), 18- or 12E345, and without `decimal` not 555 123 456, 1,234,567 or 192.168.100.200. */
static bool looks_like_number(Span text, const JobOptions *options)
{
    Span rest = text, before = take_while(&rest, is_not_digit), first = take_digits(&rest);
    size_t points = count_of(text, "."), commas = count_of(text, ",");
    bool is_padded = first.size > 1 && first.data[0] == '0' && !count_of(before, ".,");
    if (!first.size || is_padded || peek(before) == '+')
        return false;
    if (points || commas)
        return options->decimal || points == 1 || (points && commas);
    if (count_of(rest, "eE"))
        return count_of(rest, "+-");
    return peek(before) != '(' && !count_of(rest, "-") && (options->decimal || !rest.size);
}

/* numeric has limits, though far beyond those of a double. */
static bool has_long_exponent(Span number)
{
    while (number.size && !is_letter(peek(number)))
        take_bytes(&number, 1);
    take_while(&number, is_not_digit);
    return number.size > MAX_EXPONENT_DIGITS;
}

static unsigned number_types(const SampleValue *sample)
{
    Span cell;
    if (sample->field.kind == VALUE_STRING ||
        (sample->field.kind == VALUE_CELL && !looks_like_number(sample->field.value, sample->options)) ||
        !converts(sample, AS_NUMERIC, &cell) || !numeral_parse(cell, &(Numeral){0}) || has_long_exponent(cell))
        return 0;
    take_sign(&cell);
    take_digits(&cell);
    if (cell.size) /* 5.0 and 1e3 are written so by columns that have fractions */
        return BIT(AS_NUMERIC);
    return converts(sample, AS_INTEGER, &cell)  ? NUMBERS
           : converts(sample, AS_BIGINT, &cell) ? BIT(AS_BIGINT) | BIT(AS_NUMERIC)
                                                : BIT(AS_NUMERIC);
}

/* In the pattern, 9 stands for any digit. */
static bool begins_like(Span text, const char *pattern)
{
    for (size_t i = 0; pattern[i]; i++)
        if (i == text.size || (pattern[i] == '9' ? !is_digit(text.data[i]) : text.data[i] != pattern[i]))
            return false;
    return true;
}

static bool is_no_letter_or_digit(char c)
{
    return !is_letter(c) && !is_digit(c);
}

/* Not 2026-002, 2026-W01, J2451187, 1234-5-6, 1.2.3 or 1-MAR-05 without `date_order`. */
static bool looks_like_date(Span text, const DateTime *time, const JobOptions *options)
{
    if (begins_like(text, "9999-99-99"))
        return true;
    size_t parts = 0, digits = 0, longest = 0;
    for (Span rest = text; take_while(&rest, is_no_letter_or_digit), rest.size; parts++) {
        Span word = take_while(&rest, is_letter), number = word.size ? SPAN("") : take_digits(&rest);
        if (span_is_like(word, "w"))
            return false;
        digits += number.size;
        longest = MAX(longest, number.size);
    }
    return parts >= 3 && time->date.year >= 1800 && time->date.year < 2200 && !time->before_christ &&
           (longest >= 4 || (options->date_order && digits >= 4));
}

static unsigned date_types(const SampleValue *sample)
{
    DateTime time;
    Span text = sample->field.value, cell;
    if (datetime_parse(text, sample->options->date_order, false, &time) != DATETIME_VALID || !time.has_date ||
        !looks_like_date(text, &time, sample->options))
        return 0;
    if (time.has_offset || time.zone.size)
        return time.has_clock && converts(sample, AS_TIMESTAMPTZ, &cell) ? BIT(AS_TIMESTAMPTZ) : 0;
    return (time.has_clock ? 0 : BIT(AS_DATE)) | BIT(AS_TIMESTAMP) |
           (sample->options->time_zone ? BIT(AS_TIMESTAMPTZ) : 0);
}

/* Not 12:30, which may be a score or minutes and seconds. */
static bool is_time_of_day(const SampleValue *sample)
{
    Span rest = sample->field.value, cell;
    if (!begins_like(rest, "99:99:99"))
        return false;
    take_bytes(&rest, strlen("99:99:99"));
    if (take_char(&rest, '.'))
        take_digits(&rest);
    return !rest.size && converts(sample, AS_TIME, &cell);
}

/* Those of the `wanted` types that fit. A JSON string is no number or boolean: its sender chose to quote it. */
static unsigned types_of(const SampleValue *sample, unsigned wanted)
{
    Span text = sample->field.value, cell;
    ValueKind kind = sample->field.kind;
    if (!wanted || text.size > MAX_VALUE_BYTES || kind == VALUE_ARRAY || kind == VALUE_OBJECT)
        return 0;
    if (kind != VALUE_STRING && is_one_of(text, "true false"))
        return BIT(AS_BOOL);
    if (text.size == strlen("00000000-0000-0000-0000-000000000000") && text.data[8] == '-' &&
        converts(sample, AS_UUID, &cell))
        return BIT(AS_UUID);
    if (is_time_of_day(sample))
        return BIT(AS_TIME);
    unsigned types = wanted & NUMBERS ? number_types(sample) : 0;
    return types || kind == VALUE_NUMBER || !(wanted & DATES) ? types : date_types(sample);
}

static bool is_null(TypeGuess *guess, const Field *field)
{
    if (field->kind != VALUE_CELL)
        return field->kind == VALUE_NULL;
    for (size_t i = 0; i < COUNT_OF(NULL_WORDS); i++)
        if (span_is(field->value, NULL_WORDS[i])) {
            guess->null_words |= BIT(i);
            return true;
        }
    return !field->value.size;
}

/* As in a row of totals or units, or a spreadsheet's #REF!. */
static bool is_word(const Field *field)
{
    Span text = field->value;
    return field->kind == VALUE_CELL && text.size < sizeof((TypeGuess *)0)->stray && !is_digit(peek(text)) &&
           peek(text) != '+';
}

void guess_add(TypeGuess *guess, const Field *field, const JobOptions *options, Arena *arena)
{
    Field plain = {.value = span_trim(json_unescape(field, arena)), .kind = field->kind};
    guess->has_cells |= field->kind == VALUE_CELL;
    if (is_null(guess, &plain))
        return;
    guess->has_containers |= field->kind == VALUE_ARRAY || field->kind == VALUE_OBJECT;
    Numeral numeral;
    guess->looks_rounded |= field->kind == VALUE_CELL && memmem(plain.value.data, plain.value.size, "E+", 2) &&
                            numeral_parse(plain.value, &numeral) && numeral_lacks_digits(&numeral) &&
                            numeral.magnitude >= MIN_ROUNDED_DIGITS;
    unsigned fitting[GUESS_READINGS] = {0}, any = 0;
    for (size_t i = 0; i < GUESS_READINGS; i++) {
        unsigned wanted = READINGS[i].types & ~guess->ruled_out[i];
        if (!wanted)
            continue;
        JobOptions reading = *options;
        reading.decimal = options->decimal ? options->decimal : READINGS[i].decimal;
        reading.date_order = options->date_order ? options->date_order : READINGS[i].date_order;
        reading.time_zone = options->time_zone ? options->time_zone : READINGS[i].time_zone;
        any |= fitting[i] = types_of(&(SampleValue){plain, &reading, arena}, wanted);
    }
    if (!any && !guess->stray[0] && is_word(&plain)) {
        memcpy(guess->stray, plain.value.data, plain.value.size);
        return;
    }
    guess->has_values = true;
    for (size_t i = 0; i < GUESS_READINGS; i++)
        guess->ruled_out[i] |= ~fitting[i];
}

void guess_merge(TypeGuess *into, const TypeGuess *from)
{
    for (size_t i = 0; i < GUESS_READINGS; i++)
        into->ruled_out[i] |= into->stray[0] && from->stray[0] ? ALL_TYPES : from->ruled_out[i];
    if (from->stray[0])
        memcpy(into->stray, from->stray, sizeof into->stray);
    into->null_words |= from->null_words;
    into->has_values |= from->has_values;
    into->has_cells |= from->has_cells;
    into->has_containers |= from->has_containers;
    into->looks_rounded |= from->looks_rounded;
}

/* NULL if only text fits. */
static const char *narrowest(const TypeGuess *guess, size_t reading)
{
    unsigned types = READINGS[reading].types & ~guess->ruled_out[reading];
    return types && guess->has_values ? TYPES[__builtin_ctz(types)].type_name : NULL;
}

bool guess_has_type(const TypeGuess *guess)
{
    for (size_t reading = 0; reading < GUESS_READINGS; reading++)
        if (narrowest(guess, reading))
            return !guess->stray[0];
    return false;
}

static void add_advice(const TypeGuess *guess, size_t reading, Buffer *note)
{
    buffer_printf(note, "%s, if ", narrowest(guess, reading));
    if (reading) {
        buffer_printf(note, "%s is set: add %s %s", READINGS[reading].setting, READINGS[reading].flag,
                      READINGS[reading].value);
        if (reading + 1 < GUESS_READINGS && READINGS[reading + 1].types == READINGS[reading].types &&
            narrowest(guess, reading + 1))
            buffer_printf(note, " or %s", READINGS[reading + 1].value);
    }
    const char *before = reading ? ", and --null '" : "null is set: add --null '";
    for (size_t i = 0; i < COUNT_OF(NULL_WORDS); i++)
        if (guess->null_words & BIT(i)) {
            buffer_printf(note, "%s%s", before, NULL_WORDS[i]);
            before = ",";
        }
    buffer_add_text(note, guess->null_words ? "'" : "");
}

const char *guess_type(const TypeGuess *guess, Buffer *note)
{
    if (guess->has_containers && !guess->has_cells)
        return "jsonb";
    if (guess->stray[0]) {
        if (narrowest(guess, 0) && !guess->null_words)
            buffer_printf(note, "%s, but for one cell: \"%s\"", narrowest(guess, 0),
                          text_excerpt(span_of(guess->stray)).text);
        return "text";
    }
    if (narrowest(guess, 0) && !guess->null_words) {
        if (guess->looks_rounded)
            buffer_add_text(note, "if these are ids, a spreadsheet has rounded them: export every digit");
        return narrowest(guess, 0);
    }
    for (size_t reading = 0; reading < GUESS_READINGS && !note->size; reading++)
        if (narrowest(guess, reading))
            add_advice(guess, reading, note);
    return "text";
}
