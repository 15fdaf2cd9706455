/*
 * Records how far a file was sent, in the user's state directory. It is the chunks' idempotency keys that prevent a
 * second write. The checkpoint only tells a later run when they no longer would: the file has changed, or the keys have
 * expired.
 */
#pragma once

#include "chunks.h"
#include "util/file.h"

/* The last chunk that weir may have accepted. */
typedef struct {
    uint64_t chunks; /* the number of chunks up to and including it */
    InputDigest key;
    uint64_t line; /* of its last row */
} SentExtent;

typedef struct {
    Buffer directory; /* empty if checkpoints cannot be saved */
    InputDigest name;
    Micros started_at;
    int64_t salt; /* mixed into the keys; --again makes it random, so that they are new */
    SentExtent sent;
    Halvings halvings;
    bool finished;
} SendCheckpoint;

/* Loads the checkpoint of this name, if there is one, into a zeroed struct. */
bool checkpoint_load(SendCheckpoint *checkpoint, InputDigest name, Error *err);
/* After one failure, later calls do nothing and succeed. */
bool checkpoint_save(SendCheckpoint *checkpoint, Error *err);
void checkpoint_free(SendCheckpoint *checkpoint);
DEFINE_SCOPED(SendCheckpoint, checkpoint_free)
