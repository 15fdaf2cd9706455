/* Keeps what a batch has decided in the queue's stores, and finds it again: see store/decisions.h. */
#pragma once

#include "step.h"

/* Sets `earlier` for the jobs whose verdict at `now` can depend on it. */
bool replay_recall(const BatchContext *batch, BatchJobs *jobs, Micros now, Error *err);
/* Call these right after the commit, before any client is told. They log a failure. */
void replay_note_batch(const BatchContext *batch, const BatchJobs *jobs, const Chunk *chunk, const Recorded *recorded);
void replay_note(Queue *queue, Decisions *decisions);
