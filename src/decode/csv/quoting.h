/* Decides whether tab-separated text has quoting. Spreadsheets write it with, and most other programs without. */
#pragma once

#include "job/options.h"

/*
 * May set `quote`, if that is unset. Fails with ERROR_UNREADABLE if both readings are valid and give different rows. A
 * body that is labelled as CSV, and not as `tsv`, is taken to have quoting unless that joins lines.
 */
bool csv_detect_quoting(Span body, bool tsv, JobOptions *options, Error *err);
