/*
 * What batches have decided about jobs with a ttl or a unique key. Such a decision depends on the time, so a replay
 * after a failover could not make it again. A store keeps decisions for as long as their jobs, but does not sync them.
 * Any thread may call, and waits for I/O.
 */
#pragma once

#include "store/spool.h"

/* The numbers are stored. */
typedef enum {
    DECISION_NONE = 0,
    DECISION_ADMITTED = 1,  /* the job is no duplicate, and some of its rows, or none, were written or failed in time */
    DECISION_REPEATED = 2,  /* it repeats another's Idempotency-Key */
    DECISION_DUPLICATE = 3, /* another had its unique key */
} DecisionKind;

typedef struct {
    JobId job;
    DecisionKind kind;
    uint32_t first_row, rows; /* DECISION_ADMITTED: those rows */
    Micros at;                /* DECISION_ADMITTED: when, by the wall clock */
    JobId original;           /* the other kinds: that other job */
} Decision;
typedef VECTOR(Decision) Decisions;

/* Orders anything that begins with a JobId by lane and number, for qsort. */
int decisions_compare_jobs(const void *left, const void *right);

/* Sorts them, and keeps those whose jobs the spool has. */
bool spool_save_decisions(Spool *spool, Decisions *decisions, Error *err);
/* Adds each job's decisions to its list in `found`, oldest first. The jobs are sorted and distinct. */
bool spool_load_decisions(Spool *spool, const JobId *jobs, size_t count, Decisions *found, Error *err);
