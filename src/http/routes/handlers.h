/* What the routes do. Each is named after its file. */
#pragma once

#include "../server/request.h"

bool rows_admit(Request *request, Error *err);
void rows_handle(Request *request);

/* For a POST or a PUT to one of the source's paths. */
const Route *sources_route(const SourceConfig *source);
/* For a request that no route takes: replies, if a source's protocol knows it as a probe. */
bool sources_answer_probe(Request *request, const char *method, const char *path);

bool source_trial_admit(Request *request, Error *err);
void source_trial_handle(Request *request);

void admin_routes_handle(Request *request);
/* Replies with the answer to `request->task`. */
void admin_routes_relay(Request *request);

void pages_health(Request *request);
void pages_readiness(Request *request);
void pages_dashboard(Request *request);

void openapi_handle(Request *request);
