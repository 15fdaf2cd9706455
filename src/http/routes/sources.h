/* What a source's own paths share with the route that tries it. */
#pragma once

#include "../server/request.h"

/* Fills in `request->to_source`. It copies the headers only if a source reads them, or `with_headers`. */
void sources_describe_request(Request *request, bool with_headers);
/* Looks where the source's `token` says, and sets `request->sent_token` or else `post.error`. */
void sources_read_token(Request *request, Intake *intake);
