/* What the routes do. Each is named after its file. */
#pragma once

#include "request.h"

bool posting_admit(Request *request, Error *err);
void posting_handle(Request *request);

void steering_handle(Request *request);
/* Replies with what control made of `request->task`. */
void steering_relay(Request *request);
/* Where control has reported on a job, adds what only this process knows of it. */
void steering_label_job(Request *request);

void pages_health(Request *request);
void pages_readiness(Request *request);
void pages_dashboard(Request *request);

void openapi_handle(Request *request);
