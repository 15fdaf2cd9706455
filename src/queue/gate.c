/* Sends a post through the gates of its queues. A closed gate holds it until the next turn, and then sends it anew. */
#include "queue/gate.h"

#include "queue/state_writer.h"
#include "queue_private.h"

GateState queue_gate(Queue *queue)
{
    return queue->gate.state;
}

Spool *queue_intake(Queue *queue, const QueueView *view)
{
    return queue_spool(queue, queue_gate_in_view(queue, view) == GATE_OWN ? view->settings->store : STORE_POSTGRES);
}

/* Under the gate's lock. Returns whether the gate is closed, and so has taken the post. */
static bool hold_if_closed(Queue *queue, const QueueView *view, const PostPart *parts, size_t count)
{
    if (queue_gate_in_view(queue, view) != GATE_CLOSED)
        return false;
    PostParts copy = {0};
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&copy, parts[i]);
    VECTOR_PUSH(&queue->gate.held, copy);
    return true;
}

bool queue_append(Queue *queue, const QueueView *view, Append *append, Spool **spool, Error *err)
{
    if (!queue_has_gate(view))
        return spool_append(*spool = queue_intake(queue, view), append, err);
    LOCKED(&queue->gate.lock);
    *spool = queue_intake(queue, view);
    return hold_if_closed(queue, view, &(PostPart){queue, append}, 1) || spool_append(*spool, append, err);
}

static bool check_configured(const Queue *queue, const QueueView *view, Error *err)
{
    return view->settings || error_set(err, ERROR_NOT_FOUND, "the queue %s has left the configuration", queue->name);
}

static int compare_indexes(const void *left, const void *right)
{
    size_t a = (*(Queue *const *)left)->index, b = (*(Queue *const *)right)->index;
    return (a > b) - (a < b);
}

static void each_gate_lock(Queue *const *sorted, size_t count, int (*act)(pthread_mutex_t *lock))
{
    for (size_t i = 0; i < count; i++)
        if (!i || sorted[i] != sorted[i - 1])
            act(&sorted[i]->gate.lock);
}

/* Under the locks of all the gates. */
static bool pass_gates(const PostParts *parts, Error *err)
{
    bool goes_to_postgres = false;
    VECTOR_EACH (part, parts) {
        AUTO(QueueView) view = queue_view(part->queue);
        if (!check_configured(part->queue, view, err))
            return false;
        if (hold_if_closed(part->queue, view, parts->items, parts->count))
            return true;
        goes_to_postgres |= queue_gate_in_view(part->queue, view) == GATE_SHARED;
        part->append->spool = queue_spool(part->queue, view->settings->store);
        part->append->next_part = part == VECTOR_LAST(parts) ? NULL : part[1].append;
    }
    if (goes_to_postgres)
        VECTOR_EACH (part, parts)
            part->append->spool = queue_spool(part->queue, STORE_POSTGRES);
    return spool_append_multi_queue(parts->items->append, err);
}

bool queues_append(const PostParts *parts, Error *err)
{
    Queue **sorted = memory_resize(NULL, parts->count, sizeof(Queue *));
    for (size_t i = 0; i < parts->count; i++)
        sorted[i] = parts->items[i].queue;
    qsort(sorted, parts->count, sizeof(Queue *), compare_indexes);
    each_gate_lock(sorted, parts->count, pthread_mutex_lock);
    bool is_taken = pass_gates(parts, err);
    each_gate_lock(sorted, parts->count, pthread_mutex_unlock);
    free(sorted);
    return is_taken;
}

static bool send_again(const PostParts *parts, WakeupList *writers, Error *err)
{
    if (parts->count > 1)
        return queues_append(parts, err);
    const PostPart *only = parts->items;
    AUTO(QueueView) view = queue_view(only->queue);
    Spool *spool;
    if (!check_configured(only->queue, view, err) || !queue_append(only->queue, view, only->append, &spool, err))
        return false;
    spool_flush(spool, writers);
    return true;
}

static void refuse(const PostParts *parts, const Error *err)
{
    VECTOR_EACH (part, parts) {
        *part->append->failure = *err;
        message_return(&part->append->message);
    }
}

/* Returns the posts that the gate held. */
static HeldPosts set_state(Gate *gate, GateState state)
{
    LOCKED(&gate->lock);
    HeldPosts held = gate->held;
    gate->held = (HeldPosts){0};
    gate->state = state;
    return held;
}

void queue_turn_gate(Queue *queue, GateState state)
{
    HeldPosts held = set_state(&queue->gate, state);
    SCOPED(WakeupList) writers = {0};
    VECTOR_EACH (parts, &held) {
        Error err;
        if (!send_again(parts, &writers, &err))
            refuse(parts, &err);
        VECTOR_FREE(parts);
    }
    VECTOR_FREE(&held);
    wakeup_list_signal(&writers);
    if (state != GATE_CLOSED)
        state_writer_save(queue->process->state_writer, queue_state_name(queue, GATE_STATE).text,
                          span_of(state == GATE_SHARED ? GATE_SHARED_TEXT : ""));
}
