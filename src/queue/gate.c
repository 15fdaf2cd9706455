/* Sends a post through its queue's gate. */
#include "queue/gate.h"

#include "queue/state_writer.h"
#include "queue_private.h"

static Spool *spool_behind(Queue *queue, const QueueView *view, GateState state)
{
    return queue_spool(queue, state == GATE_OWN ? view->settings->store : STORE_POSTGRES);
}

GateState queue_gate(Queue *queue)
{
    return queue->gate.state;
}

Spool *queue_intake(Queue *queue, const QueueView *view)
{
    return spool_behind(queue, view, queue_has_gate(view) ? queue->gate.state : GATE_OWN);
}

bool queue_append(Queue *queue, const QueueView *view, Append *append, Spool **spool, Error *err)
{
    if (!queue_has_gate(view))
        return spool_append(*spool = queue_intake(queue, view), append, err);
    LOCKED(&queue->gate.lock);
    *spool = queue_intake(queue, view);
    if (queue->gate.state != GATE_CLOSED)
        return spool_append(*spool, append, err);
    message_list_add(&queue->gate.waiting, &append->message);
    return true;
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

/* Under the locks of all its gates. */
static bool pass_gates(MultiQueueAppend multi_queue, Error *err)
{
    bool goes_to_postgres = false;
    for (size_t i = 0; i < multi_queue.count; i++) {
        Queue *queue = multi_queue.queues[i];
        AUTO(QueueView) view = queue_view(queue);
        if (!view->settings)
            return error_set(err, ERROR_NOT_FOUND, "the queue %s has left the configuration", queue->name);
        GateState state = queue_has_gate(view) ? queue->gate.state : GATE_OWN;
        if (state == GATE_CLOSED) {
            VECTOR_PUSH(&queue->gate.waiting_multi_queue, multi_queue);
            return true;
        }
        goes_to_postgres |= state == GATE_SHARED;
        multi_queue.appends[i]->spool = queue_spool(queue, view->settings->store);
        multi_queue.appends[i]->next_part = i + 1 < multi_queue.count ? multi_queue.appends[i + 1] : NULL;
    }
    for (size_t i = 0; goes_to_postgres && i < multi_queue.count; i++)
        multi_queue.appends[i]->spool = queue_spool(multi_queue.queues[i], STORE_POSTGRES);
    return spool_append_multi_queue(multi_queue.appends[0], err);
}

bool queues_append_multi_queue(MultiQueueAppend multi_queue, Error *err)
{
    /* A copy, also because the sender's list may be gone as soon as the store has the jobs. */
    Queue **sorted = memory_resize(NULL, multi_queue.count, sizeof(Queue *));
    memcpy(sorted, multi_queue.queues, multi_queue.count * sizeof(Queue *));
    qsort(sorted, multi_queue.count, sizeof(Queue *), compare_indexes);
    each_gate_lock(sorted, multi_queue.count, pthread_mutex_lock);
    bool is_taken = pass_gates(multi_queue, err);
    each_gate_lock(sorted, multi_queue.count, pthread_mutex_unlock);
    free(sorted);
    return is_taken;
}

static void append_again(MultiQueueAppends held)
{
    VECTOR_EACH (multi_queue, &held) {
        Error err;
        if (queues_append_multi_queue(*multi_queue, &err))
            continue;
        for (size_t i = 0; i < multi_queue->count; i++) {
            *multi_queue->appends[i]->failure = err;
            message_return(&multi_queue->appends[i]->message);
        }
    }
    VECTOR_FREE(&held);
}

/* Under the gate's lock. */
static void let_through(Queue *queue, const QueueView *view, WakeupList *writers)
{
    Spool *spool = view->settings ? queue_intake(queue, view) : queue_spool(queue, STORE_POSTGRES);
    for (Message *message; (message = message_list_take(&queue->gate.waiting));) {
        Append *append = append_of(message);
        if (!spool_append(spool, append, append->failure))
            message_return(message);
    }
    spool_flush(spool, writers);
}

void queue_turn_gate(Queue *queue, GateState state)
{
    AUTO(QueueView) view = queue_view(queue);
    SCOPED(WakeupList) writers = {0};
    pthread_mutex_lock(&queue->gate.lock);
    queue->gate.state = state;
    if (state != GATE_CLOSED)
        let_through(queue, view, &writers);
    MultiQueueAppends multi_queue = queue->gate.waiting_multi_queue;
    queue->gate.waiting_multi_queue = (MultiQueueAppends){0};
    pthread_mutex_unlock(&queue->gate.lock);
    wakeup_list_signal(&writers);
    append_again(multi_queue);
    if (state != GATE_CLOSED)
        state_writer_save(queue->process->state_writer, queue_state_name(queue, GATE_STATE).text,
                          span_of(state == GATE_SHARED ? GATE_SHARED_TEXT : ""));
}
