/* Parses a date, a time of day or both, in any of the spellings that docs/values.md lists. */
#pragma once

#include "job/options.h"
#include "value/calendar.h"

typedef struct {
    bool has_date, has_clock, has_offset;
    Date date;
    bool before_christ;
    Span relative_day; /* today, tomorrow or yesterday, in place of a date */
    int hour, minute, second;
    Span fraction; /* the digits after the second's point */
    int offset;    /* in seconds east of Greenwich */
    Span zone;     /* an unchecked name or abbreviation. An offset takes precedence */
} DateTime;

typedef enum {
    DATETIME_VALID,
    DATETIME_UNKNOWN,     /* it is in no known spelling */
    DATETIME_INCOMPLETE,  /* the date lacks a part */
    DATETIME_IMPOSSIBLE,  /* no such day, time or offset exists */
    DATETIME_NEEDS_ORDER, /* it depends on date_order, which is not set */
    DATETIME_WRONG_ORDER, /* the day does not exist in that date_order */
} DateTimeStatus;

/* With `clock_only`, for a column that has no date, four or six digits at the start are a time of day. */
DateTimeStatus datetime_parse(Span text, DateOrder order, bool clock_only, DateTime *time);
