/* The inside of an Intake. */
#pragma once

#include "ingest/post.h"
#include "queue/gate.h"
#include "table/binder.h"

/* One queue as one thread last saw it. */
typedef struct {
    Queue *queue;
    QueueView *view;
    Binder *binder;      /* NULL while the table is not known */
    JobOptions defaults; /* of a post that names none */
    Buffer stored_defaults;
} CachedQueue;

struct Intake {
    Process *process;
    size_t max_check;
    VECTOR(CachedQueue) cache; /* by the queues' indexes */
    Decoder *decoder;
    Arena row_arena;
    VECTOR(Spool *) unflushed; /* where jobs were submitted since the last flush; one may be listed twice */
};

/* Up to date, and valid until the next call. Fails with ERROR_NOT_FOUND for a retired queue. */
CachedQueue *intake_queue(Intake *intake, Queue *queue, Error *err);
