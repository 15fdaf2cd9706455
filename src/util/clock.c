/* Reads the system's clocks, and formats times. */
#include "util/clock.h"

#include "util/memory.h"

#include <stdio.h>
#include <time.h>

static Micros read_clock(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

Micros clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

Micros clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int clock_poll_timeout(Micros deadline)
{
    Micros left = deadline - clock_monotonic();
    return left <= 0 ? 0 : (int)((MIN(left, HOUR) + MILLISECOND - 1) / MILLISECOND);
}

Timestamp clock_format(Micros wall)
{
    Timestamp stamp;
    struct tm parts;
    time_t seconds = wall / SECOND;
    size_t size = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(stamp.text + size, sizeof stamp.text - size, ".%03dZ", (int)(wall % SECOND / MILLISECOND));
    return stamp;
}
