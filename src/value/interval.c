/*
 * Converts values for interval columns. Each part of the cell has its sign and its unit, so neither IntervalStyle nor
 * the way of writing can change its meaning.
 */
#include "duration.h"
#include "kinds.h"

#include <inttypes.h>

enum { VERSION_WITH_INFINITE_INTERVALS = 170000 };

static bool fits_32_bits(Int128 value)
{
    return value >= INT32_MIN && value <= INT32_MAX;
}

bool value_convert_interval(Conversion *conversion, Span *cell)
{
    if (conversion->database->server_version >= VERSION_WITH_INFINITE_INTERVALS &&
        is_one_of(*cell, "infinity -infinity +infinity"))
        return true;
    Duration duration;
    DurationStatus status = duration_parse(*cell, conversion->column->interval_fields, &duration);
    if (status == DURATION_UNCLEAR_SIGN)
        return value_refuse(conversion, "22007", *cell,
                            "has a minus that may cover one part or all; write it as -1h30m, or give each part a sign");
    if (status != DURATION_VALID)
        return value_refuse(conversion, "22007", *cell,
                            "is not valid for type interval; write it as P3DT4H, 1h30m or 3 days 04:00:00");
    bool negative = duration.nanoseconds < 0;
    Int128 rounded = ((negative ? -duration.nanoseconds : duration.nanoseconds) + 500) / 1000;
    if (!fits_32_bits(duration.months) || !fits_32_bits(duration.days) || rounded > INT64_MAX)
        return value_refuse_range(conversion, *cell);
    Micros time = (Micros)rounded;
    SCOPED(Buffer) text = {0};
    if (duration.months || duration.days)
        buffer_printf(&text, "%+d mon %+d d ", (int)duration.months, (int)duration.days);
    buffer_printf(&text, "%c%" PRId64 ":%02d:%02d", negative && time ? '-' : '+', time / HOUR,
                  (int)(time / MINUTE % 60), (int)(time / SECOND % 60));
    if (time % SECOND)
        buffer_printf(&text, ".%06d", (int)(time % SECOND));
    *cell = arena_copy(conversion->arena, buffer_span(&text));
    return true;
}
