/*
 * Group commit: one sync for the appends that wait in all the journals.
 *
 * One thread at a time is the writer. It takes a group from each journal that is ready, and writes it to its lane. If
 * there are several, it copies them to the write-ahead log, which alone is synced, and small ones wait in their lanes'
 * buffers. A lone or a large group syncs its lane's file instead, and so is written only once. So does every group
 * while the log can take nothing.
 *
 * The writer gives up its role before it syncs. So while a sync is slow, another thread can write and sync the next
 * groups. Syncs are acknowledged strictly in the order of their writes, and the first that fails takes all later ones
 * with it. Their lanes are then sealed: after a failed sync the kernel takes the pages for clean, and a later sync of
 * that file proves nothing.
 *
 * All this holds within a chain of syncs. Large groups have a second chain, since writing one takes many milliseconds.
 *
 * Linux reports a write-back error once for each open file description, to whichever sync asks first. So each sync in
 * flight has a description of its own, opened before its write.
 */
#include "journal.h"

#include "metrics/metrics.h"

#include <assert.h>

enum {
    MAX_DISK_THREADS = 24, /* for opening the lanes of many queues at once */
    MAX_MEMORY_THREADS = 2,
    MAX_LOGGED = 4 << 20, /* for one sync; its last group may pass this */
};

struct Sync {
    STAILQ_ENTRY(Sync) link;
    SyncGroups groups;
    WalWrite logged; /* if it has a file */
    Micros began_at;
    bool finished; /* under `acknowledging` */
    Error error;   /* it has failed, if this has a kind */
};

/* Makes this thread the writer, if there is work for one, and gives it the journals that are ready. */
static Sync *begin_writing(SyncChain *chain, Journals *ready)
{
    LOCKED(&chain->syncer->lock);
    if (!chain_can_write(chain))
        return NULL;
    chain->writing = true;
    STAILQ_CONCAT(ready, &chain->ready);
    Sync *sync = NEW(Sync);
    STAILQ_INIT(&sync->groups);
    sync->began_at = chain->last_sync_at = clock_monotonic();
    STAILQ_INSERT_TAIL(&chain->in_flight, sync, link);
    chain->in_flight_count++;
    return sync;
}

/* The journals that were left out come first in the next sync. Returns the Wakeup for another writer, or NULL. */
static Wakeup *end_writing(SyncChain *chain, Journals *left_out)
{
    LOCKED(&chain->syncer->lock);
    chain->writing = false;
    STAILQ_CONCAT(left_out, &chain->ready);
    STAILQ_CONCAT(&chain->ready, left_out);
    return chain_schedule(chain);
}

/* A journal can have grown large since it joined the chain for small groups. */
static bool suits_log(const Journal *journal)
{
    LOCKED(&journal->spool->lock);
    return !journal_has_large_group(journal);
}

static bool has_room_for(const Syncer *syncer, const Sync *sync, Journal *journal, const Buffer *entries)
{
    if (sync->logged.file)
        return entries->size < MAX_LOGGED && suits_log(journal);
    return !syncer->wal || STAILQ_EMPTY(&sync->groups);
}

/* Leaves in `ready` the journals for which the sync has no room. */
static void write_groups(SyncChain *chain, Sync *sync, Journals *ready)
{
    Syncer *syncer = chain->syncer;
    Journal *journal = STAILQ_FIRST(ready);
    if (syncer->wal && chain == &syncer->small && STAILQ_NEXT(journal, ready_link) && suits_log(journal))
        wal_begin(syncer->wal, &sync->logged);
    Journals left_out = STAILQ_HEAD_INITIALIZER(left_out);
    SCOPED(Buffer) records = {0}, entries = {0};
    while ((journal = STAILQ_FIRST(ready))) {
        STAILQ_REMOVE_HEAD(ready, ready_link);
        if (!has_room_for(syncer, sync, journal, &entries)) {
            STAILQ_INSERT_TAIL(&left_out, journal, ready_link);
            continue;
        }
        SyncGroup *group = group_take(journal);
        if (!group)
            continue;
        STAILQ_INSERT_TAIL(&sync->groups, group, link);
        WalEntry entry;
        if (group_write(group, !sync->logged.file, &records, &entry) && sync->logged.file)
            wal_entry_encode(&entry, sync->logged.file_id, &entries);
    }
    STAILQ_CONCAT(ready, &left_out);
    Error err;
    if (entries.size && !wal_write(syncer->wal, &sync->logged, buffer_span(&entries), &err)) {
        syncer_note_disk_full(syncer);
        sync->error = err;
    }
}

static void sync_file(Syncer *syncer, Sync *sync)
{
    const SyncGroup *first = STAILQ_FIRST(&sync->groups);
    Fd file = sync->logged.file ? sync->logged.fd : first && !first->error ? first->file : -1;
    if (file < 0 || sync->error.kind)
        return;
    if (file_sync(file, &sync->error))
        metrics_observe(METRIC_SYNC_TIME, clock_monotonic() - sync->began_at);
    else
        syncer_note_disk_full(syncer);
}

/* Needs `acknowledging`. The oldest sync in flight, if it has finished. */
static Sync *next_finished(SyncChain *chain)
{
    LOCKED(&chain->syncer->lock);
    Sync *sync = STAILQ_FIRST(&chain->in_flight);
    if (!sync || !sync->finished)
        return NULL;
    if (sync->error.kind && !chain->failure.kind)
        chain->failure = sync->error;
    return sync;
}

/* Needs `acknowledging`. */
static void acknowledge(SyncChain *chain, Sync *sync)
{
    const Error *failure = chain->failure.kind ? &chain->failure : NULL;
    if (sync->logged.file)
        wal_end(chain->syncer->wal, &sync->logged, !failure);
    MessageList stored = {0};
    SCOPED(WakeupList) readers = {0};
    for (SyncGroup *group; (group = STAILQ_FIRST(&sync->groups));) {
        STAILQ_REMOVE_HEAD(&sync->groups, link);
        group_finish(group, failure, &stored, &readers);
    }
    message_list_return(stored);
    wakeup_list_signal(&readers);

    LOCKED(&chain->syncer->lock);
    STAILQ_REMOVE_HEAD(&chain->in_flight, link);
    if (!--chain->in_flight_count)
        chain->failure.kind = ERROR_NONE;
    chain_schedule(chain); /* this thread is about to be free, so none is woken */
}

static void run(void *argument)
{
    SyncChain *chain = argument;
    Syncer *syncer = chain->syncer;
    Journals ready = STAILQ_HEAD_INITIALIZER(ready);
    Sync *sync = begin_writing(chain, &ready);
    if (!sync)
        return;
    write_groups(chain, sync, &ready);
    Wakeup *next_writer = end_writing(chain, &ready);
    if (next_writer)
        wakeup_signal(next_writer);
    sync_file(syncer, sync);
    LOCKED(&syncer->acknowledging);
    sync->finished = true;
    for (; (sync = next_finished(chain)); free(sync))
        acknowledge(chain, sync);
}

static void chain_init(SyncChain *chain, Syncer *syncer)
{
    *chain = (SyncChain){syncer, {run, chain}};
    STAILQ_INIT(&chain->ready);
    STAILQ_INIT(&chain->in_flight);
}

static void chain_stop(SyncChain *chain)
{
    io_pool_cancel(chain->syncer->pool, &chain->task);
    assert(!chain->in_flight_count && STAILQ_EMPTY(&chain->ready));
}

Syncer *syncer_open(const char *data_dir, Error *err)
{
    Syncer *syncer = NEW(Syncer);
    *syncer = (Syncer){
        .pool =
            data_dir ? io_pool_new("weir-journal", MAX_DISK_THREADS) : io_pool_new("weir-memory", MAX_MEMORY_THREADS),
        .acknowledging = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    chain_init(&syncer->small, syncer);
    chain_init(&syncer->large, syncer);
    if (data_dir && (syncer->wal = wal_open(data_dir, syncer->pool, err)))
        syncer->multi_queue_writer = multi_queue_writer_new(syncer, data_dir);
    if (!data_dir || syncer->wal)
        return syncer;
    syncer_close(syncer);
    return NULL;
}

void syncer_close(Syncer *syncer)
{
    chain_stop(&syncer->small);
    chain_stop(&syncer->large);
    if (syncer->wal) {
        multi_queue_writer_free(syncer->multi_queue_writer);
        wal_close(syncer->wal);
    }
    io_pool_free(syncer->pool);
    free(syncer);
}
