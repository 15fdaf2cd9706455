/* One queue: its current view, its spools, and why it is blocked. */
#include "queue/state_writer.h"
#include "queue_private.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

struct Queue {
    char *name;
    size_t index;
    Process *process;
    _Atomic(Spool *) spools[STORE_KINDS];
    _Atomic uint64_t version;
    atomic_bool paused;
    atomic_int waiters, workers;
    _Atomic int64_t dropped, waiting_bytes;

    pthread_mutex_t lock;
    QueueView *view;             /* under lock */
    char *reasons[BLOCK_CAUSES]; /* under lock */
};

typedef struct {
    char text[32];
} StateName;

static StateName table_state_name(const Queue *queue)
{
    StateName name;
    snprintf(name.text, sizeof name.text, "table-%016" PRIx64, XXH3_64bits(queue->name, strlen(queue->name)));
    return name;
}

Queue *queue_new(const char *name, size_t index, Process *process)
{
    Queue *queue = NEW(Queue);
    *queue = (Queue){.name = memory_strdup(name), .index = index, .process = process, .workers = 1};
    pthread_mutex_init(&queue->lock, NULL);
    return queue;
}

void queue_free(Queue *queue)
{
    for (int kind = 0; kind < STORE_KINDS; kind++)
        if (queue->spools[kind])
            spool_close(queue->spools[kind]);
    for (int cause = 0; cause < BLOCK_CAUSES; cause++)
        free(queue->reasons[cause]);
    if (queue->view)
        queue_view_unref(queue->view);
    pthread_mutex_destroy(&queue->lock);
    free(queue->name);
    free(queue);
}

const char *queue_name(const Queue *queue)
{
    return queue->name;
}

size_t queue_index(const Queue *queue)
{
    return queue->index;
}

QueueView *queue_view(Queue *queue)
{
    LOCKED(&queue->lock);
    queue->view->references++;
    return queue->view;
}

void queue_view_unref(QueueView *view)
{
    if (--view->references)
        return;
    if (view->table)
        table_unref(view->table);
    config_unref(view->config);
    free(view);
}

uint64_t queue_version(const Queue *queue)
{
    return queue->version;
}

/* Under lock. Returns the view that it replaces. */
static QueueView *replace_view(Queue *queue, Config *config, Table *table)
{
    QueueView *old = queue->view;
    queue->view = NEW(QueueView);
    *queue->view = (QueueView){config_ref(config), config_any_queue(config, queue->name),
                               table ? table_ref(table) : NULL, queue->version + 1, 1};
    queue->version++;
    return old;
}

static SpoolLimits limits_of(const Queue *queue, const Config *config, StoreKind kind)
{
    const QueueConfig *settings = config_any_queue(config, queue->name);
    return (SpoolLimits){
        .capacity = settings ? settings->capacity : INT64_MAX / 2,
        .retain = store_traits(kind).durable ? config->server.retain : 0,
        .lanes = settings && !settings->ordered ? queue->workers : 1,
        .ordered = settings && settings->ordered,
        .spread = settings && settings->target.is_function,
    };
}

static void update_limits(Queue *queue)
{
    LOCKED(&queue->lock);
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue->spools[kind])
            spool_set_limits(queue->spools[kind], limits_of(queue, queue->view->config, kind));
}

bool queue_open_spool(Queue *queue, const Config *config, StoreKind kind, Error *err)
{
    if (!queue->spools[kind])
        queue->spools[kind] = spool_open(queue->process->stores, kind, queue->name, limits_of(queue, config, kind),
                                         &queue->process->work, err);
    return queue->spools[kind] || error_prefix(err, "queue %s", queue->name);
}

Spool *queue_spool(Queue *queue, StoreKind kind)
{
    return queue->spools[kind];
}

bool queue_is_shared(const Queue *queue)
{
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue->spools[kind] && store_traits(kind).shared)
            return true;
    return false;
}

void queue_list_servers(Queue *queue, ServerInfos *servers)
{
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue_spool(queue, kind))
            spool_servers(queue_spool(queue, kind), servers);
}

/* The description that is known, from memory or else the data directory, if it still serves the settings. */
static Table *recall_table(Queue *queue, const QueueConfig *settings)
{
    SCOPED(Buffer) text = {0};
    AUTO(QueueView) view = queue->version ? queue_view(queue) : NULL;
    Error ignored;
    if (view && view->table)
        buffer_add(&text, table_text(view->table));
    else if (!stores_load_state(queue->process->stores, table_state_name(queue).text, &text))
        return NULL;
    AUTO(Table) table = table_parse(buffer_span(&text), settings, &ignored);
    return table && table_check_settings(table, settings, &ignored) ? TAKE(table) : NULL;
}

void queue_configure(Queue *queue, Config *config)
{
    const QueueConfig *settings = config_any_queue(config, queue->name);
    AUTO(Table) table = settings && settings->target.is_described ? recall_table(queue, settings) : NULL;
    pthread_mutex_lock(&queue->lock);
    QueueView *old = replace_view(queue, config, table);
    pthread_mutex_unlock(&queue->lock);
    if (old)
        queue_view_unref(old);
    update_limits(queue);
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue->spools[kind])
            spool_set_source(queue->spools[kind], settings ? settings->source_list : NULL,
                             settings ? &settings->job : NULL);
}

void queue_set_table(Queue *queue, const QueueView *view, Table *table)
{
    AUTO(QueueView) old = NULL;
    pthread_mutex_lock(&queue->lock);
    const Table *known = queue->view->table;
    if (queue->view->settings == view->settings && !(known && span_equal(table_text(known), table_text(table))))
        old = replace_view(queue, view->config, table);
    pthread_mutex_unlock(&queue->lock);
    if (!old)
        return;
    wakeup_signal(&queue->process->work);

    state_writer_save(queue->process->state_writer, table_state_name(queue).text, table_text(table));
}

void queue_set_blocked(Queue *queue, BlockCause cause, const char *reason)
{
    pthread_mutex_lock(&queue->lock);
    AUTO(char) old = queue->reasons[cause];
    queue->reasons[cause] = reason ? memory_strdup(reason) : NULL;
    bool clear = true;
    for (int i = 0; i < BLOCK_CAUSES; i++)
        clear = clear && !queue->reasons[i];
    pthread_mutex_unlock(&queue->lock);

    if (span_equal(span_of(old), span_of(reason)))
        return;
    if (reason && cause != BLOCKED_BY_BATCH) /* the worker logs that one, without what may quote a row */
        log_warning("queue %s is blocked: %s", queue->name, reason);
    if (clear)
        log_info("queue %s is running again", queue->name);
    if (!reason)
        wakeup_signal(&queue->process->work);
}

bool queue_is_blocked_by(Queue *queue, BlockCause cause)
{
    LOCKED(&queue->lock);
    return queue->reasons[cause];
}

bool queue_reason(Queue *queue, Buffer *out)
{
    LOCKED(&queue->lock);
    for (int i = 0; i < BLOCK_CAUSES; i++)
        if (queue->reasons[i]) {
            buffer_add_text(out, queue->reasons[i]);
            return true;
        }
    return false;
}

void queue_set_paused(Queue *queue, bool paused)
{
    if (atomic_exchange(&queue->paused, paused) && !paused)
        wakeup_signal(&queue->process->work);
}

bool queue_is_paused(const Queue *queue)
{
    return queue->paused;
}

void queue_add_dropped(Queue *queue, int64_t rows)
{
    queue->dropped += rows;
}

int64_t queue_dropped(const Queue *queue)
{
    return queue->dropped;
}

void queue_set_waiting_bytes(Queue *queue, int64_t bytes)
{
    queue->waiting_bytes = bytes;
}

void queue_add_waiting_bytes(Queue *queue, int64_t bytes)
{
    queue->waiting_bytes += bytes;
}

int64_t queue_waiting_bytes(const Queue *queue)
{
    return queue->waiting_bytes;
}

void queue_add_waiters(Queue *queue, int change)
{
    if (atomic_fetch_add(&queue->waiters, change) == 0)
        wakeup_signal(&queue->process->work);
}

bool queue_has_waiters(const Queue *queue)
{
    return queue->waiters > 0;
}

void queue_announce_commit(Queue *queue, Commit *commit)
{
    commit_listeners_tell(&queue->process->commit_listeners, commit);
}

void queue_set_workers(Queue *queue, int workers)
{
    if (atomic_exchange(&queue->workers, workers) != workers)
        update_limits(queue);
}
