/* What the threads of the front end have in common. */
#pragma once

#include "admin/admin.h"
#include "auth/jwks.h"
#include "auth/rate_limiter.h"

#include "ingest/key_cache.h"
#include "ingest/recent_jobs.h"
#include "linger.h"

/* Of each request's body, body_budget does not count this much. max_clients bounds the sum of these. */
enum { BUDGET_FREE_BYTES = 2048 };

typedef struct {
    Process *process;
    Admin *admin;
    KeyCache *keys;
    RecentJobs *recent_jobs;
    Linger *linger;
    Jwks *jwks;
    RateLimiter *rate_limiter;
    bool tls;
    bool exposed;                          /* it listens beyond loopback */
    atomic_bool is_leaving;                /* clients are asked to go to another process */
    _Atomic int64_t connections;           /* with those on their way to a loop */
    _Atomic uint64_t groups_ended_version; /* grows whenever a client may have learnt that a group has ended */
    Budget budget;                         /* for requests' bodies */
} Shared;
