/*
 * Stores jobs in several journals, so that no crash leaves only some of them.
 *
 * A start takes every intact record that a segment has. So the records first go to the write-ahead log alone, as one
 * entry with one checksum, and reach their segments only once that is synced. If the entry is whole, a start completes
 * the segments. If it is not, no segment has any of it.
 *
 * Meanwhile nothing else may write to those journals, so this thread waits for its turn in each, and holds it. It also
 * stores the plain appends that wait there, which could otherwise starve. It has files of its own in the log.
 */
#include "multi_queue_writer.h"

#include "../multi_queue.h"
#include "journal.h"
#include "metrics/metrics.h"
#include "util/system.h"

/* The log takes nothing while its checkpoints are behind, or fail. */
static const Micros LOG_TIMEOUT = 2 * SECOND, LOG_RETRY_INTERVAL = 2 * MILLISECOND;

struct MultiQueueWriter {
    Syncer *syncer;
    Wal *wal;
    Mailbox mailbox;
    atomic_bool has_thread, stopping;
    pthread_t thread;
};

typedef struct {
    Journal *journal;
    JournalLane *lane;
    SyncGroup *group;
    Buffer records;
} JournalTurn;
typedef VECTOR(JournalTurn) JournalTurns;

/* Waits until no other thread writes to the journal, and returns the lane to use. Counts as a group in flight. */
static JournalLane *await_turn(Journal *journal, Error *err)
{
    LOCKED(&journal->spool->lock);
    journal->is_reserved = true;
    for (; !journal->failure.kind; pthread_cond_wait(&journal->idle, &journal->spool->lock)) {
        if (journal->groups_in_flight || journal->in_maintenance)
            continue;
        JournalLane *lane = journal->needs_maintenance ? NULL : journal_writable_lane(journal);
        if (lane) {
            journal->groups_in_flight++;
            return lane;
        }
        journal->needs_maintenance = true;
        journal_wake(journal);
    }
    journal->is_reserved = false;
    *err = journal->failure;
    return NULL;
}

static void end_turn(const JournalTurn *turn)
{
    LOCKED(&turn->journal->spool->lock);
    turn->journal->groups_in_flight -= !turn->group;
    turn->journal->is_reserved = false;
    journal_wake(turn->journal);
}

static bool await_turns(const MultiQueueBatch *batch, JournalTurns *turns, Error *err)
{
    VECTOR_EACH (share, &batch->shares) {
        JournalLane *lane = await_turn(share->spool->state, err);
        if (!lane)
            return false;
        VECTOR_PUSH(turns, (JournalTurn){share->spool->state, lane});
    }
    return true;
}

static bool await_log(MultiQueueWriter *writer, WalWrite *logged, Error *err)
{
    for (Micros deadline = clock_monotonic() + LOG_TIMEOUT; !wal_begin(writer->wal, logged);) {
        if (clock_monotonic() >= deadline)
            return error_set(err, ERROR_SYSTEM, "the write-ahead log takes no jobs now; weir's log says why");
        wakeup_wait(&writer->mailbox.wakeup, clock_monotonic() + LOG_RETRY_INTERVAL);
    }
    return true;
}

static bool write_all_or_none(MultiQueueWriter *writer, JournalTurns *turns, WalWrite *logged, Error *err)
{
    Micros began_at = clock_monotonic();
    SCOPED(Buffer) bytes = {0};
    wal_compound_begin(&bytes);
    VECTOR_EACH (turn, turns) {
        WalEntry entry;
        if (!group_prepare(turn->group, &turn->records, &entry, err))
            return false;
        wal_compound_add(&entry, logged->file_id, &bytes);
    }
    wal_compound_end(logged->file_id, &bytes);
    if (!wal_write(writer->wal, logged, buffer_span(&bytes), err) || !file_sync(logged->fd, err))
        return false;
    metrics_observe(METRIC_SYNC_TIME, clock_monotonic() - began_at);
    VECTOR_EACH (turn, turns)
        if (!file_write(turn->lane->file, buffer_span(&turn->records), journal_segment_used(turn->lane), err))
            return false;
    return true;
}

/* Removes the records from the segments. Do it before the log drops its entry, or a crash could leave only some. */
static void take_back(const JournalTurns *turns)
{
    Error ignored; /* the disk is failing; the seals of the lanes try again */
    VECTOR_EACH (turn, turns)
        if (file_truncate(turn->lane->file, journal_segment_used(turn->lane), &ignored))
            file_sync(turn->lane->file, &ignored);
}

static void finish(Syncer *syncer, JournalTurns *turns, const Error *failure)
{
    MessageList stored = {0};
    SCOPED(WakeupList) readers = {0};
    LOCKED(&syncer->acknowledging);
    VECTOR_EACH (turn, turns) {
        if (!failure)
            turn->lane->file_end = turn->group->end;
        group_finish(turn->group, failure, &stored, &readers);
        end_turn(turn);
        buffer_free(&turn->records);
    }
    message_list_return(stored);
    wakeup_list_signal(&readers);
}

/* A journal that is closing waits for its appends to go back. */
static void wake(Journal *journal)
{
    LOCKED(&journal->spool->lock);
    journal_wake(journal);
}

static void refuse(Syncer *syncer, const MultiQueueBatch *batch, const JournalTurns *turns, const Error *err)
{
    LOCKED(&syncer->acknowledging); /* so that no journal is closed before its turn has ended */
    VECTOR_EACH (first, &batch->firsts)
        multi_queue_fail(*first, err);
    VECTOR_EACH (turn, turns)
        end_turn(turn);
    VECTOR_EACH (share, &batch->shares)
        wake(share->spool->state);
}

static void store(MultiQueueWriter *writer, const MultiQueueBatch *batch)
{
    Error err;
    WalWrite logged = {0};
    JournalTurns turns = {0};
    if (await_log(writer, &logged, &err) && await_turns(batch, &turns, &err)) {
        for (size_t i = 0; i < turns.count; i++)
            turns.items[i].group =
                group_take_multi_queue(turns.items[i].journal, turns.items[i].lane, batch->shares.items[i].group);
        bool is_stored = write_all_or_none(writer, &turns, &logged, &err);
        if (!is_stored) {
            syncer_note_disk_full(writer->syncer);
            take_back(&turns);
        }
        wal_end(writer->wal, &logged, is_stored);
        finish(writer->syncer, &turns, is_stored ? NULL : &err);
    } else {
        if (logged.file)
            wal_end(writer->wal, &logged, true);
        refuse(writer->syncer, batch, &turns, &err);
    }
    VECTOR_FREE(&turns);
}

static void *run(void *argument)
{
    MultiQueueWriter *writer = argument;
    while (!writer->stopping) {
        MessageList waiting = mailbox_collect(&writer->mailbox);
        if (!waiting.first)
            wakeup_wait(&writer->mailbox.wakeup, NEVER);
        while (waiting.first) {
            SCOPED(MultiQueueBatch) batch = multi_queue_batch_take(&waiting, MAX_GROUP);
            store(writer, &batch);
        }
    }
    return NULL;
}

MultiQueueWriter *multi_queue_writer_new(Syncer *syncer, const char *data_dir)
{
    MultiQueueWriter *writer = NEW(MultiQueueWriter);
    *writer = (MultiQueueWriter){syncer, wal_new(data_dir, syncer->pool)};
    mailbox_open(&writer->mailbox);
    return writer;
}

void multi_queue_writer_free(MultiQueueWriter *writer)
{
    writer->stopping = true;
    wakeup_signal(&writer->mailbox.wakeup);
    if (writer->has_thread)
        pthread_join(writer->thread, NULL);
    wal_close(writer->wal);
    mailbox_close(&writer->mailbox);
    free(writer);
}

void multi_queue_writer_add(MultiQueueWriter *writer, Append *first)
{
    if (!atomic_exchange(&writer->has_thread, true))
        writer->thread = system_thread("weir-multi", run, writer);
    mailbox_post(&writer->mailbox, &first->message);
}

void multi_queue_writer_expire(MultiQueueWriter *writer, Micros max_age)
{
    wal_expire(writer->wal, max_age);
}
