/*
 * What a process does of its own accord on the shared connection: it follows pauses, tables and lane positions, and
 * reports on itself. The caller holds loan_take_shared, unless a function says otherwise. It touches no file.
 */
#pragma once

#include "maintenance/pruner.h"

typedef struct Maintenance Maintenance;

/* `pool` is NULL in a process without workers. */
Maintenance *maintenance_new(Process *process, Pool *pool, SharedPg *connection, StatusCache *cache, Pruner *pruner);
/* Reports the lanes a last time, and that the process is leaving. */
void maintenance_free(Maintenance *maintenance);

/* Does what is due, and returns the monotonic time at which more will be. */
Micros maintenance_run(Maintenance *maintenance);
/* Learns of all that other processes have added to the PostgreSQL store. */
bool maintenance_poll_store(Maintenance *maintenance, Error *err);
/* Something has changed, or is about to: the next polls come soon. */
void maintenance_reset_backoff(Maintenance *maintenance);
/* Reads pauses, due jobs, categories and restarts now, and passes them on to the workers. */
void maintenance_poll(Maintenance *maintenance);
/* Reads the lanes' positions now. */
bool maintenance_sync_positions(Maintenance *maintenance, Error *err);
/* Reads at least this queue's. */
bool maintenance_sync_queue(Maintenance *maintenance, Queue *queue, Error *err);

typedef enum { RECOVER_UNSET, RECOVER_REPLAY, RECOVER_SKIP, RECOVER_FORGET } RecoverChoice;
/* Carries out an operator's choice for a queue's lanes. Fails with ERROR_CONFLICT if the lanes need another. */
bool maintenance_recover(Maintenance *maintenance, Queue *queue, RecoverChoice choice, Error *err);

/* Any thread. Whether waiting jobs and pauses have been read at least once, so that an idle pool means no work. */
bool maintenance_has_polled(const Maintenance *maintenance);
