/* The interface that each kind of store implements, and the state and helpers that they share. */
#pragma once

#include "store/spool.h"

/*
 * A lane is sealed after this many batches. Each leaves a dead version of the lane's row in PostgreSQL, and a long
 * transaction elsewhere keeps them all from being vacuumed.
 */
enum { LANE_MAX_ADVANCES = 20000 };
/* Empty lanes are remembered for `history`, but a busy queue would gather thousands. */
enum { SPOOL_MAX_EMPTY_LANES = 100 };
enum { SPOOL_MAX_OPEN_LANES = 64 };

/* The first member of a driver's own lane. Under the spool's lock. */
typedef struct {
    LaneInfo info;
    uint64_t advances;      /* how often the position has moved */
    Micros advanced_at;     /* wall: when it last did */
    Micros last_read_at;    /* wall: when the job that was read last had been accepted */
    uint64_t last_read_end; /* the number of the job after that one */
    bool unsynced;          /* a group is on its way past the tail. Only a hint, for choosing lanes */
    bool ends;              /* it is to be sealed before the next append: see spool_end_lanes */
} Lane;

typedef struct {
    LaneId lane;
    LaneOffset from;
    uint64_t max_rows;
    size_t max_bytes;
    Pg *pg;
} ReadRequest;

/* The decisions about some neighbouring jobs of a lane: see decisions.c. The size is stored, and lanes.lua knows it. */
enum { DECISION_PAGE_JOBS = 1024 };
typedef struct {
    LaneId lane;
    uint32_t number;
} DecisionPage;

typedef struct {
    StoreTraits traits;

    /* These are called without the spool's lock, and may wait for I/O. */
    bool (*open)(Spool *spool, Error *err);
    /* Returns every append, and frees the lanes. Also called after a failed open. */
    void (*close)(Spool *spool);
    /* Adds to `bytes` each job's whole record, or a lost job's body. The spool then points the jobs at them. */
    bool (*read)(Spool *spool, const ReadRequest *request, Jobs *jobs, Error *err);
    void (*trim)(Spool *spool, Micros history);
    /* For a store whose jobs can be replayed. A page goes with the last of its jobs, and is empty if it has none. */
    bool (*append_decisions)(Spool *spool, DecisionPage page, Span bytes, Error *err);
    bool (*read_decisions)(Spool *spool, DecisionPage page, Buffer *bytes, Error *err);

    /* For a shared store: see spool_refresh. Called without the lock. */
    Micros (*refresh)(Spool *spool, Pg *pg);

    /* Optional. Called without the lock after a worker has moved the lane's position. No I/O. */
    void (*advanced)(Spool *spool, LaneId lane);

    /* Optional. Takes a multi-queue append, whose parts count as unacknowledged. Called without a lock. No I/O. */
    void (*enqueue_multi_queue)(Stores *stores, Append *first);

    /* The rest are called with the lock held, and do no I/O. */
    bool (*enqueue)(Spool *spool, Append *append, Error *err); /* keeps the append, or refuses it */
    void (*flush)(Spool *spool, WakeupList *writers);          /* see spool_flush */
    bool (*is_healthy)(Spool *spool, Error *why_not);
    /* Optional, for a store on servers. The first sets each lane's `held` and `installation`. */
    void (*update_lanes)(Spool *spool);
    void (*set_source)(Spool *spool, const char *list, const JobOptions *options);
    void (*list_servers)(Spool *spool, ServerInfos *servers);
    void (*expect_tail)(Spool *spool, const char *server, LaneId lane, LaneOffset position, LaneOffset tail);
    void (*set_installation)(Spool *spool, int64_t installation, Micros listed_at);
} Driver;

extern const Driver JOURNAL_DRIVER, MEMORY_DRIVER, REDIS_DRIVER, POSTGRES_DRIVER;

struct Spool {
    const Driver *driver;
    void *state; /* the driver's */
    Stores *stores;
    char *queue;
    Wakeup *work;
    pthread_mutex_t trimming; /* held for a whole trim, I/O included; taken before `lock`, and by nothing else */

    pthread_mutex_t lock; /* guards the rest, and what a driver says it does. Never held across I/O or logging */
    SpoolLimits limits;
    VECTOR(Lane *) lanes;   /* oldest first */
    int64_t pending;        /* bytes past the positions */
    int64_t unacknowledged; /* bytes of the appends that are not yet stored; a driver subtracts what it stores */
    int64_t refused;        /* the size of the last job, if there was no room for it */
};

/* All of these need the lock. */
Lane *spool_find(const Spool *spool, LaneId id);
/* Fails with ERROR_GONE for a lane that is not there, or an offset below its oldest job. */
Lane *spool_find_readable(const Spool *spool, const ReadRequest *request, Error *err);
/* `accepted_at` is that of the first job which the new tail adds. */
void spool_set_tail(Spool *spool, Lane *lane, LaneOffset tail, Micros accepted_at);
void spool_set_position(Spool *spool, Lane *lane, Position position);
/* Takes the lane off the list; the driver frees it. */
void spool_remove_lane(Spool *spool, Lane *lane);
/* The bytes of pending and retained jobs. */
int64_t spool_kept_bytes(Spool *spool);
/* Whether the last spool_lanes showed a lane as held. */
bool spool_has_held_lane(const Spool *spool);
/* Sends the appends back as not stored. */
void spool_fail_appends(Spool *spool, MessageList messages, const Error *err);
void spool_fail_append(Spool *spool, Append *append, const Error *err);
/* How many lanes may take jobs at once. */
size_t spool_max_open(const Spool *spool);
/* The first lane without a backlog; else the first slot that is NULL, for a new lane; else the smallest backlog. */
size_t spool_choose_slot(const Spool *spool, Lane *const *slots, size_t count);

typedef struct {
    MessageList messages;
    size_t bytes; /* of their records */
} AppendGroup;
/* Takes the appends that are to be stored together: at least one, if any waits. */
AppendGroup spool_take_group(const Spool *spool, MessageList *waiting, size_t max_bytes);

/* Prefixes the failure of an append that the store may have kept nonetheless. */
void append_note_in_doubt(Error *err);

/* Sealed, with all its jobs written and removed. */
bool lane_is_empty(const Lane *lane);
bool lane_has_pending(const Lane *lane);
uint64_t lane_pending_rows(const Lane *lane);

/* Whether the jobs have reached either limit of the request. */
bool read_is_complete(const ReadRequest *request, const Jobs *jobs);
/* Adds a job that stands for all those between the offsets. */
void jobs_add_lost(Jobs *jobs, LaneOffset start, LaneOffset end, const char *explanation);

static inline MessageList messages_take_all(MessageList *messages)
{
    MessageList all = *messages;
    *messages = (MessageList){0};
    return all;
}

static inline LaneOffset offset_add(LaneOffset a, LaneOffset b)
{
    return (LaneOffset){a.jobs + b.jobs, a.rows + b.rows, a.bytes + b.bytes};
}
