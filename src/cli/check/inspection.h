/* What `weir check` has found so far. Each finding is printed as a line that names the part being checked. */
#pragma once

#include "config/config.h"

typedef enum { SEVERITY_OK, SEVERITY_WARNING, SEVERITY_PROBLEM, SEVERITIES } Severity;

typedef struct {
    const Config *config;
    const char *part, *name; /* what is being tried; only some parts have names */
    int counts[SEVERITIES];
    bool is_refused; /* `weir serve` would take the configuration for wrong usage */
} Inspection;

/* The findings that follow are about this part. `name` may be NULL. */
void inspection_begin(Inspection *inspection, const char *part, const char *name);
void inspection_say(Inspection *inspection, Severity severity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Reports the error as a problem unless `passed`, which it returns. */
bool inspection_expect(Inspection *inspection, bool passed, const Error *err);
