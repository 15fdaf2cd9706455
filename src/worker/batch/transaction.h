/* The transaction of a batch, from the lane's lock to the commit. */
#pragma once

#include "capture.h"

Batch *batch_new(BatchHooks hooks);
void batch_free(Batch *batch);
/* Leaves no transaction open on a connection that is still alive. */
Report batch_run(Batch *batch, Pg *pg, const Assignment *assignment, int64_t installation);
