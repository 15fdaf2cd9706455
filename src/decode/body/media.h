/* Content-Type, and other headers of the form "value; name=parameter". */
#pragma once

#include "util/error.h"
#include "util/span.h"

typedef enum { MEDIA_JSON, MEDIA_NDJSON, MEDIA_CSV, MEDIA_TSV, MEDIA_FORM, MEDIA_MULTIPART, MEDIA_UNLABELLED } Media;

#define MEDIA_TYPE_HINT                                                                                                \
    "set Content-Type to application/json, application/x-ndjson, text/csv, text/tab-separated-values or "              \
    "application/x-www-form-urlencoded"

/* Fails with ERROR_MEDIA_TYPE. */
bool media_of_type(Span content_type, Media *media, Error *err);
/* The parameter's value without its quotes. It has no data if the header lacks the parameter. */
Span header_parameter(Span header, const char *name);
