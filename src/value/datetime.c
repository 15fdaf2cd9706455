/*
 * Parses dates and times. The text is read as a sequence of parts in any order: the numbers and the month name of a
 * date, a clock, an offset, a zone, and words. Each may appear once, and anything else refuses the whole text. Only at
 * the end do the date's numbers get their meaning.
 */
#include "datetime.h"

#include "zone.h"

#include "util/take.h"

enum {
    CENTURY_PIVOT = 70,
    MAX_YEAR = 294276,
    MAX_YEAR_BEFORE_CHRIST = 4713,
    MAX_OFFSET = 16 * 3600 - 1,
    JULIAN_DAY_OF_1970 = 2440588
};

typedef enum { HALF_NONE, HALF_AM, HALF_PM } HalfOfDay;

typedef struct {
    Span rest;
    DateTime *time;
    bool clock_only;
    Span numbers[3]; /* of the date, in the order written */
    size_t number_count;
    int named_month; /* 0 for none */
    HalfOfDay half;
    bool says_utc;
    const char *date_end; /* where the latest part of the date ends */
} DateTimeParser;

static bool is_zone_character(char c)
{
    return is_letter(c) || is_digit(c) || c == '/' || c == '_' || c == '+' || c == '-';
}

/* Includes the no-break spaces that JavaScript and Java put before AM and PM. */
static bool take_space(Span *text)
{
    return take_while(text, is_blank).size || take_text(text, "\u202f") || take_text(text, "\u00a0");
}

static HalfOfDay take_half_of_day(Span *text)
{
    Span rest = *text;
    HalfOfDay half = take_text(&rest, "am") || take_text(&rest, "a.m.")   ? HALF_AM
                     : take_text(&rest, "pm") || take_text(&rest, "p.m.") ? HALF_PM
                                                                          : HALF_NONE;
    if (!half || is_letter(peek(rest)))
        return HALF_NONE;
    *text = rest;
    return half;
}

static bool date_is_complete(const DateTimeParser *parser)
{
    return parser->time->has_date || parser->time->relative_day.size ||
           parser->number_count + (parser->named_month != 0) == 3 ||
           (parser->number_count == 2 && parser->numbers[0].size == 4 && parser->numbers[1].size == 3);
}

static bool date_is_begun(const DateTimeParser *parser)
{
    return parser->number_count || parser->named_month || date_is_complete(parser);
}

static void take_fraction(DateTimeParser *parser)
{
    Span rest = parser->rest;
    if ((take_char(&rest, '.') || take_char(&rest, ',')) && is_digit(peek(rest))) {
        parser->time->fraction = take_digits(&rest);
        parser->rest = rest;
    }
}

/* Reads 10:30 or 10:30:00.5. */
static bool take_clock(DateTimeParser *parser)
{
    DateTime *time = parser->time;
    if (time->has_clock)
        return false;
    time->has_clock = true;
    time->hour = take_small(&parser->rest);
    time->minute = take_char(&parser->rest, ':') ? take_small(&parser->rest) : -1;
    if (take_char(&parser->rest, ':')) {
        time->second = take_small(&parser->rest);
        take_fraction(parser);
    }
    return time->hour >= 0 && time->minute >= 0 && time->second >= 0;
}

/* Takes the digits of 10, 1030 or 103000 for the clock. Digits after the seconds are their fraction. */
static bool set_compact_clock(DateTimeParser *parser, Span digits)
{
    DateTime *time = parser->time;
    if (time->has_clock)
        return false;
    time->has_clock = true;
    bool has_seconds = digits.size >= 6;
    time->hour = (int)digits_value(take_bytes(&digits, MIN(digits.size, 2)));
    time->minute = (int)digits_value(take_bytes(&digits, MIN(digits.size, 2)));
    time->second = (int)digits_value(take_bytes(&digits, MIN(digits.size, 2)));
    time->fraction = digits;
    if (has_seconds && !digits.size)
        take_fraction(parser);
    return true;
}

/* Takes the digits of 20260715 for the date, and any more for the clock. */
static bool set_compact_date(DateTimeParser *parser, Span digits)
{
    if (date_is_begun(parser) || (digits.size != 8 && digits.size != 12 && digits.size != 14 && digits.size != 17))
        return false;
    parser->numbers[0] = take_bytes(&digits, 4);
    parser->numbers[1] = take_bytes(&digits, 2);
    parser->numbers[2] = take_bytes(&digits, 2);
    parser->number_count = 3;
    return !digits.size || set_compact_clock(parser, digits);
}

static bool take_number(DateTimeParser *parser)
{
    Span start = parser->rest, digits = take_digits(&parser->rest), after = parser->rest;
    if (digits.size <= 2 && peek(after) == ':') {
        parser->rest = start;
        return take_clock(parser);
    }
    take_space(&after);
    if (digits.size <= 2 && take_half_of_day(&after) && !memchr(after.data, ':', after.size)) /* 3 PM */
        return set_compact_clock(parser, digits);
    bool lone_clock = parser->clock_only && !date_is_begun(parser) && !memchr(start.data, ':', start.size);
    if ((digits.size == 4 || digits.size == 6) && (date_is_complete(parser) || lone_clock))
        return set_compact_clock(parser, digits);
    if (digits.size > 6)
        return set_compact_date(parser, digits);
    bool begins_iso_date = !date_is_begun(parser) && peek(parser->rest) == '-';
    if (date_is_complete(parser) || (digits.size > 4 && !begins_iso_date)) /* only there can a year be so long */
        return false;
    parser->numbers[parser->number_count++] = digits;
    after = parser->rest;
    if (is_one_of(take_while(&after, is_letter), "st nd rd th"))
        parser->rest = after;
    if (parser->named_month && date_is_complete(parser)) /* web servers log 15/Jul/2026:10:30:00 */
        take_char(&parser->rest, ':');
    parser->date_end = parser->rest.data;
    return true;
}

/* Reads +8, +0530, +05:30 or -00:25:21. Go prints the offset twice for a zone that has no abbreviation. */
static bool take_offset(DateTimeParser *parser)
{
    bool west = take_sign(&parser->rest);
    Span digits = take_digits(&parser->rest);
    if (!digits.size || digits.size > 6)
        return false;
    bool has_colons = digits.size <= 2;
    int offset = (int)digits_value(take_bytes(&digits, 2 - digits.size % 2)) * 3600;
    for (int unit = 60; unit; unit /= 60) {
        int count = (int)digits_value(take_bytes(&digits, MIN(digits.size, 2)));
        if (has_colons && take_char(&parser->rest, ':'))
            count = take_small(&parser->rest);
        if (count < 0 || count > 59)
            return false;
        offset += count * unit;
    }
    DateTime *time = parser->time;
    offset = west ? -offset : offset;
    if (time->has_offset && time->offset != offset)
        return false;
    time->has_offset = true;
    time->offset = offset;
    return true;
}

static bool set_day(DateTimeParser *parser, int64_t days_since_1970)
{
    if (days_since_1970 < date_to_days((Date){1, 1, 1}))
        return false;
    parser->time->has_date = true;
    parser->time->date = date_from_days(days_since_1970);
    return true;
}

/* Reads what follows the W of 2026-W29-3 or 2026W293. A week with no day stands for its Monday. */
static bool take_week(DateTimeParser *parser)
{
    Span digits = take_digits(&parser->rest);
    if (parser->number_count != 1 || parser->numbers[0].size != 4 || parser->named_month || digits.size < 2 ||
        digits.size > 3)
        return false;
    int year = (int)digits_value(parser->numbers[0]), week = (int)digits_value(take_bytes(&digits, 2));
    int day = digits.size ? (int)digits_value(digits) : take_char(&parser->rest, '-') ? take_small(&parser->rest) : 1;
    if (!year || day < 1 || day > 7)
        return false;
    /* 4 January is always in the first week, and a week belongs to the year of its Thursday. */
    int64_t fourth = date_to_days((Date){year, 1, 4}), since_monday = (fourth - date_to_days((Date){1, 1, 1})) % 7;
    int64_t monday = fourth - since_monday + (int64_t)(week - 1) * 7;
    parser->number_count = 0;
    return date_from_days(monday + 3).year == year && set_day(parser, monday + day - 1);
}

/* Reads what follows a letter that introduces a number: T for the clock, W for a week, or J for a Julian day. */
static bool take_labelled_number(DateTimeParser *parser, Span label)
{
    if (span_is_like(label, "w"))
        return take_week(parser);
    Span after = parser->rest, digits = take_digits(&after);
    if (span_is_like(label, "t") && peek(after) == ':')
        return take_clock(parser);
    parser->rest = after;
    if (span_is_like(label, "t"))
        return digits.size % 2 == 0 && digits.size <= 6 && set_compact_clock(parser, digits);
    return !date_is_begun(parser) && digits.size <= 8 && set_day(parser, digits_value(digits) - JULIAN_DAY_OF_1970);
}

/* From 1; 0 if the word is no month. */
static int month_named(Span word)
{
    static const char *const MONTHS[] = {
        "jan january", "feb february", "mar march",          "apr april",   "may",          "jun june",
        "jul july",    "aug august",   "sep sept september", "oct october", "nov november", "dec december"};
    for (size_t i = 0; i < COUNT_OF(MONTHS); i++)
        if ((word.data[0] | 0x20) == MONTHS[i][0] && is_one_of(word, MONTHS[i]))
            return (int)i + 1;
    return 0;
}

static bool take_word(DateTimeParser *parser)
{
    static const char WITHOUT_EFFECT[] = "mon tue wed thu fri sat sun monday tuesday wednesday thursday friday "
                                         "saturday sunday tues weds thur thurs at on of ad t";
    DateTime *time = parser->time;
    Span start = parser->rest, word = take_while(&parser->rest, is_letter);
    int month = month_named(word);
    if (month) {
        bool fits = !parser->named_month && !date_is_complete(parser);
        parser->named_month = month;
        parser->date_end = parser->rest.data;
        return fits;
    }
    if (is_one_of(word, "t w j") && is_digit(peek(parser->rest)))
        return take_labelled_number(parser, word);
    if (is_one_of(word, "z utc gmt ut uct zulu")) { /* an offset may follow, as in GMT+8, which is east */
        parser->says_utc = true;
        return word.size > 1 || (peek(parser->rest) != '+' && peek(parser->rest) != '-');
    }
    if (is_one_of(word, WITHOUT_EFFECT)) {
        take_char(&parser->rest, '.');
        return true;
    }
    if (span_is_like(word, "bc")) {
        time->before_christ = true;
        return true;
    }
    if (span_is_like(word, "allballs")) { /* PostgreSQL's word for midnight in UTC */
        parser->says_utc = true;
        return set_compact_clock(parser, SPAN("00"));
    }
    if (is_one_of(word, "today tomorrow yesterday")) {
        bool fits = !date_is_begun(parser);
        time->relative_day = word;
        return fits;
    }
    if (span_is(word, "m") && time->has_offset && take_char(&parser->rest, '=')) { /* Go's monotonic clock */
        take_sign(&parser->rest);
        return take_digits(&parser->rest).size && take_char(&parser->rest, '.') && take_digits(&parser->rest).size;
    }
    bool fits = !time->zone.size;
    parser->rest = start;
    time->zone = take_while(&parser->rest, is_zone_character);
    return fits;
}

/* Reads a suffix of RFC 9557: [Europe/Paris], [+02:00], or a tag, which may be ignored unless it has a "!". */
static bool take_suffix(DateTimeParser *parser)
{
    if (!memchr(parser->rest.data, ']', parser->rest.size))
        return false;
    Span inside = span_cut(&parser->rest, ']');
    bool critical = take_char(&inside, '!');
    if (memchr(inside.data, '=', inside.size))
        return !critical || is_one_of(inside, "u-ca=iso8601 u-ca=gregory");
    if (parser->time->has_offset || parser->says_utc)
        return inside.size;
    bool fits = inside.size && !parser->time->zone.size;
    parser->time->zone = inside;
    return fits;
}

/* After an offset, parentheses hold a comment, as in JavaScript and RFC 5322. Elsewhere they mean nothing. */
static bool take_parenthesis(DateTimeParser *parser)
{
    const char *end = memrchr(parser->rest.data, ')', parser->rest.size);
    if (end && (parser->time->has_offset || parser->says_utc))
        take_bytes(&parser->rest, (size_t)(end - parser->rest.data));
    return end;
}

static bool take_part(DateTimeParser *parser)
{
    Span *rest = &parser->rest;
    char first = peek(*rest);
    bool follows_date = rest->data == parser->date_end;
    if (is_digit(first))
        return take_number(parser);
    HalfOfDay half = parser->half ? HALF_NONE : take_half_of_day(rest);
    if (half) {
        parser->half = half;
        return true;
    }
    if (is_letter(first))
        return take_word(parser);
    if (follows_date && (take_char(rest, '/') || take_char(rest, '.') || take_char(rest, '_')))
        return true;
    if (follows_date && first == '-' && !date_is_complete(parser))
        return take_char(rest, '-');
    if (first == '+' || first == '-') /* in 2026-07-15-10:30 it could be an offset or the clock */
        return (first == '+' || !follows_date || parser->time->has_clock) && take_offset(parser);
    if (take_char(rest, '['))
        return take_suffix(parser);
    if (take_char(rest, '('))
        return take_parenthesis(parser);
    return take_space(rest) || take_char(rest, ',') || take_char(rest, ')');
}

/* As in PostgreSQL, a year of one or two digits lies between 1970 and 2069. */
static int year_of(const DateTimeParser *parser, Span digits)
{
    int year = (int)digits_value(digits);
    return digits.size > 2 || parser->time->before_christ ? year : year + (year < CENTURY_PIVOT ? 2000 : 1900);
}

/* Gives the date's numbers their meaning. A year comes first only if it has three digits or more. */
static DateTimeStatus settle_date(DateTimeParser *parser, DateOrder order)
{
    DateTime *time = parser->time;
    if (!parser->number_count && !parser->named_month) /* a week or a Julian day has settled its own year */
        return time->before_christ ? DATETIME_UNKNOWN : DATETIME_VALID;
    if (!date_is_complete(parser))
        return DATETIME_INCOMPLETE;
    const Span *numbers = parser->numbers;
    int first = (int)digits_value(numbers[0]), second = (int)digits_value(numbers[1]);
    bool year_first = numbers[0].size > 2;
    int year = year_of(parser, numbers[year_first ? 0 : parser->number_count - 1]);
    if (year < 1 || year > (time->before_christ ? MAX_YEAR_BEFORE_CHRIST : MAX_YEAR))
        return DATETIME_IMPOSSIBLE;
    if (parser->named_month)
        time->date = (Date){year, parser->named_month, year_first ? second : first};
    else if (parser->number_count == 2) /* the day of the year */
        time->date = date_from_days(date_to_days((Date){year, 1, 1}) + second - 1);
    else if (year_first)
        time->date = (Date){year, second, (int)digits_value(numbers[2])};
    else if (order)
        time->date = order == DATE_ORDER_DMY ? (Date){year, second, first} : (Date){year, first, second};
    else
        return DATETIME_NEEDS_ORDER;
    time->has_date = true;
    /* The leap years before Christ are 1, 5, 9 and so on. */
    Date checked = {time->before_christ ? year + 399 : year, time->date.month, time->date.day};
    if (time->date.year == year && date_exists(checked))
        return DATETIME_VALID;
    return year_first || parser->named_month ? DATETIME_IMPOSSIBLE : DATETIME_WRONG_ORDER;
}

/* 24:00 and a leap second exist, but nothing later in the day. */
static bool settle_clock(const DateTimeParser *parser)
{
    DateTime *time = parser->time;
    if (parser->half && (!time->has_clock || time->hour > 12))
        return false;
    if (parser->half)
        time->hour = time->hour % 12 + (parser->half == HALF_PM ? 12 : 0);
    time->fraction.size = MIN(time->fraction.size, 9);
    int seconds = time->hour * 3600 + time->minute * 60 + time->second + (digits_value(time->fraction) != 0);
    return time->minute <= 59 && time->second <= 60 && seconds <= 24 * 3600;
}

static bool looks_like_zone(Span word)
{
    return peek(word) >= 'A' && peek(word) <= 'Z' && (word.size <= strlen("CHADT") || zone_find(word));
}

DateTimeStatus datetime_parse(Span text, DateOrder order, bool clock_only, DateTime *time)
{
    *time = (DateTime){0};
    if (peek(text) == '[' && text.data[text.size - 1] == ']') /* as in a log */
        text = (Span){text.data + 1, text.size - 2};
    DateTimeParser parser = {.rest = text, .time = time, .clock_only = clock_only};
    while (parser.rest.size)
        if (!take_part(&parser))
            return DATETIME_UNKNOWN;
    if (parser.says_utc && time->zone.size)
        return DATETIME_UNKNOWN;
    /* Beside an offset, as Go prints it, an abbreviation is not looked up. Still, no other word may pass for one. */
    if (time->has_offset && time->zone.size && !looks_like_zone(time->zone))
        return DATETIME_UNKNOWN;
    time->has_offset |= parser.says_utc;
    if (!settle_clock(&parser) || abs(time->offset) > MAX_OFFSET)
        return DATETIME_IMPOSSIBLE;
    return settle_date(&parser, order);
}
