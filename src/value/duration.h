/* Parses a length of time, in any of the spellings that docs/values.md lists. */
#pragma once

#include "value/numeral.h"

/* As in PostgreSQL, the three are kept apart, because months and days vary in length. */
typedef struct {
    Int128 months, days, nanoseconds;
} Duration;

typedef enum {
    DURATION_VALID,
    DURATION_UNKNOWN,      /* it is in no known spelling */
    DURATION_UNCLEAR_SIGN, /* its minus may cover the first part or all of them */
} DurationStatus;

/* `fields` are those of the column's type, such as "day to hour", or empty. They give a bare number its unit. */
DurationStatus duration_parse(Span text, const char *fields, Duration *duration);
