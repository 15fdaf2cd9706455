/* Jobs, offsets in a lane, and job ids. */
#pragma once

#include "util/clock.h"
#include "util/span.h"
#include "util/vector.h"

/* Random, positive and LANE_ID_BITS wide. A job from weir.enqueue has lane 0. */
typedef int64_t LaneId;
typedef VECTOR(LaneId) LaneIds;
enum { LANE_ID_BITS = 58 };
/* A lane is sealed before it has this many jobs, so that a job's number fits in its id. */
#define LANE_MAX_JOBS ((uint64_t)UINT32_MAX)

LaneId lane_id_new(void);

/* A boundary between two jobs, as the jobs, rows and bytes that come before it in the lane. */
typedef struct {
    uint64_t jobs, rows, bytes;
} LaneOffset;

/*
 * How far a lane has been written to PostgreSQL: every job before `start`, and the first `row` rows of the job that
 * begins there. Those rows end at byte `offset` of its body.
 */
typedef struct {
    LaneOffset start;
    uint32_t row, offset;
} Position;

typedef struct {
    LaneOffset start, end; /* set by the store. start.jobs is the job's number */
    Micros accepted_at;
    uint32_t rows;
    Span options; /* see job_options_encode */
    Span body;    /* as sent, but decompressed and in UTF-8 */
    bool lost;    /* a placeholder for damaged jobs from start to end; `body` then says where their bytes are */
} Job;

typedef struct {
    LaneId lane;
    uint32_t number;
    uint32_t second; /* when it was accepted, since 1970 */
} JobId;

enum { UUID_LENGTH = 36 };
typedef struct {
    char text[UUID_LENGTH + 1];
} Uuid;

/* Whether the text is a UUID of any version. */
bool uuid_is_valid(Span text);

JobId job_id(LaneId lane, const Job *job);
Uuid job_id_format(JobId id);
/* False unless job_id_format could have made the text. Letter case is ignored. */
bool job_id_parse(Span text, JobId *id);
