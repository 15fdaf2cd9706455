/* A list of queues, with a hash table of their names. */
#include "queue_private.h"

#include <assert.h>
#include <xxhash.h>

enum { TABLE_SIZE = 2 * MAX_QUEUES };

struct Queues {
    _Atomic size_t count; /* a queue is whole before it is counted */
    Queue *list[MAX_QUEUES];
    _Atomic(Queue *) by_name[TABLE_SIZE]; /* with linear probing */
};

Queues *queues_new(void)
{
    return NEW(Queues);
}

void queues_free(Queues *queues)
{
    for (size_t i = 0; i < queues->count; i++)
        queue_free(queues->list[i]);
    free(queues);
}

/* The slot that has the name, or else the free one that would get it. */
static size_t find_slot(const Queues *queues, Span name, Queue **found)
{
    size_t slot = XXH3_64bits(name.data, name.size) % TABLE_SIZE;
    while ((*found = queues->by_name[slot]) && !span_is(name, queue_name(*found)))
        slot = (slot + 1) % TABLE_SIZE;
    return slot;
}

void queues_add(Queues *queues, Queue *queue)
{
    Queue *namesake;
    size_t slot = find_slot(queues, span_of(queue_name(queue)), &namesake);
    assert(!namesake && queue_index(queue) == queues->count && queues->count < MAX_QUEUES);
    queues->list[queues->count] = queue;
    queues->count++;
    queues->by_name[slot] = queue;
}

Queue *queues_find_any(const Queues *queues, Span name)
{
    Queue *queue;
    find_slot(queues, name, &queue);
    return queue;
}

Queue *queues_find(const Queues *queues, Span name)
{
    Queue *queue = queues_find_any(queues, name);
    return queue && !callback_of_queue(queue_name(queue)) ? queue : NULL;
}

size_t queues_count(const Queues *queues)
{
    return queues->count;
}

Queue *queues_at(const Queues *queues, size_t index)
{
    return queues->list[index];
}
