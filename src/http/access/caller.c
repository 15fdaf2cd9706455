/* Gives access.c what it needs of a request, and applies the token's rate. */
#include "caller.h"

#include "auth/job_link.h"

#include <inttypes.h>

/* One customer of an IPv6 network has all the addresses that begin with the same 64 bits. */
enum { IPV6_NETWORK_BYTES = 8 };

static bool check_rate(Request *request, const Config *config, Span subject, Error *err)
{
    const TokenConfig *token = request->token;
    Span caller = token->rate_by == RATE_BY_SUBJECT ? subject : SPAN("");
    IpAddress address;
    if (token->rate_by == RATE_BY_IP) {
        address = client_address(request->client, config);
        caller = (Span){(const char *)&address, IN6_IS_ADDR_V4MAPPED(&address) ? sizeof address : IPV6_NETWORK_BYTES};
    }
    Micros wait = rate_limiter_take(request->loop->shared->rate_limiter,
                                    (RateLimit){token->name, token->rate, token->burst}, caller);
    if (!wait)
        return true;
    const char *seconds = arena_printf(&request->arena, "%" PRId64, (wait + SECOND - 1) / SECOND);
    reply_add_header(&request->reply, "Retry-After", seconds);
    return error_set(err, ERROR_RATE_LIMITED, "too many requests for this token's rate; try again in %s s", seconds);
}

/* In the path or, for an operation, as the filter `queue`. The query of any other route is the sender's own. */
static const char *named_queue(const Request *request)
{
    const Route *route = request->route;
    const char *in_path = route_queue(route, request->variables);
    if (in_path)
        return in_path;
    VECTOR_EACH (parameter, &request->parameters)
        if (route->operation && span_is(parameter->name, "queue") && parameter->value.size)
            return parameter->value.data;
    return NULL;
}

static const SourceConfig *named_source(const Request *request, const Config *config)
{
    JobLink link;
    if (request->route->operation == &GET_JOB && job_link_parse(request->variables[0], &link))
        return config_source(config, link.source);
    return request->to_source.source;
}

/* After the usual places had no token that fits: whether the source knows another. */
static bool await_token(Request *request, const Error *refusal)
{
    if (refusal->kind != ERROR_UNAUTHORIZED || !request->route->find_token || !request->to_source.source->token ||
        request->token_search != TOKEN_NOT_SOUGHT)
        return false;
    request->token_search = TOKEN_AWAITS_BODY;
    return true;
}

bool caller_admit(Request *request, Error *err)
{
    HttpLoop *loop = request->loop;
    const Config *config = request->config ? request->config : loop->config;
    const Access needed = request->route->access;
    if (needed != ACCESS_ANYONE && loop->shared->exposed && access_is_open(config) && !config->server.allow_anonymous)
        return error_set(err, ERROR_FORBIDDEN, "weir listens beyond loopback, and its configuration has no token");
    Caller caller = {&request->head,     request->query_token, named_queue(request), named_source(request, config),
                     loop->shared->jwks, &loop->jwt_cache,     &request->arena,      request->sent_token};
    Identity identity;
    bool is_allowed = access_check(config, needed, &caller, &identity, err);
    request->token_name = identity.token ? identity.token->name : identity.is_admin ? "admin_token" : NULL;
    if (identity.token)
        request_hold_config(request);
    if (!is_allowed) {
        if (request->key_refreshes++ < config->tokens.count)
            request->stale_jwks_url = identity.stale_jwks_url;
        return request->stale_jwks_url || await_token(request, err);
    }
    if ((request->token = identity.token)) {
        request->to_source.claims = identity.claims;
        request->to_source.user = identity.user;
        if (identity.token->rate.count && !check_rate(request, config, identity.subject, err))
            return false;
    }
    return !request->route->admit || request->route->admit(request, err);
}

static void admit_again(Request *request)
{
    Error err;
    if (caller_admit(request, &err))
        caller_handle(request);
    else
        request_refuse(request, &err);
}

static void on_token(Request *request)
{
    request->token_search = TOKEN_SOUGHT;
    if (request->post.error.kind == ERROR_TOO_LARGE)
        request_refuse(request, &request->post.error);
    else
        admit_again(request);
}

void caller_handle(Request *request)
{
    if (request->token_search == TOKEN_AWAITS_BODY) {
        request->route->find_token(request, on_token);
        return;
    }
    if (!request->stale_jwks_url) {
        request->route->handle(request);
        return;
    }
    request_await(request, &request->task.message, admit_again);
    request->suspend_at = 0;
    jwks_refresh(request->loop->shared->jwks, TAKE(request->stale_jwks_url), &request->task.message);
}
