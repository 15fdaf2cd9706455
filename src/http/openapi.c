#include "handlers.h"

#include "openapi.json.h"

void openapi_handle(Request *request)
{
    buffer_add_text(&request->reply.body, FILE_OPENAPI_JSON);
    reply_begin(&request->reply, MHD_HTTP_OK, NULL);
}
