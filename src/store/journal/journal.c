/* The drivers of the journal and memory stores. */
#include "journal.h"

#include "../data_dir.h"
#include "../shared.h"
#include "decisions.h"

static Journal *create_journal(Spool *spool, Syncer *syncer)
{
    Journal *journal = spool->state = NEW(Journal);
    *journal = (Journal){
        .spool = spool,
        .syncer = syncer,
        .maintenance = {journal_maintain, journal},
        .idle = PTHREAD_COND_INITIALIZER,
        .next_ordinal = 1,
    };
    STAILQ_INIT(&journal->failed);
    return journal;
}

static bool open_memory(Spool *spool, Error *err)
{
    (void)err;
    create_journal(spool, spool->stores->memory_syncer);
    return true;
}

static bool open_journal(Spool *spool, Error *err)
{
    Journal *journal = create_journal(spool, spool->stores->disk_syncer);
    if (!spool->stores->data_dir)
        return error_set(err, ERROR_USAGE, "the queue %s keeps a journal, and this process has no data directory",
                         spool->queue);
    journal->path = memory_strdup(data_dir_journal(spool->stores->data_dir, spool->queue).text);
    return journal_recover(journal, err);
}

static void close_journal(Spool *spool)
{
    Journal *journal = spool->state;
    if (journal->syncer)
        journal_stop_writing(journal);
    VECTOR_EACH (lane, &spool->lanes) {
        journal_save_hint(journal, journal_lane(*lane));
        journal_lane_free(journal_lane(*lane));
    }
    VECTOR_FREE(&journal->open);
    free(journal->path);
    free(journal);
}

static bool is_healthy(Spool *spool, Error *why_not)
{
    const Journal *journal = spool->state;
    if (journal->failure.kind)
        *why_not = journal->failure;
    return !journal->failure.kind;
}

static bool enqueue(Spool *spool, Append *append, Error *err)
{
    Journal *journal = spool->state;
    if (!is_healthy(spool, err))
        return false;
    message_list_add(&journal->waiting, &append->message);
    return true;
}

static void flush(Spool *spool, WakeupList *writers)
{
    Journal *journal = spool->state;
    journal->is_flushed = journal->waiting.first != NULL;
    wakeup_list_add(writers, journal_schedule(journal));
}

static void enqueue_multi_queue(Stores *stores, Append *first)
{
    multi_queue_writer_add(stores->disk_syncer->multi_queue_writer, first);
}

const Driver JOURNAL_DRIVER = {
    .traits = {.durable = true, .after_stop = "stay in the journal, to be written after the next start"},
    .open = open_journal,
    .close = close_journal,
    .read = journal_read,
    .trim = journal_trim,
    .append_decisions = journal_append_decisions,
    .read_decisions = journal_read_decisions,
    .enqueue_multi_queue = enqueue_multi_queue,
    .enqueue = enqueue,
    .flush = flush,
    .is_healthy = is_healthy,
};

const Driver MEMORY_DRIVER = {
    .traits = {.after_stop = "were only in memory, and are lost"},
    .open = open_memory,
    .close = close_journal,
    .read = journal_read,
    .trim = journal_trim,
    .advanced = journal_release,
    .enqueue = enqueue,
    .flush = flush,
    .is_healthy = is_healthy,
};
