/* How queues and workers stand: the books as last read, with what this process knows better. Any thread. */
#pragma once

#include "worker/pool.h"

typedef struct {
    Queues *queues;
    Pool *pool;
    const cJSON *books; /* from weir.control_books; NULL if they were never read */
    Micros as_of;
    const char *outage; /* why PostgreSQL cannot be asked, or NULL */
} Situation;

enum { COUNT_KINDS = 10 };
extern const char *const COUNT_NAMES[COUNT_KINDS];

/* The settings and the reason of a queue that this process is configured with. */
cJSON *status_of_local_queue(Queue *queue, const QueueView *view);
cJSON *status_of_queue(const Situation *situation, const char *name, Error *err);
cJSON *status_of_queues(const Situation *situation);
cJSON *status_of_workers(const Situation *situation);

/* exposition.c: the text of /metrics. */
void exposition_print(const Situation *situation, bool database_answers, Buffer *out);
