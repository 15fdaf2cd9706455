/*
 * A task that a post can do without. The poll may be waiting for a frozen PostgreSQL, so the loop itself keeps the
 * deadline: the request then goes on with ERROR_DATABASE, and the task is dropped whenever it comes back.
 */
#pragma once

#include "request.h"

/* `next` finds the answer in `request->task`. The operation may take a second. */
void lookup_start(Request *request, const Operation *operation, const char *subject, Step *next);
/*
 * Likewise waits for `request->job` to end, as AWAIT_POST does. If a worker of this process simply writes the job, its
 * commit gives the answer. So the task is sent only once that has not happened, or is slow in coming.
 */
void lookup_await_job(Request *request, Step *next);

/* For a message whose sender is the loop. */
void lookup_finish(HttpLoop *loop, Message *message);
void lookups_take_commit(HttpLoop *loop, const Commit *commit);
/* Sends the tasks that are due, and lets the requests go on whose look-ups are late or whose clients have gone. */
void lookups_sweep(HttpLoop *loop);
