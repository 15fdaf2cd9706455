/* Takes a request through its head, its body and its reply, as libmicrohttpd hands them over. */
#include "exchange.h"

#include "../access/caller.h"
#include "../routes/handlers.h"
#include "metrics/sources.h"
#include "request_log.h"
#include "util/text.h"

#include <inttypes.h>

void *exchange_announce(void *context, const char *uri, struct MHD_Connection *connection)
{
    Client *client = client_of(connection);
    const char *nul = strstr(uri, "%00");
    client->path_is_cut = nul && !memchr(uri, '?', (size_t)(nul - uri));
    client_enter(client, context, CLIENT_SENDING);
    return NULL;
}

void exchange_end(void *context, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode reason)
{
    (void)reason;
    client_enter(client_of(connection), context, CLIENT_IDLE);
    if (!*state)
        return;
    request_log(*state, false);
    request_release(TAKE(*state));
}

typedef struct {
    Request *request;
    const char *repeated;
} Query;

static enum MHD_Result visit_parameter(void *context, enum MHD_ValueKind kind, const char *key, size_t key_size,
                                       const char *text, size_t text_size)
{
    (void)kind;
    Query *query = context;
    Request *request = query->request;
    Span name = {key, key_size}, value = {text, text_size};
    if (span_is(name, "token")) {
        request->query_token = value;
    } else if (name.size || value.size) {
        VECTOR_EACH (earlier, &request->parameters)
            if (span_equal(earlier->name, name))
                query->repeated = key;
        /* Copies, because a task may outlive the connection. */
        VECTOR_PUSH(&request->parameters,
                    (Parameter){arena_copy(&request->arena, name), arena_copy(&request->arena, value)});
    }
    return MHD_YES;
}

/* The query of a source is its sender's own, so there a name may come twice. */
static bool check_caller_and_query(Request *request, Error *err)
{
    Query query = {request};
    MHD_get_connection_values_n(request->client->connection, MHD_GET_ARGUMENT_KIND, visit_parameter, &query);
    return caller_admit(request, err) &&
           (!query.repeated || request->to_source.source ||
            error_set(err, ERROR_USAGE, "the parameter \"%s\" is given twice; give it once",
                      text_excerpt(span_of(query.repeated)).text));
}

/* A source may read any header, so a page that may call weir may send those that it asks for. */
static const char *allowed_headers(Request *request)
{
    static const char OWN[] = "Authorization, Content-Type, Content-Encoding, Idempotency-Key, X-API-Key";
    enum { MAX_ASKED_BYTES = 400 };
    const char *asked =
        MHD_lookup_connection_value(request->client->connection, MHD_HEADER_KIND, "Access-Control-Request-Headers");
    return asked && *asked && strlen(asked) <= MAX_ASKED_BYTES ? arena_printf(&request->arena, "%s, %s", OWN, asked)
                                                               : OWN;
}

static bool answer_options(Request *request, const char *methods, Error *err)
{
    const char *origin = request->head.origin;
    if (origin && !access_lists_origin(request->loop->config, origin))
        return access_refuse_origin(origin, err);
    reply_begin(&request->reply, MHD_HTTP_NO_CONTENT, NULL);
    if (origin) {
        reply_add_header(&request->reply, "Access-Control-Allow-Methods", methods);
        reply_add_header(&request->reply, "Access-Control-Allow-Headers", allowed_headers(request));
        reply_add_header(&request->reply, "Access-Control-Max-Age", "600");
    }
    return true;
}

static bool answer_without_route(Request *request, const char *method, const char *path, Error *err)
{
    SCOPED(Buffer) list = {0};
    route_list_methods(path, &list);
    if (config_source_at(request->loop->config, path))
        buffer_add_text(&list, "POST, PUT, OPTIONS");
    const char *methods = arena_copy(&request->arena, buffer_span(&list)).data;
    if (list.size)
        reply_add_header(&request->reply, "Allow", methods);
    if (!request->head.origin && sources_answer_probe(request, method, path))
        return true;
    if (!list.size)
        return error_set(err, ERROR_NOT_FOUND, "there is no route \"%s\"; rows are posted to /v1/queues/{queue}/rows",
                         text_excerpt(span_of(path)).text);
    if (strcmp(method, "OPTIONS") == 0)
        return answer_options(request, methods, err);
    return error_set(err, ERROR_METHOD, "this route takes %s, not %s", methods, text_excerpt(span_of(method)).text);
}

/* `first` is the first source that has the path. */
static void list_parts(Request *request, const SourceConfig *first, const char *path)
{
    Span wanted = span_of(path);
    wanted.size -= wanted.data[wanted.size - 1] == '/';
    for (const SourceConfig *other = first + 1; other <= VECTOR_LAST(&request->config->sources); other++)
        for (size_t i = 0; i < other->path.count; i++) {
            if (!span_is(wanted, other->path.items[i]))
                continue;
            if (!request->parts.count)
                VECTOR_PUSH(&request->parts, (RequestPart){first});
            VECTOR_PUSH(&request->parts, (RequestPart){other});
        }
}

static const Route *find_source(Request *request, const char *method, const char *path)
{
    if (strcmp(method, "POST") != 0 && strcmp(method, "PUT") != 0)
        return NULL;
    const SourceConfig *source = request->to_source.source = config_source_at(request->loop->config, path);
    if (!source)
        return NULL;
    request_hold_config(request);
    list_parts(request, source, path);
    return sources_route(source);
}

static void count_reply(const Request *request, int status)
{
    VECTOR_EACH (part, &request->parts)
        metrics_count_source_reply(part->source->name, status);
    if (request->to_source.source && !request->route->path && !request->parts.count)
        metrics_count_source_reply(request->to_source.source->name, status);
}

static bool admit(Request *request, const char *method, const char *path, Error *err)
{
    Span variables[ROUTE_MAX_VARIABLES];
    if (request->client->path_is_cut)
        return error_set(err, ERROR_NOT_FOUND, "no route has %%00 in its path");
    if ((request->route = find_source(request, method, path)))
        memset(variables, 0, sizeof variables);
    else if (!(request->route = route_find(method, path, variables)))
        return answer_without_route(request, method, path, err);
    for (int i = 0; i < ROUTE_MAX_VARIABLES; i++) {
        if (text_valid_prefix(variables[i]) < variables[i].size)
            return error_set(err, ERROR_USAGE, "the path is not UTF-8");
        request->variables[i] = variables[i].size ? arena_copy(&request->arena, variables[i]).data : NULL;
    }
    return check_caller_and_query(request, err);
}

static bool check_size(const Request *request, uint64_t size, Error *err)
{
    const SourceConfig *source = request->to_source.source;
    int64_t limit = source ? source->max_body : request->loop->config->server.max_body;
    return size <= (uint64_t)limit ||
           error_set(err, ERROR_TOO_LARGE,
                     "the body is larger than max_body, which is %" PRId64 " bytes; send it in parts", limit);
}

/* The reply to a post that may have been stored is never turned into a refusal: its client would send it again. */
static void cover_reply(Request *request)
{
    Reply *reply = &request->reply;
    Error err;
    if (process_cover_reply(request->loop->shared->process, &reply->share, reply->body.size, &err) ||
        (request->endpoint && !request->post.dry_run))
        return;
    buffer_free(&reply->body);
    reply->header_count = 0;
    request_refuse(request, &err);
}

static enum MHD_Result send_reply(Request *request)
{
    cover_reply(request);
    HttpLoop *loop = request->loop;
    Reply *reply = &request->reply;
    if (access_lists_origin(loop->config, request->head.origin)) {
        reply_add_header(reply, "Access-Control-Allow-Origin", request->head.origin);
        reply_add_header(reply, "Access-Control-Expose-Headers",
                         "Location, Retry-After, Idempotent-Replayed, X-Request-Id");
        /* sendBeacon always asks to send cookies. Without this, the browser drops it and reports success. */
        reply_add_header(reply, "Access-Control-Allow-Credentials", "true");
        reply_add_header(reply, "Vary", "Origin");
    }
    if (request->ids.request_id.size)
        reply_add_header(reply, "X-Request-Id", request->ids.request_id.data);
    count_reply(request, reply->status);
    request_log(request, true);
    if (loop->shared->is_leaving) /* so that the client's next request goes to another process */
        reply_add_header(reply, "Connection", "close");
    loop->progress = true;
    client_enter(request->client, loop, CLIENT_READING);
    return reply_send(reply, request->client->connection) ? MHD_YES : MHD_NO;
}

/* A target may be a whole URL, as clients send it to a proxy. Its host then replaces the Host header (RFC 9112). */
static const char *path_of_target(Request *request, const char *target)
{
    if (*target == '/' || (strncasecmp(target, "http://", 7) != 0 && strncasecmp(target, "https://", 8) != 0))
        return target;
    const char *host = strchr(target, ':') + 3, *path = strchrnul(host, '/');
    request->head.host = arena_copy(&request->arena, span_between(host, path)).data;
    return *path ? path : "/";
}

/*
 * libmicrohttpd can reply now, which closes the connection, or after the last byte of the body. So a refusal waits for
 * that byte, unless the client has not begun to send or the body is not to be trusted.
 */
static enum MHD_Result begin(Request *request, const char *method, const char *target, const char *version)
{
    HttpLoop *loop = request->loop;
    const Head *head = &request->head;
    Error err;
    bool readable = head_read(&request->head, request->client->connection, target, version, &err);
    request->method = method;
    request->post.ids = request->ids = request_ids_from_headers(head->request_id, head->traceparent, &request->arena);
    const char *path = path_of_target(request, target);
    if (!readable || !admit(request, method, path, &err) || !check_size(request, head->announced, &err))
        request_refuse(request, &err);
    loop->progress |= head->expect != NULL;
    if (!request->reply.status || (readable && !head->expect && check_size(request, head->announced, &err)))
        return MHD_YES;
    linger_keep(loop->shared->linger, request->client->fd);
    return send_reply(request);
}

static enum MHD_Result receive(Request *request, Span part)
{
    HttpLoop *loop = request->loop;
    Error err;
    request->received += part.size;
    if (!check_size(request, request->received, &err)) {
        client_interrupt(request->client, problem_kind(err.kind), err.message);
        count_reply(request, problem_kind(err.kind).status);
        linger_keep(loop->shared->linger, request->client->fd);
        return MHD_NO;
    }
    if (!request->reply.status && request_cover(request, request->received))
        buffer_add(&request->body, part);
    loop->progress |= request->received != request->head.announced;
    return MHD_YES;
}

enum MHD_Result exchange_advance(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                                 const char *version, const char *part, size_t *part_size, void **state)
{
    HttpLoop *loop = context;
    Request *request = *state;
    if (!request) {
        *state = request = request_new(loop, client_of(connection));
        return begin(request, method, path, version);
    }
    if (request->client->state == CLIENT_CUT_OFF)
        return MHD_NO;
    if (*part_size) {
        Span bytes = {part, *part_size};
        *part_size = 0;
        return receive(request, bytes);
    }
    if (!request->next_step && !request->reply.status) {
        client_enter(request->client, loop, CLIENT_WAITING);
        caller_handle(request);
    }
    if (request->reply.status)
        return send_reply(request);
    if (loop->now >= request->suspend_at)
        client_suspend(request->client);
    else
        loop->parked = true;
    return MHD_YES;
}
