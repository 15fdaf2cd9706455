/* For the drivers: multi-queue appends that share a write. In a list, the first part's message stands for each. */
#pragma once

#include "driver.h"

/* The parts that go to one spool. */
typedef struct {
    Spool *spool;
    AppendGroup group;
} SpoolParts;

typedef struct {
    VECTOR(Append *) firsts;
    VECTOR(SpoolParts) shares;
} MultiQueueBatch;

/* Takes appends off the list until they reach `max_bytes`: at least one, if any waits. */
MultiQueueBatch multi_queue_batch_take(MessageList *waiting, size_t max_bytes);
void multi_queue_batch_free(MultiQueueBatch *batch);
DEFINE_SCOPED(MultiQueueBatch, multi_queue_batch_free)

/* Sends every part back as not stored. Takes the spools' locks. */
void multi_queue_fail(Append *first, const Error *err);
