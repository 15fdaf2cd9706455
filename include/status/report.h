/* The replies about queues and workers: the cached stats, with what this process knows better. Any thread. */
#pragma once

#include "db/stats.h"
#include "queue/process.h"
#include "worker/pool.h"

typedef struct History History;

/* What a report is made from. */
typedef struct {
    Process *process;
    Pool *pool;          /* NULL in a process without workers */
    const Stats *stats;  /* NULL if they were never read */
    bool is_fresh;       /* they were read for this report */
    const char *outage;  /* why PostgreSQL cannot be asked, or NULL */
    const char *stale;   /* why the stats are old or missing, or NULL */
    const char *problem; /* with this process's maintenance, or NULL */
    const History *history;
    const TokenConfig *token; /* a report has only its queues. NULL: all */
} StatusInput;

/* A configured queue as this process has it. What it points to lives in the view and the arena. */
ProcessQueue status_local_queue(const Process *process, Queue *queue, const QueueView *view, Arena *arena);

/* How many attempts a job with these options gets. 0 if only its queue could tell, and `queue` is NULL. */
int64_t status_max_attempts(Span stored_options, const QueueConfig *queue);

/* Fails with ERROR_NOT_FOUND. */
cJSON *status_report_queue(const StatusInput *input, const char *name, Error *err);
/* Likewise. A NULL name stands for the sum of the token's queues. */
cJSON *status_report_history(const StatusInput *input, const char *name, Error *err);
cJSON *status_report_queues(const StatusInput *input);
cJSON *status_report_sources(const StatusInput *input);
cJSON *status_report_workers(const StatusInput *input);
/* The text of /metrics. */
void status_print_metrics(const StatusInput *input, Buffer *out);
