/* A Redis queue's state in this process. A shard is the part of one queue that lies on one server. */
#pragma once

#include "../driver.h"
#include "ring.h"
#include "server.h"

/* A lane as the catalog on its server describes it. */
typedef struct {
    LaneId id;
    uint64_t ordinal; /* grows from lane to lane on a server, and from ring to ring across servers */
    uint64_t slot;    /* which of the queue's open lanes it is */
    uint64_t ring;    /* the fingerprint of the ring that an ordered queue followed when the lane was opened */
    Micros sealed_at; /* wall; 0 while it takes jobs */
    LaneOffset tail, oldest;
    LaneOffset hint; /* a position that some process has seen in PostgreSQL */
} CatalogEntry;
typedef VECTOR(CatalogEntry) CatalogEntries;

/* The lane was written up to `start` at the monotonic time `at`. */
typedef struct {
    Micros at;
    LaneOffset start;
} DrainMark;

/* Under the spool's lock. */
typedef struct {
    Lane base;
    Shard *shard;
    CatalogEntry entry;
    Micros seen_at;  /* monotonic: when this process first heard of it */
    uint64_t listed; /* the number of the shard's last poll that showed it; 0 if none has */
    VECTOR(DrainMark) drained;
    bool age_known; /* the server has been asked when its first pending job was accepted */
} RedisLane;

/* Which ring an ordered queue follows on a server. */
typedef struct {
    uint64_t fingerprint;
    Micros since; /* wall: when it was configured. The later claim wins */
    bool cleared; /* the lanes of all earlier rings are drained */
} RingClaim;

/* A list to take jobs from, with their stored options for either format. */
typedef struct {
    Span list, as_json, as_lines;
} SourceList;

typedef struct {
    Spool *spool;

    /* Under the spool's lock. */
    Shards shards;    /* only grows */
    const Ring *ring; /* of the servers that are not draining */
    RingClaim claim;  /* this process's */
    bool wants_fence; /* an append waits for every server to follow this process's ring */
    size_t turn;      /* for round-robin placement */
    SourceList source;
    Arena source_arena;
    bool stopping;
    pthread_cond_t changed; /* a shard has been polled, has become `tried`, or is no longer `attached` */
} RedisSpool;

struct Shard {
    RedisSpool *owner;
    RedisServer *server;
    char *catalog; /* its key */

    /* Under the spool's lock. */
    bool attached;  /* the server's thread serves it. Only that thread clears this */
    bool scheduled; /* it is on the server's work list */
    bool draining;
    bool retired; /* its server has left the configuration; it is detached once its lanes are drained */
    bool tried;   /* its first turn is over */
    bool reachable, needs_poll, fence_failed;
    Error failure; /* why it takes no jobs, if it has a kind */
    MessageList waiting;
    uint64_t polls;
    Micros polled_at;     /* monotonic: when the last successful poll began */
    RingClaim claim;      /* the server's */
    int64_t installation; /* the server's: where the lanes are written to, or 0 */
    uint64_t last_ordinal;
    CatalogEntries restores, trims, forgotten; /* for the thread to send */
    RingClaim clearing;                        /* likewise, if it has a fingerprint */
    int64_t next_installation;                 /* likewise, unless it is 0 */

    /* Only for the server's thread. */
    bool registered;           /* it is in the thread's session */
    bool fresh;                /* the next append opens a new lane, since the server may have been rolled back */
    bool ordered;              /* as the queue was at the last append */
    bool recovering;           /* its failure ends with the next successful poll */
    bool failure_logged;       /* under the queue's name, so its recovery is logged too */
    uint64_t writer, sequence; /* identify the last append, so that sending it again stores nothing */
    char *source_list;         /* a copy of the list's name, or NULL */
    bool source_fails;
};

static inline RedisLane *redis_lane(Lane *lane)
{
    return (RedisLane *)lane;
}

Shard *shard_new(RedisSpool *owner, RedisServer *server);
/* It must be detached. */
void shard_free(Shard *shard);

/* The rest need the spool's lock. */

/* Puts an attached shard on its server's work list, and returns the Wakeup to signal. */
Wakeup *shard_schedule(Shard *shard);
/* Schedules it and wakes the thread. */
void shard_wake(Shard *shard);
/* Has the thread read the catalog again. */
void shard_request_poll(Shard *shard);
/* Wakes the queue's other shards whose appends may be waiting for news of this one. */
void shard_wake_siblings(const Shard *shard);
uint64_t shard_pending_rows(const Shard *shard);
bool shard_has_pending(const Shard *shard);
