/* Encodes rows in COPY's binary format, which saves the server from parsing lines, numbers and times. */
#pragma once

#include "plan.h"

/*
 * Replaces `out` with the encoded run. Returns false if a column's type or a value's spelling is not supported here;
 * the caller then uses the text format.
 */
bool binary_encode_run(const Destination *destination, const StepRun *run, Span *scratch, Buffer *out);
