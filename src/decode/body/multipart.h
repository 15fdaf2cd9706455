/*
 * Splits multipart/form-data (RFC 7578) into its parts. libmicrohttpd's parser is not used, because it works only on a
 * live connection's headers, and a body is decoded apart from that.
 */
#pragma once

#include "util/error.h"
#include "util/span.h"
#include "util/vector.h"

/* Points into the body. */
typedef struct {
    Span name;
    Span file_name; /* no data unless it is a file */
    Span content_type, content;
} Part;

typedef VECTOR(Part) Parts;

static inline void parts_free(Parts *parts)
{
    VECTOR_FREE(parts);
}
DEFINE_SCOPED(Parts, parts_free)

/* Leaves out a file input for which no file was chosen. Fails with ERROR_UNREADABLE. */
bool multipart_split(Span body, Span boundary, Parts *parts, Error *err);
