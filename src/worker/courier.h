/* Carries due calls to their webhooks, and the results back to weir.calls. One thread: control's. */
#pragma once

#include "ledger/opening.h"
#include "queue/queues.h"

typedef struct Courier Courier;

Courier *courier_new(Queues *queues);
/* Deliveries under way come due again by themselves. */
void courier_free(Courier *courier);
/* Starts deliveries for calls that are due, as far as their receiver has room. */
bool courier_dispatch(Courier *courier, Pg *pg, Config *config, const DueWork *work, Error *err);
/* Records the deliveries that have ended. */
bool courier_collect(Courier *courier, Pg *pg, Error *err);
/* Any thread. */
bool courier_is_idle(const Courier *courier);
