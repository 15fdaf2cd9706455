/*
 * The filter contains=JSON. A row matches as it would for PostgreSQL's @>, but its own keys and values are compared as
 * a table reads them, so that it does not matter how the row was sent: "User Id" is user_id, and "7" is 7. A line that
 * could not be read as a row has no keys, and matches if it has every value of the pattern as a word.
 */
#pragma once

#include "config/config.h"
#include "decode/json.h"

enum { ROW_PATTERN_MAX_BYTES = 4096 };

typedef struct {
    Field object;
    Names aliases;
} RowPattern;

/* Fails with ERROR_USAGE unless the text is an object with a member. It points into the text and `queue` (optional). */
bool row_pattern_parse(const char *text, const QueueConfig *queue, RowPattern *pattern, Error *err);
/* `row` is JSON, as row_add_json makes it. */
bool row_pattern_matches(const RowPattern *pattern, Span row);
/* For text that is no row. */
bool row_pattern_matches_text(const RowPattern *pattern, Span text);

/* Whether the names are equal but for case, spaces, hyphens and underscores. */
bool row_keys_are_alike(Span a, Span b);
bool row_has_key(const Field *object, Span name, Arena *arena);
