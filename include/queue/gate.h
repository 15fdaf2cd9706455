/*
 * Which store takes a queue's posts. It is the configured one, except that a queue which needs one order, and is kept
 * in each process's own store, sends them to PostgreSQL while other processes accept it too. Such a queue has a gate,
 * and maintenance turns it (sql/functions/claims.sql). Any thread.
 */
#pragma once

#include "queue/queue.h"

static inline bool queue_has_gate(const QueueView *view)
{
    return view->needs_one_order && !store_traits(view->settings->store).shared;
}

/* The spool that takes posts now. The view must have settings. */
Spool *queue_intake(Queue *queue, const QueueView *view);
/* As spool_append. Sets the spool to flush. */
bool queue_append(Queue *queue, const QueueView *view, Append *append, Spool **spool, Error *err);

/* One job of a post. */
typedef struct {
    Queue *queue;
    Append *append;
} PostPart;
typedef VECTOR(PostPart) PostParts;

/*
 * As spool_append_multi_queue. A queue may be named twice. While the gate of any of the queues leads to PostgreSQL, all
 * the jobs go there. Keeps no pointer to the list.
 */
bool queues_append(const PostParts *parts, Error *err);

typedef enum {
    GATE_OWN,    /* to the process's own store */
    GATE_SHARED, /* to PostgreSQL */
    GATE_CLOSED, /* posts wait for the next turn, which must come soon */
} GateState;

GateState queue_gate(Queue *queue);
/* Once it returns, no post goes the old way. The state is saved, in case PostgreSQL is away at the next start. */
void queue_turn_gate(Queue *queue, GateState state);
