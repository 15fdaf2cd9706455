/* Decides which work runs next. It starts nothing and takes no lock: the pool does both. */
#pragma once

#include "../assignment.h"
#include "../requests/sender.h"

typedef struct Scheduler Scheduler;

Scheduler *scheduler_new(Process *process, Senders *senders);
void scheduler_free(Scheduler *scheduler);

void scheduler_set_categories(Scheduler *scheduler, const CategoryConfig *overrides, size_t count);
/* While suspended, the only work is to record the answers to requests that are under way. */
void scheduler_suspend(Scheduler *scheduler, bool suspended);
/* Waiting jobs of a queue, or calls of a SQL callback, are due at that time. True if that is earlier than was
 * known. */
bool scheduler_note_due(Scheduler *scheduler, const DueWork *work);

/* Picks work that may start now, and counts it as running. Otherwise lowers `wake` to when it should be asked again. */
bool scheduler_next(Scheduler *scheduler, Assignment *assignment, Micros *wake);
void scheduler_finish(Scheduler *scheduler, const Assignment *assignment, const Report *report);
/* Whether anything is running, or could be if it did not have to wait its turn. */
bool scheduler_has_work(Scheduler *scheduler);
/* The most workers that may exist. */
size_t scheduler_slots(const Scheduler *scheduler);
