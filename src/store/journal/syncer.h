/* Writes and syncs the groups of many journals together. A process has one for its disk and one for memory. */
#pragma once

#include "util/error.h"

typedef struct Syncer Syncer;

/* `data_dir` is NULL for memory, and must outlive it. Its journals can be opened once this has succeeded. */
Syncer *syncer_open(const char *data_dir, Error *err);
/* After its journals are closed. */
void syncer_close(Syncer *syncer);
