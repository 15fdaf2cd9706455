/* Finds the header of a CSV body, and its delimiter. */
#pragma once

#include "decode/body.h"

/* Sets `header` and `delimiter` in the options unless they are given, and validates the header, if there is one. */
bool csv_detect_layout(Span body, bool tsv, const KnownColumns *columns, JobOptions *options, Error *err);
