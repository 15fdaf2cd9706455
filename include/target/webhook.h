/* Requests that are signed as Standard Webhooks says, and what their replies mean. */
#pragma once

#include "http_client/http_client.h"
#include "util/arena.h"
#include "util/error.h"

typedef struct {
    int status;         /* 0: there was no reply */
    bool was_sent;      /* false if the receiver could not be reached */
    Micros retry_after; /* at most a day; 0 if none */
    char detail[320];   /* unless it was delivered: the status and the start of the reply, or why there was none */
} WebhookResult;

static inline bool webhook_is_delivered(const WebhookResult *result)
{
    return result->status >= 200 && result->status < 300;
}

/* Whether the receiver has asked for no further attempt. */
static inline bool webhook_is_refused(const WebhookResult *result)
{
    return result->status == 410 || result->status == 422;
}

/* Makes a signed POST of a request that has its body, which it reads to the end. `id` is the same for each attempt. */
bool webhook_sign(HttpRequest *request, const char *id, const char *secret, Arena *arena, Error *err);
WebhookResult webhook_result(const HttpReply *reply);

/* Connects, with TLS if the URL has it, and sends nothing. A URL that is malformed fails with ERROR_USAGE. */
bool webhook_check_url(const char *url, Micros timeout, Error *err);
