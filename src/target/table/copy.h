/* Encodes rows in COPY's text format. */
#pragma once

#include "util/buffer.h"

/* Adds one line. There is at least one cell; one without data is NULL. */
void copy_add_row(Buffer *out, const Span *cells, size_t count);
