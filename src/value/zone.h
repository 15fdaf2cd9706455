/* Time zones: their names in the system's tz database, and what abbreviations mean. Any thread may call these. */
#pragma once

#include "util/span.h"

#include <stdint.h>

/* The name as the tz database spells it, or NULL. Letter case is ignored. */
const char *zone_find(Span name);
/* Finds the offset, in seconds east, that the zone calls by this abbreviation within a year of a time since 1970. */
bool zone_uses_abbreviation(const char *zone, Span abbreviation, int64_t seconds, int *offset);

typedef enum {
    ABBREVIATION_UNKNOWN,
    ABBREVIATION_AMBIGUOUS,
    ABBREVIATION_FIXED,  /* it stands for one offset */
    ABBREVIATION_REGION, /* it stands for one region, whose offsets PostgreSQL knows */
} AbbreviationKind;

/* What an abbreviation means by itself. Sets `offset`, in seconds east, for ABBREVIATION_FIXED. */
AbbreviationKind abbreviation_find(Span abbreviation, int *offset);
