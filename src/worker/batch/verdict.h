/*
 * What is done with a job, by its times and by what an earlier run did with it. All of it is pure.
 *
 * A job has had an earlier run if PostgreSQL has lost that run's commits. A duplicate then stays one, and a job that
 * was admitted does not become one. Past its ttl, a job's rows expire unless that run had settled them: written them,
 * or failed them for good.
 */
#pragma once

#include "store/decisions.h"
#include "util/arena.h"

/* What is done with a job as a whole. Only ACTION_WRITE reads its rows. */
typedef enum { ACTION_WRITE, ACTION_WAIT, ACTION_EXPIRE, ACTION_CANCEL, ACTION_REPEAT, ACTION_LOST } JobAction;

typedef struct {
    uint64_t first, end;
} RowInterval;

/* The sum of a job's decisions. Zero: there are none. */
typedef struct {
    DecisionKind kind; /* the latest */
    JobId original;
    const RowInterval *settled; /* in order, and apart */
    size_t settled_count;
    Micros settled_at; /* when the last of them was */
} EarlierRun;

EarlierRun earlier_run_of(const Decision *decisions, size_t count, Arena *arena);
bool earlier_run_settled_any(const EarlierRun *run, RowInterval rows);

/* The part of a job that a batch has before it. */
typedef struct {
    RowInterval rows;
    bool is_new;       /* it is all of a job in a lane, which has claimed no key yet */
    Micros run_at;     /* 0: at once */
    Micros expires_at; /* or NEVER */
} JobTerms;

typedef struct {
    JobAction action;
    bool is_late;           /* past its ttl: only the rows that were settled are written, and those never expire */
    Micros holds_key_until; /* its unique key is free from then on, even if it has not ended; or NEVER */
} Verdict;

Verdict verdict_for(JobTerms job, const EarlierRun *run, Micros now);
