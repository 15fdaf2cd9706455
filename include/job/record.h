/* A job as a store keeps it. */
#pragma once

#include "job/job.h"
#include "util/buffer.h"

enum { RECORD_HEADER_SIZE = 48 };

size_t record_size(const Job *job);
/* Adds the record for a job that begins at `job->start`, and sets `job->end`. */
void record_encode(Job *job, LaneId lane, Buffer *out);

typedef enum { RECORD_INTACT, RECORD_SHORT, RECORD_BROKEN } RecordState;

/*
 * Reads the record at the start of `bytes`, which lie at byte `at` of the lane. The job points into them.
 * RECORD_SHORT means that more bytes are needed: up to `job->end.bytes`. A header alone gives `accepted_at`.
 */
RecordState record_decode(Span bytes, LaneId lane, uint64_t at, Job *job);
/* The offset of the first place where a record could begin, or the size if there is none. */
size_t record_seek(Span bytes);
