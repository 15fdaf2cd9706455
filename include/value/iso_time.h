/* The fast path for the usual spelling of a time, which PostgreSQL can be given as it is. */
#pragma once

#include "util/span.h"

/*
 * Whether the text is 2026-01-02[ 03:04[:05[.678]][offset]], which every DateStyle reads alike, and is sure to be
 * valid. If so, `local` is the text without its offset.
 */
bool iso_time_parse(Span text, Span *local);
