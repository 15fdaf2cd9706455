/* Decides what a journal needs next, its maintenance or a place in a sync, and when the next sync may begin. */
#include "journal.h"

enum { MAX_IN_FLIGHT = 4 };
enum { LARGE_GROUP = 256 << 10 }; /* copying this much to the log costs about as much as a sync */
/* A sync that is quicker than this is not overlapped, since smaller groups cost more processor time for each job. */
static const Micros OVERLAP_AFTER = MILLISECOND;

bool chain_can_write(const SyncChain *chain)
{
    if (chain->writing || STAILQ_EMPTY(&chain->ready))
        return false;
    return !chain->in_flight_count || (chain->in_flight_count < MAX_IN_FLIGHT && !chain->failure.kind &&
                                       clock_monotonic() - chain->last_sync_at >= OVERLAP_AFTER);
}

Wakeup *chain_schedule(SyncChain *chain)
{
    return chain_can_write(chain) ? io_pool_submit(chain->syncer->pool, &chain->task) : NULL;
}

bool journal_can_maintain(const Journal *journal)
{
    return !journal->in_maintenance && !journal->groups_in_flight &&
           (journal->needs_maintenance || !STAILQ_EMPTY(&journal->failed) ||
            (journal->failure.kind && !journal->closing && clock_monotonic() >= journal->retry_at));
}

bool journal_can_write(const Journal *journal)
{
    return journal->waiting.first && (journal->is_flushed || journal->closing) && !journal->needs_maintenance &&
           !journal->in_maintenance && !journal->is_reserved;
}

bool journal_has_large_group(const Journal *journal)
{
    return journal->spool->unacknowledged >= LARGE_GROUP;
}

Wakeup *journal_schedule(Journal *journal)
{
    Syncer *syncer = journal->syncer;
    if (journal->closing || journal->is_reserved)
        pthread_cond_broadcast(&journal->idle);
    if (journal_can_maintain(journal))
        return io_pool_submit(syncer->pool, &journal->maintenance);
    if (!journal_can_write(journal))
        return NULL;
    if (!journal->is_ready && !journal->groups_in_flight)
        journal->chain = journal_has_large_group(journal) ? &syncer->large : &syncer->small;
    SyncChain *chain = journal->chain;
    LOCKED(&syncer->lock);
    if (!journal->is_ready)
        STAILQ_INSERT_TAIL(&chain->ready, journal, ready_link);
    journal->is_ready = true;
    return chain_schedule(chain);
}

void journal_wake(Journal *journal)
{
    Wakeup *thread = journal_schedule(journal);
    if (thread)
        wakeup_signal(thread);
}
