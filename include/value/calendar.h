/* The Gregorian calendar, from the year 1 on. gmtime_r and timegm are avoided because they take a global lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int year, month, day;
} Date;

/* The arithmetic counts in eras of 400 years. Its years begin on 1 March, which puts the leap day last. */
enum { DAYS_IN_ERA = 146097, DAYS_FROM_YEAR_0_TO_1970 = 719468 };

static inline bool date_exists(Date date)
{
    static const int DAYS[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);
    return date.year >= 1 && date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= DAYS[date.month - 1] + (date.month == 2 && leap);
}

/* Days since 1 January 1970. */
static inline int64_t date_to_days(Date date)
{
    int64_t year = date.year - (date.month <= 2);
    int64_t in_year = (153 * (date.month > 2 ? date.month - 3 : date.month + 9) + 2) / 5 + date.day - 1;
    return year * 365 + year / 4 - year / 100 + year / 400 + in_year - DAYS_FROM_YEAR_0_TO_1970;
}

static inline Date date_from_days(int64_t days_since_1970)
{
    uint32_t days = (uint32_t)(days_since_1970 + DAYS_FROM_YEAR_0_TO_1970), in_era = days % DAYS_IN_ERA;
    uint32_t year = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146096) / 365;
    uint32_t in_year = in_era - (365 * year + year / 4 - year / 100);
    uint32_t month = (5 * in_year + 2) / 153;
    return (Date){(int)(days / DAYS_IN_ERA * 400 + year + (month >= 10)), (int)(month < 10 ? month + 3 : month - 9),
                  (int)(in_year - (153 * month + 2) / 5 + 1)};
}
