/* Answers the tasks that would like fresh stats but can do without: queues, workers, metrics and table refreshes. */
#pragma once

#include "operation.h"

typedef struct StatusThread StatusThread;

/* `needs_refresh` is signalled when maintenance should look at the cache's requests. */
StatusThread *status_thread_start(Process *process, Pool *pool, SharedPg *connection, Wakeup *needs_refresh);
void status_thread_stop(StatusThread *thread);

StatusCache *status_thread_cache(const StatusThread *thread);
/* Any thread. */
void status_thread_submit(StatusThread *thread, Task *task);
