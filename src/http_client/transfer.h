/* One request as libcurl carries it. A transfer is used again and again, because libcurl's handles are costly to make.
 */
#pragma once

#include "http_client/http_client.h"

#include <curl/curl.h>

typedef struct {
    CURL *handle;
    HttpRequest *request; /* NULL while it is idle */
    struct curl_slist *headers;
    Micros began; /* monotonic */
    Span unsent;  /* of the body's current part */
    uint32_t next_part;
    Buffer part, reply;
    size_t header_bytes;
} Transfer;

Transfer *transfer_new(void);
void transfer_free(Transfer *transfer);
Transfer *transfer_of(CURL *handle);
/* Makes the handle ready to be added to a multi handle. */
void transfer_prepare(Transfer *transfer, HttpRequest *request);
/* Its body lives until transfer_clear. */
HttpReply transfer_reply(const Transfer *transfer, CURLcode code);
void transfer_clear(Transfer *transfer);
