/* Recognises plain ISO dates and times. Leap seconds and other rare cases are left to datetime.c. */
#include "value/iso_time.h"

#include "util/take.h"
#include "value/calendar.h"

static bool is_below(int number, int limit)
{
    return number >= 0 && number < limit;
}

static bool take_date(Span *text)
{
    Span year = take_digits(text);
    char separator = peek(*text);
    if (year.size != 4 || (separator != '-' && separator != '/' && separator != '.'))
        return false;
    take_char(text, separator);
    int month = take_small(text), day = take_char(text, separator) ? take_small(text) : -1;
    return date_exists((Date){(int)digits_value(year), month, day});
}

static bool take_clock(Span *text)
{
    if (!is_below(take_small(text), 24) || !take_char(text, ':') || !is_below(take_small(text), 60))
        return false;
    if (!take_char(text, ':'))
        return true;
    return is_below(take_small(text), 60) && (!take_char(text, '.') || is_below((int)take_digits(text).size - 1, 9));
}

static bool is_offset(Span text)
{
    if (span_is(text, "Z"))
        return true;
    take_char(&text, ' ');
    if (!take_char(&text, '+') && !take_char(&text, '-'))
        return false;
    Span digits = take_digits(&text);
    if (digits.size != 2 && digits.size != 4)
        return false;
    int minutes =
        digits.size == 2 && take_char(&text, ':') ? take_small(&text) : (int)digits_value(span_from(digits, 2));
    return digits_value((Span){digits.data, 2}) < 16 && is_below(minutes, 60) && !text.size;
}

bool iso_time_parse(Span text, Span *local)
{
    const char *start = text.data;
    if (!take_date(&text) || (text.size && !((take_char(&text, 'T') || take_char(&text, ' ')) && take_clock(&text))))
        return false;
    *local = span_between(start, text.data);
    return !text.size || is_offset(text);
}
