/* What the fuzz targets share. */
#pragma once

#include "decode/decode.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Asserts that the rows are the same when read from the end of any row, and when kept as JSON and read again. */
void check_rows(Span body, const JobOptions *options);
