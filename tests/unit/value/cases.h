/* Tables of values, each with the cell that it must become. The answers are PostgreSQL's, or those of docs/values.md.
 */
#pragma once

#include "value/value.h"

#include "../run.h"

#include <limits.h>

/* clang-format off */
#define COLUMN(class, ...) {.type = (class), .type_name = #class, .delimiter = ',', __VA_ARGS__}
/* clang-format on */

typedef enum { AS_STRING, AS_JSON, AS_CSV, AS_FORM } SentAs;

typedef struct {
    const Column *column;
    const char *sent;
    const char *cell; /* NULL for NULL. After "!": the sqlstate of the refusal, and optionally a part of its message */
    SentAs as;        /* AS_STRING: `sent` is the content of a JSON string */
    JobOptions options;
    const DatabaseTraits *database; /* NULL: PostgreSQL 15, with dollars */
    ReadMode read_mode;
} ValueCase;

void check_value(const ValueCase *value);
