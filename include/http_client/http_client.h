/*
 * The process's requests to other servers. One thread carries them all, and runs while any channel is open. A request
 * goes only to its URL: through no proxy, and after no redirect.
 */
#pragma once

#include "util/arena.h"
#include "util/buffer.h"
#include "util/mailbox.h"

/* The requests of one user, such as a queue. Channels share the descriptors fairly. */
typedef struct HttpChannel HttpChannel;

typedef struct {
    int status;          /* 0: there was no reply */
    const char *failure; /* why the exchange broke off, perhaps after the status; NULL if it did not */
    bool was_sent;       /* false if the server could not be reached */
    bool is_bad_url, is_too_large;
    Micros retry_after; /* its Retry-After, as a delay from now of at most a day; 0 if none */
    Micros took;
    Span body; /* valid until `on_end` returns */
} HttpReply;

/* Keep it and what it points to unchanged until it has ended. The functions are called on the client's thread. */
typedef struct HttpRequest {
    Message message;
    enum { HTTP_GET, HTTP_POST, HTTP_CONNECT_ONLY } method;
    const char *url;
    const char *headers; /* one on each line; or NULL */
    Micros timeout;
    size_t max_reply; /* bytes of the reply's headers, and likewise of its body */
    Span body;
    size_t body_size;   /* with all its parts */
    uint32_t next_part; /* if not 0, `body` is only the start, and add_part gives the rest from this position on */
    /* Appends a part and returns the position of the next, or 0. */
    uint32_t (*add_part)(const struct HttpRequest *request, uint32_t position, Buffer *out);
    void (*on_end)(struct HttpRequest *request, const HttpReply *reply);
} HttpRequest;

/* Any thread may call these, except that `on_end` may not open or close a channel. */
HttpChannel *http_channel_open(void);
/* Aborts its requests, which never end. Once it returns, no function of theirs is running. */
void http_channel_close(HttpChannel *channel);
void http_channel_send(HttpChannel *channel, HttpRequest *request);
/* How many requests the channel should have under way at most, given what the others have now. At least 1. */
int64_t http_channel_share(const HttpChannel *channel);

/* Sends one request, which needs no `on_end`, and waits for it. The reply points into the arena. */
HttpReply http_client_run(HttpRequest request, Arena *arena);
/* The descriptors to set aside for channels that together want so many requests under way. */
int64_t http_client_files(int64_t requests);
