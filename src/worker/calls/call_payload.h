/* What a callback is given, as a function or as a webhook, and when it is tried again. */
#pragma once

#include "config/config.h"
#include "db/calls.h"

/*
 * Appends one part of a JSON array of the job's rows, which for CSV can be many times the body's size. The first part
 * is at offset 0. Returns the offset of the next, or 0 after the last. A row that jsonb could not hold becomes a
 * string.
 */
uint32_t call_add_rows(const Call *call, uint32_t offset, Buffer *out);
void call_add_info(const Call *call, const char *worker, Buffer *out);

/* Uses an attempt. The next comes after the callback's backoff, or after `min_delay` if longer. NEVER: there is none.
 */
bool call_record_failure(Pg *pg, const CallbackConfig *callback, const Call *call, const char *reason, Micros min_delay,
                         Error *err);
