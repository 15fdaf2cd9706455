/* Delivers webhooks, signed as Standard Webhooks says, from a thread of its own. */
#pragma once

#include "config/config.h"
#include "util/mailbox.h"

typedef struct Webhooks Webhooks;

/* The statuses with which a receiver asks for no further attempt. */
enum { STATUS_GONE = 410, STATUS_UNPROCESSABLE = 422 };

typedef struct {
    int status;         /* 0: there was no reply */
    bool was_sent;      /* false if the receiver could not be reached */
    Micros retry_after; /* its Retry-After, as a delay from now of at most a day; 0 if none */
    Micros took;
    char detail[320]; /* unless it was delivered: the status and the start of the reply, or why there was none */
} WebhookResult;

static inline bool webhook_is_delivered(const WebhookResult *result)
{
    return result->status >= 200 && result->status < 300;
}

/* One attempt. Keep it and what it points to unchanged until it has ended. */
typedef struct Webhook {
    Message message;
    const char *url, *secret; /* without a secret it is not signed */
    Micros timeout;
    const char *id; /* the same for each attempt */
    Span body;
    uint32_t next_part; /* if not 0, `body` is only the start, and add_part gives the rest from this position on */
    /* Appends a part and returns the position of the next, or 0. Called on the thread of the webhooks, repeatedly. */
    uint32_t (*add_part)(const struct Webhook *webhook, uint32_t position, Buffer *out);
    void (*on_end)(struct Webhook *webhook); /* called on the thread of the webhooks, once `result` is set */
    WebhookResult result;
} Webhook;

Webhooks *webhooks_start(void);
/* Attempts in progress are aborted, and never end. */
void webhooks_stop(Webhooks *webhooks);
/* Any thread. */
void webhooks_send(Webhooks *webhooks, Webhook *webhook);

/* Connects, with TLS if the URL has it, and sends nothing. A URL that is malformed fails with ERROR_USAGE. */
bool webhook_check_url(const char *url, Micros timeout, Error *err);
