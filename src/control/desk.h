/*
 * Answers the tasks that would like fresh facts but can do without: status, workers, metrics, refreshes. It asks the
 * control thread for a round, and has a thread of its own so that it answers even while that one waits for PostgreSQL.
 */
#pragma once

#include "control/control.h"
#include "link.h"

typedef struct Desk Desk;

/* `bell` is rung when it wants a round. */
Desk *desk_start(Queues *queues, Pool *pool, Link *link, Bell *bell);
void desk_stop(Desk *desk);
/* Any thread. */
bool desk_takes(TaskKind kind);
void desk_submit(Desk *desk, Task *task);

/* For the control thread. A round takes a ticket when it begins; serving it answers all who came before. */
bool desk_wants_round(const Desk *desk);
uint64_t desk_ticket(const Desk *desk);
bool desk_take_refresh(Desk *desk, const Queue *queue);
/* Takes over what weir.control_books gave. */
void desk_set_books(Desk *desk, cJSON *books, Micros as_of);
void desk_serve(Desk *desk, uint64_t ticket);
