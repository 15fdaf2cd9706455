/* Collects a reply's headers, and hands it to libmicrohttpd. */
#include "reply.h"

#include "problem.h"

#include <assert.h>

void reply_add_header(Reply *reply, const char *name, const char *value)
{
    assert(reply->header_count < REPLY_MAX_HEADERS);
    reply->headers[reply->header_count++] = (Header){name, value};
}

void reply_begin(Reply *reply, int status, const char *type)
{
    reply->status = status;
    if (status != MHD_HTTP_NO_CONTENT)
        reply_add_header(reply, "Content-Type", type ? type : status >= 400 ? PROBLEM_TYPE : "application/json");
    if (status == MHD_HTTP_UNAUTHORIZED)
        reply_add_header(reply, "WWW-Authenticate", "Bearer");
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        reply_add_header(reply, "Retry-After", PROBLEM_RETRY_SECONDS);
}

bool reply_send(const Reply *reply, struct MHD_Connection *connection)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->body.size, reply->body.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return false;
    for (size_t i = 0; i < reply->header_count; i++)
        MHD_add_response_header(response, reply->headers[i].name, reply->headers[i].value);
    bool queued = MHD_queue_response(connection, (unsigned)reply->status, response) == MHD_YES;
    MHD_destroy_response(response);
    return queued;
}
