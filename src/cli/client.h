/* The HTTP client of the commands that talk to a running weir. */
#pragma once

#include "util/json.h"
#include "util/setting.h"

typedef struct {
    const char *url, *token, *ca_file;
} ClientOptions;

/* clang-format off */
#define CLIENT_SETTING(name, text) {#name, SETTING_TEXT, offsetof(ClientOptions, name), .help = (text)}
/* clang-format on */

/* The first entries of the flags of a command whose options begin with ClientOptions. */
#define CLIENT_SETTINGS                                                                                                \
    CLIENT_SETTING(url, "where weir listens (WEIR_URL; http://127.0.0.1:8080)"),                                       \
        CLIENT_SETTING(token, "a token's secret (WEIR_TOKEN)"),                                                        \
        CLIENT_SETTING(ca_file, "the certificates to trust, for https")

typedef struct {
    const char *method;
    const char *target; /* the path and the query */
    Span body;
    const char *content_type, *idempotency_key; /* NULL for none */
    Micros wait;                                /* how long the request asks weir to wait before it answers */
    Parameters headers;                         /* any others */
} ApiRequest;

typedef struct {
    long status;     /* 0 if no answer came */
    bool maybe_sent; /* without an answer: whether weir may have got the request */
    bool replayed;   /* it is the answer to an earlier request with the same key */
    Micros retry_after;
    Buffer text;
    cJSON *json; /* NULL if the text is no JSON */
} ApiReply;

void reply_free(ApiReply *reply);
DEFINE_SCOPED(ApiReply, reply_free)

typedef struct ApiClient ApiClient;

/* Fails with ERROR_USAGE. */
ApiClient *client_new(const ClientOptions *options, Error *err);
void client_free(ApiClient *client);
DEFINE_AUTO(ApiClient, client_free)

/* The server's URL without its password, for messages. */
const char *client_url(const ApiClient *client);
/* Replaces what the reply held. True for a 2xx with JSON; otherwise the error has weir's reason, or the network's. */
bool client_call(ApiClient *client, const ApiRequest *request, ApiReply *reply, Error *err);

/* Begins a target with "/v1/queues/NAME" and what follows it. */
void target_of_queue(Buffer *target, const char *queue, const char *rest);
void target_add_parameter(Buffer *target, const char *name, const char *value);
/* Appends untrusted text with control characters replaced by spaces, so that it cannot send terminal escapes. */
void add_printable(Buffer *out, const char *text);
