/* Times that are sent as numbers. */
#pragma once

#include "job/options.h"

typedef struct {
    char text[sizeof "2026-01-02T03:04:05.678901Z"];
} EpochText;

/* As RFC 3339, rounded to microseconds. False if the text is no number, or no time from the year 1 to 9999. */
bool epoch_format(Span number, EpochUnit unit, EpochText *time);
