/* What the files of this module share. Queues are opened and changed by one thread at a time. */
#pragma once

#include "queue/gate.h"
#include "queue/process.h"

enum { MAX_QUEUES = 4096 };

typedef VECTOR(PostParts) HeldPosts;

typedef struct {
    /* Held while the state changes, and across an append. Taken in the order of the queues, and before a spool's. */
    pthread_mutex_t lock;
    _Atomic GateState state;
    HeldPosts held; /* under lock: those that came while it was closed */
} Gate;

struct Queue {
    char *name;
    size_t index;
    Process *process;
    _Atomic(Spool *) spools[STORE_KINDS];
    _Atomic uint64_t version;
    atomic_bool paused;
    atomic_bool blocked; /* whether it has any of `reasons`; written under lock */
    atomic_int waiters, workers;
    _Atomic int64_t dropped, waiting_bytes;
    Gate gate;

    pthread_mutex_t lock;
    QueueView *view;             /* under lock */
    char *reasons[BLOCK_CAUSES]; /* under lock */
};

/* A queue without a gate behaves as one whose gate leads to its own store. */
static inline GateState queue_gate_in_view(const Queue *queue, const QueueView *view)
{
    return queue_has_gate(view) ? queue->gate.state : GATE_OWN;
}

Queues *queues_new(void);
/* Frees each queue too. */
void queues_free(Queues *queues);
void queues_add(Queues *queues, Queue *queue);

Queue *queue_new(const char *name, size_t index, Process *process);
void queue_free(Queue *queue);
/* Opens its lanes in that store, unless they are open. */
bool queue_open_spool(Queue *queue, const Config *config, StoreKind kind, Error *err);
/* Takes its settings from the configuration, or retires if it has none there. */
void queue_configure(Queue *queue, Config *config);

typedef struct {
    char text[32];
} StateName;

/* The name of one of its state files. */
StateName queue_state_name(const Queue *queue, const char *kind);

/* The gate's state file has this text, or none. */
#define GATE_STATE "gate"
#define GATE_SHARED_TEXT "shared"
