/*
 * The files of a journal.
 *
 *     ORDINAL-ID/                  a lane
 *         JOBS-ROWS-BYTES.v1       a segment: the records from that offset on, and perhaps zeros after them
 *         position                 how far the lane was last known to be written; never synced
 *         decisions-NUMBER         see decisions.h
 *
 * A segment ends where the next begins, whatever its file holds. So an empty last segment seals the lane.
 */
#pragma once

#include "job/job.h"
#include "util/file.h"

typedef struct {
    uint64_t ordinal;
    LaneId id;
} LaneName;
typedef VECTOR(LaneName) LaneNames;
typedef VECTOR(LaneOffset) LaneOffsets;

Path layout_lane(const char *journal, LaneName name);
Path layout_segment(const char *lane, LaneOffset start);

/* Oldest first. A journal that does not exist has none. */
bool layout_list_lanes(const char *journal, LaneNames *names, Error *err);
/* The starts of the segments, in order. Fails if one is of a newer format. */
bool layout_list_segments(const char *lane, LaneOffsets *starts, Error *err);

/* Zero if there is no usable hint. */
LaneOffset layout_load_hint(const char *lane);
bool layout_save_hint(const char *lane, LaneOffset position, Error *err);
/* Removes a lane that has at most the one segment left. */
bool layout_remove_lane(const char *lane, LaneOffset last_segment, Error *err);
