/* What a batch reads from the weir schema before it writes. All of it runs in the batch's transaction. */
#pragma once

#include "db/call.h"

/* What a batch has taken for granted is not so. Another try, which asks, will do better. */
#define SQLSTATE_NOT_AS_ASSUMED "WR031"

/* An earlier lane that must be written this far first. A failover can undo what this process knows of it. */
typedef struct {
    LaneId lane; /* 0: none */
    uint64_t jobs;
} Predecessor;

/* What a batch works on. */
typedef struct {
    int64_t installation;
    const char *queue, *target;
    bool is_function;
    LaneId lane; /* 0: the queue's waiting jobs */
    const char *store;
    const char *category; /* that the batch runs in */
    Micros lock_timeout;
    Predecessor after;
    bool keeps_order; /* the waiting jobs go through one batch at a time, and take their turns among the lane's */
    const char *process;
} BatchScope;

typedef struct {
    bool busy; /* another batch has the lane or must come first, or the schema is another installation */
    bool paused;
    bool has_commands;
    bool has_ordered_jobs;   /* with keeps_order: some wait in ORDERED_CATEGORY */
    bool has_other_journal;  /* for those jobs: another process may keep earlier ones */
    bool has_holds;          /* with keeps_order: waiting rows hold back others */
    bool is_serial;          /* the queue's batches have conflicted, and run one at a time for now */
    bool had_conflicts;      /* they did so not long ago */
    Position position;       /* of the lane, unless busy */
    const char *fingerprint; /* NULL: the target is missing */
    int backend_pid;         /* as the server gives it: a pooler hides it from libpq */
    Micros asked_at;         /* wall: what had committed by then was seen */
    Micros clock_offset;     /* PostgreSQL's clock less this one's. 0 unless they are sure to differ */
} BatchStart;

/* Begins the transaction, and locks the lane. */
bool db_start_batch(Pg *pg, const BatchScope *scope, Arena *arena, BatchStart *start, Error *err);

/* What a batch is sure of without asking, and how long its statements may take. */
typedef struct {
    Position position;
    Micros lock_wait, statement_timeout;
} Assumption;

/*
 * As db_start_batch for a lane, but it only defers its statements (pg_defer). They fail with SQLSTATE_NOT_AS_ASSUMED
 * unless the lane is free and at that position, with no pause, command, hold or conflict in the way.
 */
void db_assume_start(Pg *pg, const BatchScope *scope, const Assumption *assumed);

/*
 * For a batch that has given up on a lock: in its transaction, whether the queue has other batches running, and after
 * it, to count that as a conflict. See sql/functions/conflicts.sql.
 */
bool db_has_other_batches(Pg *pg, const char *queue, bool *has_others, Error *err);
bool db_note_conflict(Pg *pg, const char *queue, bool is_deadlock, Error *err);

/* An operator's command for a job that is still in its lane. */
typedef struct {
    uint64_t number;
    Micros run_at; /* NEVER: cancel it */
} JobCommand;
typedef VECTOR(JobCommand) JobCommands;

/* For the jobs from `first` to before `end`, in order. */
bool db_read_commands(Pg *pg, LaneId lane, uint64_t first, uint64_t end, JobCommands *commands, Error *err);

typedef struct {
    Uuid hash, job;
    int64_t body_hash;
    Micros accepted_at;
    Uuid first_job; /* comes back: the earlier job that holds the key, or empty */
    bool same_body; /* comes back */
} KeyClaim;

Uuid idempotency_key_hash(const char *queue, const char *key);
bool db_claim_keys(Pg *pg, const char *queue, Micros window, KeyClaim *claims, size_t count, Error *err);

/* The same, deferred, for keys that are assumed to be new. */
void db_assume_new_keys(Pg *pg, const char *queue, const KeyClaim *claims, size_t count);

typedef struct {
    Uuid hash, job;                 /* the hash is made as that of an idempotency key */
    Micros accepted_at, held_until; /* the latter may be NEVER */
    bool was_admitted;              /* by an earlier run, so it is no duplicate */
    Uuid holder;                    /* comes back: the job that had the key and had not ended at that time, or empty */
} UniqueClaim;

bool db_claim_unique_keys(Pg *pg, UniqueClaim *claims, size_t count, Error *err);
