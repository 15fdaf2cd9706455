/* Carries due calls to their webhooks, and the results back to weir.calls. Only for the admin thread. */
#pragma once

#include "db/waiting.h"
#include "queue/process.h"

typedef struct WebhookDispatcher WebhookDispatcher;

WebhookDispatcher *dispatcher_new(Process *process);
/* Deliveries under way come due again by themselves. */
void dispatcher_free(WebhookDispatcher *dispatcher);
/* Starts deliveries for calls that are due, as far as their receiver has room. */
bool dispatcher_dispatch(WebhookDispatcher *dispatcher, Pg *pg, Config *config, const DueWork *work, Error *err);
/* Records the deliveries that have ended. */
bool dispatcher_collect(WebhookDispatcher *dispatcher, Pg *pg, Error *err);
/* Any thread. */
bool dispatcher_is_idle(const WebhookDispatcher *dispatcher);
