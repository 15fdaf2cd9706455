/* Jobs that are stored together, as one entry of a stream. For a server's thread, which holds no lock. */
#pragma once

#include "shard.h"

enum { GROUP_MAX_BYTES = 1 << 20 }; /* its last job may pass this */

/* Zero is empty. */
typedef struct {
    Buffer records; /* numbered from zero, since only the server knows where they will lie */
    LaneOffset size;
    Micros accepted_at;
    uint64_t ring; /* the fingerprint that the server must follow, or 0 */
    LaneId lane;   /* with `start`, where it was stored */
    LaneOffset start;
} RecordGroup;

void group_free(RecordGroup *group);
DEFINE_SCOPED(RecordGroup, group_free)

/* Sets the job's offsets, relative to the group. */
void group_add(RecordGroup *group, Job *job);
/* Chooses a lane, and adds the first argument of the script's `append` and `move`. */
void group_describe(Shard *shard, const RecordGroup *group, Buffer *out);
/* Reads from their reply where the group was stored, and makes its jobs visible to workers. */
bool group_read_reply(Shard *shard, RecordGroup *group, const redisReply *reply, Error *err);
