/* The paths of each [source]: the endpoints for senders that do not know weir. */
#include "sources.h"

#include "handlers.h"
#include "shared_path.h"

#include "../server/checker.h"
#include "metrics/sources.h"
#include "source/protocol.h"

/* They are copied, because the connection may close while another thread reads the body. */
static enum MHD_Result copy_header(void *context, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                   const char *value, size_t value_size)
{
    (void)kind;
    Request *request = context;
    VECTOR_PUSH(&request->headers, (Parameter){arena_copy(&request->arena, (Span){name, name_size}),
                                               arena_copy(&request->arena, span_trim((Span){value, value_size}))});
    return MHD_YES;
}

void sources_describe_request(Request *request, bool with_headers)
{
    SourceRequest *sent = &request->to_source;
    const SourceConfig *source = sent->source;
    bool with_address = source->paths->reads_client_ip;
    VECTOR_EACH (part, &request->parts) {
        with_headers |= source_reads_headers(part->source);
        with_address |= part->source->paths->reads_client_ip;
    }
    request->headers.count = 0;
    if (with_headers || source_reads_headers(source))
        MHD_get_connection_values_n(request->client->connection, MHD_HEADER_KIND, copy_header, request);
    sent->headers = (Parameters){request->headers.items, request->headers.count};
    sent->query = (Parameters){request->parameters.items, request->parameters.count};
    if (with_address) {
        IpAddress address = client_address(request->client, request->loop->config);
        sent->client_ip = arena_strdup(&request->arena, ip_format(&address).text);
    }
}

static bool read_rows(Request *request, Intake *intake)
{
    Post *post = &request->post;
    const Head *head = &request->head;
    const SourceRequest *sent = &request->to_source;
    Span body = buffer_span(&request->body);
    if (sent->source->verify && !request->is_verified) {
        if (!post_fits(post, intake, body.size) ||
            !signature_check(&sent->source->signature, sent->headers, body, clock_wall(), &post->error))
            return false;
        request->is_verified = true;
    }
    return post_set_source(post, sent) &&
           (!head->idempotency_key || post_set_key(post, span_of(head->idempotency_key))) &&
           post_check(post, intake, body, head->content_type, head->content_encoding);
}

static void add_reply_headers(Reply *reply, const SourceConfig *source)
{
    for (size_t i = 0; i < source->reply_headers.count; i++)
        reply_add_header(reply, source->reply_headers.items[i].name.data, source->reply_headers.items[i].value.data);
}

static void reply_with(Reply *reply, const SourceConfig *source, const SourceReply *wanted)
{
    for (const Parameter *header = wanted->headers; header < wanted->headers + COUNT_OF(wanted->headers); header++)
        if (header->name.size && !header_find(source->reply_headers, header->name).data)
            reply_add_header(reply, header->name.data, header->value.data);
    add_reply_headers(reply, source);
    if (wanted->type)
        reply_add_header(reply, "Content-Type", wanted->type);
    buffer_add(&reply->body, wanted->body);
    reply->status = wanted->status;
}

static void answer_as_post(Request *request, const Accepted *accepted)
{
    rows_answer(request, accepted);
    if (request->parts.count)
        shared_path_list_jobs(request);
}

/* With `wait`, a job that has ended without writing anything is reported as it is for a plain post. */
static void answer(Request *request, const Accepted *accepted)
{
    const SourceConfig *source = request->to_source.source;
    Reply *reply = &request->reply;
    SourceReply wanted;
    if (accepted->id && !accepted->is_repeat && !request->parts.count)
        metrics_count_source_rows(source->name, accepted->rows, request->post.filtered);
    if (accepted->awaited && accepted->awaited->status >= MHD_HTTP_BAD_REQUEST) {
        answer_as_post(request, accepted);
    } else if (source_reply(source, request->head.content_type, &wanted)) {
        if (accepted->is_repeat)
            reply_add_header(reply, "Idempotent-Replayed", "true");
        if (!wanted.status)
            wanted.status = accepted->awaited ? accepted->awaited->status : MHD_HTTP_ACCEPTED;
        reply_with(reply, source, &wanted);
    } else {
        answer_as_post(request, accepted);
        add_reply_headers(reply, source);
        reply->status = wanted.status ? wanted.status : reply->status;
    }
}

/* Which of the queues need room is not known before the body. The token was checked for the first source only. */
static bool admit_parts(Request *request, Error *err)
{
    static const Endpoint ENDPOINT = {read_rows, shared_path_finish_part, answer};
    const TokenConfig *token = request->token;
    request->endpoint = &ENDPOINT;
    VECTOR_EACH (part, &request->parts) {
        const char *queue = part->source->queue;
        if (token && token->public && token->secret &&
            !token_check_public_post(token, request->config, queue, part->source, err))
            return false;
        if (!(part->queue = intake_find(request->loop->intake, span_of(queue), err)))
            return false;
    }
    return true;
}

static bool admit(Request *request, Error *err)
{
    static const Endpoint ENDPOINT = {read_rows, submit_finish, answer};
    const SourceRequest *sent = &request->to_source;
    sources_describe_request(request, false);
    return (!sent->source->verify ||
            signature_check_headers(&sent->source->signature, sent->headers, clock_wall(), err)) &&
           (request->parts.count ? admit_parts(request, err)
                                 : submit_admit(request, &ENDPOINT, span_of(sent->source->queue), err));
}

static bool answer_probe(Request *request, const SourceRequest *sent, const Probe *probe)
{
    SourceReply wanted;
    if (!source_answer_probe(sent, probe, &request->arena, &wanted))
        return false;
    request_hold_config(request);
    reply_with(&request->reply, sent->source, &wanted);
    return true;
}

bool sources_answer_probe(Request *request, const char *method, const char *path)
{
    MHD_get_connection_values_n(request->client->connection, MHD_HEADER_KIND, copy_header, request);
    SourceRequest sent = {.headers = {request->headers.items, request->headers.count}};
    VECTOR_EACH (source, &request->loop->config->sources)
        for (size_t i = 0; i < source->path.count; i++) {
            Span own = span_of(source->path.items[i]);
            if (!span_begins_with(span_of(path), own))
                continue;
            sent.source = source;
            Probe probe = {method, span_of(path + own.size)};
            probe.below.size -= probe.below.size && probe.below.data[probe.below.size - 1] == '/';
            if (answer_probe(request, &sent, &probe))
                return true;
        }
    return false;
}

static void handle(Request *request)
{
    if (answer_probe(request, &request->to_source, &(Probe){"POST", .body = buffer_span(&request->body)}))
        return;
    if (request->parts.count)
        shared_path_begin(request);
    else
        submit_begin(request);
}

void sources_read_token(Request *request, Intake *intake)
{
    const Head *head = &request->head;
    SentBody sent = {buffer_span(&request->body), head->content_type, head->content_encoding,
                     intake_limit(intake, (size_t)request->to_source.source->max_body)};
    if (source_find_token(&request->to_source, &sent, &request->arena, &request->sent_token, &request->post.error))
        request->post.error.kind = ERROR_NONE;
}

static void find_token(Request *request, Step *next)
{
    sources_describe_request(request, false);
    sources_read_token(request, request->loop->intake);
    if (request->post.error.kind == ERROR_TOO_LARGE)
        checker_submit(request, sources_read_token, next);
    else
        next(request);
}

const Route *sources_route(const SourceConfig *source)
{
    static const Route SIGNED = {.access = ACCESS_ANYONE, .handle = handle, .admit = admit};
    static const Route WITH_TOKEN = {
        .access = ACCESS_POSTER, .handle = handle, .admit = admit, .find_token = find_token};
    return source->verify ? &SIGNED : &WITH_TOKEN;
}
