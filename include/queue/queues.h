/* The queues of a process, retired ones included. The list only grows, so any thread reads it without a lock. */
#pragma once

#include "queue/queue.h"

typedef struct Queues Queues;

size_t queues_count(const Queues *queues);
/* The queue with this queue_index. */
Queue *queues_at(const Queues *queues, size_t index);
/* NULL if there is none, or if it is a callback's: users cannot name those. */
Queue *queues_find(const Queues *queues, Span name);
Queue *queues_find_any(const Queues *queues, Span name);
