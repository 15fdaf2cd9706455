/* The requests of URL queues, which wait in weir.jobs, and the leases on them. */
#pragma once

#include "db/waiting.h"

/* What weir.jobs has as the category of a request. No real category can have this name. */
#define REQUESTS_CATEGORY "(requests)"

typedef VECTOR(int64_t) RowIds;

typedef struct {
    const WaitingJob *request; /* as it was leased */
    bool is_delivered;
    bool is_current; /* comes back: its row is still there, and nobody has recorded this attempt */
} AnsweredRequest;

/*
 * Begins an exchange, in a batch's transaction. Locks the answered requests, and adds to `expired` (with only their
 * ids, rows and groups) those whose ttl is over, that nobody has leased, and that are not `held`.
 */
bool db_lock_requests(Pg *pg, const char *queue, AnsweredRequest *answered, size_t count, const RowIds *held,
                      Arena *arena, WaitingJobs *expired, Error *err);

/* What a process asks for: see lease_requests in sql/functions/requests.sql. */
typedef struct {
    const char *queue, *process;
    RowIds kept;
    int64_t concurrency, max_slots;
    int64_t ahead, max_ahead, max_ahead_bytes;
    Micros spacing; /* NEVER: there is no rate */
    int64_t unused;
    Micros duration;
    Micros since; /* an earlier RequestLease's `next_at`, or NEVER */
} LeaseTerms;

typedef struct {
    WaitingJobs added;
    int64_t slots, other_slots; /* how many requests this process may have under way, and the others */
    bool is_full;               /* there was no room for more */
    Micros rate_wait;           /* until the rate allows another request */
    Micros next_due;            /* when the first request that nobody has leased is due, or NEVER */
    Micros next_at;             /* the same by PostgreSQL's clock */
} RequestLease;

bool db_lease_requests(Pg *pg, const LeaseTerms *terms, Arena *arena, RequestLease *lease, Error *err);
