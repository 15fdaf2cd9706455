/* One queue: its current view, its spools, and why it is blocked. */
#include "queue/state_writer.h"
#include "queue_private.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

static const char TABLE_STATE[] = "table";

StateName queue_state_name(const Queue *queue, const char *kind)
{
    StateName name;
    snprintf(name.text, sizeof name.text, "%s-%016" PRIx64, kind, XXH3_64bits(queue->name, strlen(queue->name)));
    return name;
}

Queue *queue_new(const char *name, size_t index, Process *process)
{
    Queue *queue = NEW(Queue);
    *queue = (Queue){.name = memory_strdup(name), .index = index, .process = process, .workers = 1};
    pthread_mutex_init(&queue->lock, NULL);
    pthread_mutex_init(&queue->gate.lock, NULL);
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
    pthread_mutex_destroy(&queue->gate.lock);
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

static bool only_adds_to_counters(const QueueConfig *settings, const Table *table)
{
    if (!table || !settings->increment.count || settings->delete_when || settings->extra_column ||
        settings->received_at)
        return false;
    AUTO(ColumnRoles) roles = table_roles(table, settings);
    for (size_t i = 0; i < table_column_count(table); i++)
        if (roles[i] & ROLE_SETTABLE && !(roles[i] & (ROLE_KEY | ROLE_INCREMENT)))
            return false;
    return true;
}

static QueueView *view_new(const Queue *queue, Config *config, Table *table)
{
    const QueueConfig *settings = config_any_queue(config, queue->name);
    QueueView *view = NEW(QueueView);
    *view = (QueueView){config_ref(config), settings, table ? table_ref(table) : NULL, .references = 1};
    view->needs_one_order = settings && queue_may_need_one_order(settings) &&
                            (settings->has_own_order || !only_adds_to_counters(settings, table));
    return view;
}

/* Under lock. Takes the new view, and returns the one that it replaces. */
static QueueView *replace_view(Queue *queue, QueueView *view)
{
    QueueView *old = queue->view;
    view->version = queue->version + 1;
    queue->view = view;
    queue->version++;
    return old;
}

/* Before a view is put in use. Until maintenance has looked, a new gate leads to PostgreSQL, if that is there. */
static void prepare_gate(Queue *queue, const QueueView *next)
{
    AUTO(QueueView) view = queue->version ? queue_view(queue) : NULL;
    if (!queue_has_gate(next) || (view && queue_has_gate(view)))
        return;
    SCOPED(Buffer) saved = {0};
    stores_load_state(queue->process->stores, queue_state_name(queue, GATE_STATE).text, &saved);
    bool is_shared = queue->process->reaches_database || span_is(buffer_span(&saved), GATE_SHARED_TEXT);
    LOCKED(&queue->gate.lock);
    if (queue->gate.state != GATE_CLOSED)
        queue->gate.state = is_shared ? GATE_SHARED : GATE_OWN;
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

bool queue_is_shared(Queue *queue)
{
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++)
        if (queue->spools[kind] && store_traits(kind).shared && spool_has_lanes(queue->spools[kind]))
            return true;
    AUTO(QueueView) view = queue_view(queue);
    return view->settings &&
           (store_traits(view->settings->store).shared || queue_gate_in_view(queue, view) != GATE_OWN);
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
    else if (!stores_load_state(queue->process->stores, queue_state_name(queue, TABLE_STATE).text, &text))
        return NULL;
    AUTO(Table) table = table_parse(buffer_span(&text), settings, &ignored);
    return table && table_check_settings(table, settings, &ignored) ? TAKE(table) : NULL;
}

void queue_configure(Queue *queue, Config *config)
{
    const QueueConfig *settings = config_any_queue(config, queue->name);
    AUTO(Table) table = settings && settings->target.is_described ? recall_table(queue, settings) : NULL;
    QueueView *view = view_new(queue, config, table);
    prepare_gate(queue, view);
    pthread_mutex_lock(&queue->lock);
    QueueView *old = replace_view(queue, view);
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
    AUTO(QueueView) next = view_new(queue, view->config, table);
    prepare_gate(queue, next);
    pthread_mutex_lock(&queue->lock);
    const Table *known = queue->view->table;
    if (queue->view->settings == view->settings && !(known && span_equal(table_text(known), table_text(table))))
        old = replace_view(queue, TAKE(next));
    pthread_mutex_unlock(&queue->lock);
    if (!old)
        return;
    wakeup_signal(&queue->process->work);

    state_writer_save(queue->process->state_writer, queue_state_name(queue, TABLE_STATE).text, table_text(table));
}

void queue_set_blocked(Queue *queue, BlockCause cause, const char *reason)
{
    pthread_mutex_lock(&queue->lock);
    AUTO(char) old = queue->reasons[cause];
    queue->reasons[cause] = reason ? memory_strdup(reason) : NULL;
    bool clear = true;
    for (int i = 0; i < BLOCK_CAUSES; i++)
        clear = clear && !queue->reasons[i];
    queue->blocked = !clear;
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

bool queue_is_held_up(const Queue *queue)
{
    return queue->paused || queue->blocked;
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
