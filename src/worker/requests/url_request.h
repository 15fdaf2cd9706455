/* One leased request of a URL queue: rows of one job, and the webhook that carries them. */
#pragma once

#include "../assignment.h"
#include "db/waiting.h"
#include "decode/decode.h"
#include "target/webhook.h"

typedef struct {
    HttpRequest http;
    WebhookResult result; /* zero until it has ended */
    Sender *sender;
    WaitingJob job; /* its row of weir.jobs */
    JobOptions options;
    Config *config; /* for the webhook's texts */
    Buffer body;
    Arena arena;
    Micros start_by; /* steady: after this it is given back */
} UrlRequest;

/* Copies the job. Fails if its options cannot be read, or it cannot be signed. */
UrlRequest *url_request_new(const WaitingJob *job, Config *config, const QueueConfig *settings,
                            const char *process_name, Decoder *decoder, Error *err);
void url_request_free(UrlRequest *request);
