/* Takes the rows that match a pattern out of a job's body. What is left is a JSON array, with options to suit. */
#pragma once

#include "../failed/row_pattern.h"

/* Zero is empty. */
typedef struct {
    Buffer body, options;
    uint32_t offset;       /* the place in the new body that the given offset has become */
    int64_t erased;        /* rows in all, */
    int64_t erased_beyond; /* and those of them that lay beyond the offset */
} FilteredBody;

void filtered_body_free(FilteredBody *filtered);
DEFINE_SCOPED(FilteredBody, filtered_body_free)

/* `options` are in their stored form, and `offset` is 0 or the end of a row. Fails if the body cannot be read. */
bool body_filter(const RowPattern *pattern, Span options, Span body, uint32_t offset, FilteredBody *filtered,
                 Error *err);
