/* The transaction of a batch, from the lane's lock to the commit. */
#pragma once

#include "../assignment.h"
#include "../write/capture.h"

/* How a batch reaches the rest of the pool while it runs. */
typedef struct {
    FlushHandler on_flush;
    void (*on_more_due)(void *context, const Assignment *assignment); /* another worker could take waiting jobs too */
    void (*on_start)(void *context, int backend_pid);
    void *context;
} BatchHooks;

/* What one worker keeps from batch to batch: memory, and the target of the last queue. */
typedef struct BatchRunner BatchRunner;

BatchRunner *batch_runner_new(BatchHooks hooks);
void batch_runner_free(BatchRunner *runner);

/* Leaves no transaction open on a connection that is still alive. */
Report batch_run(BatchRunner *runner, Pg *pg, const Assignment *assignment);
