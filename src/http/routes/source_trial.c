/* POST /v1/sources/{name}/try: shows what a source would make of a request, and stores nothing. */
#include "handlers.h"
#include "sources.h"
#include "submit.h"

#include "util/text.h"

static bool try_rows(Request *request, Intake *intake)
{
    Post *post = &request->post;
    const Head *head = &request->head;
    return post_set_source(post, &request->to_source) &&
           (!head->idempotency_key || post_set_key(post, span_of(head->idempotency_key))) &&
           post_try(post, intake, buffer_span(&request->body), head->content_type, head->content_encoding);
}

static void answer_trial(Request *request, const Accepted *accepted)
{
    (void)accepted;
    buffer_add(&request->reply.body, buffer_span(&request->post.converted));
    reply_begin(&request->reply, MHD_HTTP_OK, NULL);
    reply_add_header(&request->reply, "Cache-Control", "no-store");
}

/* A browser cannot send every header, and Authorization is the caller's own. So the sender's may come with a prefix. */
static void unwrap_headers(Request *request)
{
    const Span prefix = SPAN("Weir-Header-");
    size_t count = 0;
    VECTOR_EACH (header, &request->headers)
        if (header->name.size > prefix.size && span_is_like((Span){header->name.data, prefix.size}, prefix.data))
            request->headers.items[count++] = (Parameter){span_from(header->name, prefix.size), header->value};
    if (count)
        request->to_source.headers.count = request->headers.count = count;
}

static void try_token(Request *request, const Head *head)
{
    SourceRequest *sent = &request->to_source;
    if (sent->source->verify || access_is_open(request->config))
        return;
    if (sent->source->token)
        sources_read_token(request,
                           request->loop->intake); /* a body that is too large for this thread leaves it unchecked */
    request->post.error.kind = ERROR_NONE;
    sent->lacks_token =
        !head->authorization && !head->api_key && !request->query_token.size && !request->sent_token.secret.size;
    if (sent->lacks_token)
        return;
    HttpLoop *loop = request->loop;
    Caller caller = {head,
                     request->query_token,
                     NULL,
                     sent->source,
                     loop->shared->jwks,
                     &loop->jwt_cache,
                     &request->arena,
                     request->sent_token};
    Identity identity;
    Error err;
    if (!access_check(request->config, ACCESS_POSTER, &caller, &identity, &err))
        sent->token_error = arena_strdup(&request->arena, err.message);
    else if (!sent->claims.size)
        sent->claims = identity.claims;
}

bool source_trial_admit(Request *request, Error *err)
{
    static const Endpoint ENDPOINT = {try_rows, submit_finish, answer_trial};
    SourceRequest *sent = &request->to_source;
    sent->source = config_source(request->loop->config, request->variables[0]);
    if (!sent->source || !token_has_queue(request->token, sent->source->queue))
        return error_set(err, ERROR_NOT_FOUND, "there is no source \"%s\"; GET /v1/sources lists them",
                         text_excerpt(span_of(request->variables[0])).text);
    request_hold_config(request);
    sources_describe_request(request, true);
    request->endpoint = &ENDPOINT;
    return source_assume_claims(sent, header_find(sent->headers, SPAN("Weir-Claims")), &request->arena, err) &&
           (request->queue = intake_find(request->loop->intake, span_of(sent->source->queue), err));
}

void source_trial_handle(Request *request)
{
    Parameters headers = request->to_source.headers;
    Head sender = {header_find(headers, SPAN("Weir-Header-Host")).data,
                   header_find(headers, SPAN("Weir-Header-Origin")).data,
                   .authorization = header_find(headers, SPAN("Weir-Header-Authorization")).data,
                   .api_key = header_find(headers, SPAN("Weir-Header-X-API-Key")).data};
    unwrap_headers(request);
    try_token(request, &sender);
    submit_begin(request);
}
