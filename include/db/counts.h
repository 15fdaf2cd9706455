/* The counts of a queue or a group. Their names are the same in SQL and in replies. */
#pragma once

#include "db/call.h"

#include <cjson/cJSON.h>

/* The kinds from COUNT_PENDING to COUNT_FORGOTTEN add up to COUNT_ACCEPTED. */
typedef enum {
    COUNT_ACCEPTED,
    COUNT_PENDING,
    COUNT_DELAYED,
    COUNT_WRITTEN,
    COUNT_SKIPPED,
    COUNT_FAILED,
    COUNT_EXPIRED,
    COUNT_CANCELLED,
    COUNT_FORGOTTEN,
    COUNT_DROPPED,
    ROW_COUNTS, /* those above count rows, and users see them */
    COUNT_WAITING_BYTES = ROW_COUNTS,
    COUNT_KINDS,
} CountKind;

typedef struct {
    const char *name;
    const char *metric, *metric_type, *help;
} CountInfo;
extern const CountInfo COUNTS[COUNT_KINDS];

typedef struct {
    int64_t of[COUNT_KINDS];
} Counts;

/* Adds a row with the columns `name` and `amount`. */
void counts_add_row(Counts *counts, DbRow row);
/* The rows that are accepted and in no other count. */
int64_t counts_unaccounted(const Counts *counts);
/* An object with the kinds before `end`. */
cJSON *counts_to_json(const Counts *counts, CountKind end);
