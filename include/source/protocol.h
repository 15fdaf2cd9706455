/* A source's replies. Its settings decide them first, and then the sender's protocol. Any thread. */
#pragma once

#include "source/source.h"

/* Its texts live as long as the configuration and the request do. The source's reply_header lines come on top. */
typedef struct {
    int status;       /* 0: that of a plain post */
    const char *type; /* NULL if there is no body */
    Span body;
    Parameter headers[2]; /* those with a name */
} SourceReply;

/* The reply to a request with this Content-Type, once it is accepted. False if it has the body of a plain post's. */
bool source_reply(const SourceConfig *source, const char *content_type, SourceReply *reply);

/* A request that may be a health check or a handshake, with no rows. */
typedef struct {
    const char *method;
    Span below; /* what follows the source's path in the request's */
    Span body;
} Probe;

/* False unless the source's protocol knows the request as a probe. */
bool source_answer_probe(const SourceRequest *request, const Probe *probe, Arena *arena, SourceReply *reply);

/* Whether a request with rows needs its `headers`. */
bool source_reads_headers(const SourceConfig *source);
