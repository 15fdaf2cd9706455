/*
 * Answers what operators and waiting clients ask for, and runs maintenance. src/admin/operation.h says which thread
 * runs what.
 */
#pragma once

#include "admin/task.h"
#include "worker/pool.h"

typedef struct Admin Admin;

/* `pool` is NULL in a process without workers. Returns after one try to reach PostgreSQL, or two seconds. */
Admin *admin_start(Process *process, Pool *pool);
/* From now on, tasks that wait are answered with how things stand. */
void admin_end_waits(Admin *admin);
/* Every task has come back before. */
void admin_stop(Admin *admin);

/* Any thread; never waits. The task's message always comes back, even while PostgreSQL is down or frozen. */
void admin_submit(Admin *admin, Task *task);

/* Whether waiting jobs and pauses have been read at least once, so that an idle pool means no work. */
bool admin_has_polled(const Admin *admin);
