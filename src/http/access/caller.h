/* Decides whether a request's sender may use its route, and may do so now. */
#pragma once

#include "../server/request.h"

/* Before the body: checks the token and its rate, and then asks the route's `admit`. */
bool caller_admit(Request *request, Error *err);
/* Once the body has come: calls the route's `handle`. First it waits for keys, if the caller's JWT needs newer ones. */
void caller_handle(Request *request);
