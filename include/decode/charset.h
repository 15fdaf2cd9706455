/* Text in a declared charset, to UTF-8. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

typedef struct Charset Charset;

/* Whether a declared name, which may be empty, means UTF-8. */
bool charset_is_utf8(Span name);
/* Fails with ERROR_MEDIA_TYPE for a name that iconv does not know. */
Charset *charset_open(Span name, Error *err);
void charset_close(Charset *charset);
DEFINE_AUTO(Charset, charset_close)

/*
 * Moves `in` to the end of `out`. Unless `last`, a character that is cut short stays in `in`. Fails with
 * ERROR_UNREADABLE, having converted all that comes before the fault.
 */
bool charset_convert(Charset *charset, Span *in, bool last, Buffer *out, Error *err);
