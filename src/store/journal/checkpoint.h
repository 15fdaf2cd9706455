/* Moves what the write-ahead log holds into the segments. A segment that has been trimmed is passed over. */
#pragma once

#include "wal_format.h"

/* Writes each record to its segment, and syncs that. It may be repeated, also after a failure. */
bool checkpoint_write(const WalContents *contents, const char *data_dir, Error *err);
/* The same for what the log has now of the segment that lies between these bytes of the lane. */
bool checkpoint_segment(const char *data_dir, LaneId lane, uint64_t start, uint64_t end, Error *err);
/* Whether each record can be read from its segment, synced or not. */
bool checkpoint_is_readable(const WalContents *contents, const char *data_dir);
