/* The state of the PostgreSQL store. sql/functions/store.sql has its other half. */
#pragma once

#include "../driver.h"
#include "block.h"
#include "db/backends.h"

typedef struct PostgresWriter PostgresWriter;

/* Under its spool's lock. `oldest` stays at the start, since no job is ever replayed from this store. */
typedef struct {
    Lane base;
    int64_t epoch, ordinal; /* give the order of the lanes */
    bool is_left_to_owner;  /* another process appends to it, and has workers of its own */
    bool is_gone;           /* PostgreSQL no longer has it */
    Micros seen_at;         /* monotonic: when PostgreSQL last showed that it has it */
    Blocks recent;          /* some that this process has appended or fetched, in order, which need no fetching */
} PostgresLane;

/* Under its spool's lock. */
typedef struct {
    MessageList waiting;
    Lane *slots[SPOOL_MAX_OPEN_LANES]; /* the lanes that this process last appended to */
    bool is_scheduled;                 /* the writer has it on a list */
    pthread_cond_t unscheduled;
} PostgresSpool;

typedef struct {
    const char *process;
    bool has_workers;
    Backends *backends;           /* of one slot */
    atomic_bool has_connection;   /* db_connections leaves it one */
    _Atomic int64_t installation; /* as of the last poll */
    _Atomic Micros watched_at;    /* monotonic */
    _Atomic size_t recent_bytes;  /* in all lanes' `recent` */
    PostgresWriter *writer;

    pthread_mutex_t lock;   /* taken before a spool's */
    VECTOR(Spool *) spools; /* under lock */
} PostgresStore;

PostgresStore *postgres_store_new(void);
void postgres_store_free(PostgresStore *store);

static inline PostgresLane *postgres_lane(Lane *lane)
{
    return (PostgresLane *)lane;
}

static inline PostgresSpool *postgres_spool(const Spool *spool)
{
    return spool->state;
}
