/* The workers of a process, and the scheduler that gives them lanes. Any thread. */
#pragma once

#include "queue/process.h"
#include "util/json.h"

typedef struct Pool Pool;

/* The workers use db_connections, less the shared connection and that of the PostgreSQL store. */
Pool *pool_start(Process *process);
/* Rolls back the batches that are running, and starts no more. The other calls still work. */
void pool_halt(Pool *pool);
void pool_stop(Pool *pool);

/* Maintenance calls these four on the shared connection. */

/* Stores the lines that running functions have flushed. */
bool pool_store_output(Pool *pool, Pg *pg, Error *err);
/* Learns when waiting jobs are due. */
bool pool_find_due_work(Pool *pool, Pg *pg, Error *err);
/* Keeps track of the workers' backends. Call it about twice a second. */
bool pool_watch_backends(Pool *pool, Pg *pg, bool *waits_for_standby, Error *err);
/* Renews the leases on requests to URLs, so that no other process sends them too. Call it about twice a second. */
bool pool_renew_leases(Pool *pool, Pg *pg, Error *err);

/*
 * Takes the connection of the next worker that is free, in turns with batches. NULL if there is none by the monotonic
 * deadline, or it cannot connect. One borrower at a time, who gives it back with no transaction open.
 */
Pg *pool_borrow(Pool *pool, Micros deadline);
void pool_give_back(Pool *pool);

/* The categories that override the file's, or add to them. Copies them. */
void pool_set_categories(Pool *pool, const CategoryConfig *overrides, size_t count);
/* While suspended, no request to a URL starts, and no batch but those that record the answers of earlier ones. */
void pool_suspend(Pool *pool, bool suspended);
/* Every worker finishes its batch and is replaced, with a new connection. */
void pool_restart(Pool *pool);
/* Grows with each restart, whether asked for or due to max_jobs or max_time. */
uint64_t pool_restarts(Pool *pool);
/* No batch is running, and no request is under way. */
bool pool_is_idle(Pool *pool);
/* No batch is running, and no queue that could be written has a job in a lane or one that is due. */
bool pool_is_empty(Pool *pool);

typedef VECTOR(Queue *) BusyQueues;
/* Adds the queue of each batch that is running. */
void pool_list_busy_queues(Pool *pool, BusyQueues *queues);

/* An array with an object for each worker, as GET /v1/workers shows it. */
cJSON *pool_describe(Pool *pool);
