/* Time, in microseconds. */
#pragma once

#include <stdint.h>

typedef int64_t Micros;

#define MILLISECOND ((Micros)1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_MAX

/* The time since 1970, for what is stored or shown. It can jump. */
Micros clock_wall(void);
/* The monotonic clock, for deadlines. */
Micros clock_monotonic(void);
/* Converts a deadline on the monotonic clock to a timeout for poll(), of at most an hour. */
int clock_poll_timeout(Micros deadline);

typedef struct {
    char text[40];
} Timestamp;
/* RFC 3339, in UTC, to the millisecond. */
Timestamp clock_format(Micros wall);
