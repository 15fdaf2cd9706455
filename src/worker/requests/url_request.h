/* One leased request: rows of a URL queue's job, or a call of a webhook. */
#pragma once

#include "../assignment.h"
#include "job/request_ids.h"
#include "target/payload.h"
#include "target/webhook.h"

typedef struct {
    HttpRequest http;
    WebhookResult result; /* zero until it has ended */
    Sender *sender;
    WaitingJob job; /* its row of weir.jobs */
    JobOptions options;
    Config *config; /* keeps `settings` */
    const QueueConfig *settings;
    Payload payload;
    Buffer body; /* as far as its first part */
    Arena arena;
    Micros start_by; /* monotonic: after this it is given back */
} UrlRequest;

/* Copies the job. Fails if its options cannot be read. */
UrlRequest *url_request_new(const WaitingJob *job, const QueueView *view, Error *err);
/* Makes and signs the body, which may take seconds. If that fails, so has the attempt, and `result` is set. */
void url_request_prepare(UrlRequest *request, const char *process_name);
/* Logs an attempt that was not delivered, unless the queue has had too many such lines. */
void url_request_log_failure(const UrlRequest *request);
void url_request_free(UrlRequest *request);
