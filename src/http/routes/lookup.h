/*
 * A task that a post can do without. The admin thread may be waiting for a frozen PostgreSQL, so the loop itself keeps
 * the deadline: the request then goes on with ERROR_DATABASE, and the task is dropped whenever it comes back.
 */
#pragma once

#include "../server/request.h"

/* `next` finds the answer in `request->task`. The operation may take `wait`, and a second more. */
void lookup_start(Request *request, const Operation *operation, const char *subject, Micros wait, Step *next);
/* For a message whose sender is the loop. */
void lookup_finish(Loop *loop, Message *message);
/* Lets the requests go on whose look-ups are late, or whose clients have gone. */
void lookups_sweep(Loop *loop);
