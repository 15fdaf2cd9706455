/*
 * A spool is the lanes of one queue in one store. Any thread may call. Only spool_open, spool_close, spool_read,
 * spool_refresh and spool_trim wait for I/O, and they hold no lock meanwhile that the other functions take.
 */
#pragma once

#include "job/job.h"
#include "store/stores.h"
#include "util/mailbox.h"

typedef struct Spool Spool;

enum { SERVER_NAME_SIZE = 129 }; /* any section name fits */

typedef struct {
    int64_t capacity; /* bytes of pending jobs */
    Micros retain;    /* how long drained jobs are kept */
    int lanes;        /* how many lanes may take jobs at once */
    bool ordered;
    bool spread; /* jobs may be slow, so open another lane as soon as one waits, and not only under a backlog */
} SpoolLimits;

/* Finds the lanes that are there and seals them. `work` is signalled whenever more jobs can be read. */
Spool *spool_open(Stores *stores, StoreKind kind, const char *queue, SpoolLimits limits, Wakeup *work, Error *err);
/* First sends every append back, stored or failed. */
void spool_close(Spool *spool);
void spool_set_limits(Spool *spool, SpoolLimits limits);
/* In a store on servers: turns the entries of this list into jobs with these options. NULL ends that. Copies both. */
void spool_set_source(Spool *spool, const char *list, const JobOptions *options);

/* A job on its way in. The sender leaves it and its bytes alone until the message comes back. */
typedef struct Append {
    Message message;
    Job job;             /* give accepted_at, rows, options and body; start and end come back */
    uint64_t shard_hash; /* picks the server: the hash of the shard_by value, or 0 to spread evenly */
    LaneId lane;         /* comes back once the job is durable; 0 if it could not be stored */
    Error *failure;      /* the sender's; filled in where `lane` is 0 */
    /* Only for a part of a multi-queue append: */
    Spool *spool;
    struct Append *next_part;
} Append;

static inline Append *append_of(Message *message)
{
    return (Append *)((char *)message - offsetof(Append, message));
}

/* Refuses at once, and then sends no message back, with ERROR_FULL, ERROR_TOO_LARGE (past capacity) or ERROR_SYSTEM. */
bool spool_append(Spool *spool, Append *append, Error *err);
/*
 * Stores each part in its `spool`, or none of them, whatever crashes. Refuses as spool_append does, and with
 * ERROR_CONFLICT unless all are journals or all are in PostgreSQL. Otherwise every message comes back, with no flush.
 *
 * It has a path of its own in each store, because all or none makes the spools wait for each other and fail together.
 * A plain append must pay for neither.
 */
bool spool_append_multi_queue(Append *first, Error *err);
/*
 * An append waits for this call, so that all which a sender has at hand share one sync. It adds to `writers` the
 * threads that the sender must then wake.
 */
void spool_flush(Spool *spool, WakeupList *writers);
/* Whether an append has yet to come back. */
bool spool_is_storing(Spool *spool);
/* In a store of this process's own: later appends go to new lanes. */
void spool_end_lanes(Spool *spool);
/* Whether appends are being taken: there is room, and the store is not failing. */
bool spool_accepts(Spool *spool, Error *why_not);

typedef struct {
    LaneId id;
    LaneOffset oldest;    /* the start of the first job that is kept */
    LaneOffset tail;      /* the end of the last durable job */
    Position position;    /* as last learnt from PostgreSQL */
    bool confirmed;       /* false: `position` is only a hint that an earlier process left */
    bool sealed;          /* it takes no more jobs */
    bool held;            /* not to be read now: it is out of reach, must wait, or is left to another process */
    Micros waiting_since; /* when the first job past the position was accepted, or near it; 0 if there is none */
    bool is_age_read;     /* `waiting_since` comes from a job, and not from a poll, so no pending job is older */
    char server[SERVER_NAME_SIZE]; /* the name of its server, or empty */
    int64_t installation;          /* of the weir schema that its server says it is written to; 0 if it does not say */
} LaneInfo;
typedef VECTOR(LaneInfo) LaneInfos;

/* Appends a snapshot of each lane, oldest first. Cheap: the scheduler calls it for every batch. */
void spool_lanes(Spool *spool, LaneInfos *lanes);
/*
 * Asks a shared store for what other processes have added, and waits briefly. From then on the lanes have every job
 * that was acknowledged before the wall time that it returns. That is long ago while a server is down.
 * Here and below, `pg` is the caller's connection, which only a store in the database uses.
 */
Micros spool_refresh(Spool *spool, Pg *pg);
bool spool_has_lanes(Spool *spool);

/* Jobs and the bytes that they point into. Zero is empty. */
typedef struct {
    VECTOR(Job) list;
    Buffer bytes;
} Jobs;
void jobs_free(Jobs *jobs);
DEFINE_SCOPED(Jobs, jobs_free)

/*
 * Replaces `jobs` with durable jobs from `from` on: at least one unless `from` is at or past the tail, and no more once
 * either limit is reached. Fails with ERROR_GONE below the oldest kept job. One reader at a time for each lane.
 * Outside a transaction, a store in the database also gives none where another process may have written them.
 */
bool spool_read(Spool *spool, Pg *pg, LaneId lane, LaneOffset from, uint64_t max_rows, size_t max_bytes, Jobs *jobs,
                Error *err);

/* A worker has committed, or read under the lane's lock, this position. It may lie past the tail. */
void spool_advance(Spool *spool, LaneId lane, Position position);
/* PostgreSQL showed `truth`, which may be lower, while the spool had `seen`. No effect if it has moved since. */
void spool_confirm_position(Spool *spool, LaneId lane, Position seen, Position truth);
/*
 * Gives back the space of jobs that have been drained for `retain`, and forgets empty sealed lanes after `history`.
 * Call it soon after correcting every lane. It does no I/O for a spool in which nothing has changed or expired.
 */
void spool_trim(Spool *spool, Micros history);

typedef struct {
    char name[SERVER_NAME_SIZE];
    bool draining;
    bool reachable; /* if not, it may hold jobs that this process has not heard of */
    uint64_t pending_rows;
    Error problem; /* why it takes no jobs, if it has a kind */
} ServerInfo;
typedef VECTOR(ServerInfo) ServerInfos;

/* Appends a snapshot of each server. A local store has none. */
void spool_servers(Spool *spool, ServerInfos *servers);
/*
 * In a store on servers: PostgreSQL has recorded that this lane reached so many jobs and rows. If its server has fewer,
 * it has lost the rest. The lane is then restored to that length, and reading the gap gives a lost job.
 */
void spool_expect_tail(Spool *spool, const char *server, LaneId lane, LaneOffset position, uint64_t jobs,
                       uint64_t rows);
/*
 * In a store on servers: has them record that the lanes are written to this installation of the weir schema. A server
 * is left out if it has a lane that the caller, who listed them at the monotonic time `listed_at`, cannot have seen.
 */
void spool_set_installation(Spool *spool, int64_t installation, Micros listed_at);
