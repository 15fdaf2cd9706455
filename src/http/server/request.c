/* Allocates and reuses requests, and lets them wait for other threads. */
#include "request.h"

#include "metrics/metrics.h"

/* A spare request keeps buffers of this size, so that a small post allocates nothing. */
enum { MAX_SPARE = 1024, MAX_KEPT_BUFFER = 2 * BUDGET_FREE_BYTES };
/* libmicrohttpd polls each request that is not suspended, so suspend one whose sync takes longer than this. */
#define MAX_PARKING (20 * MILLISECOND)

Request *request_new(HttpLoop *loop, Client *client)
{
    Request *request = loop->spare;
    if (request) {
        loop->spare = request->next_spare;
        loop->spare_count--;
    } else {
        request = NEW(Request);
    }
    loop->requests++;
    request->loop = loop;
    request->client = client;
    request->token = NULL;
    request->token_name = NULL;
    request->queue = NULL;
    request->endpoint = NULL;
    request->parameters.count = request->received = request->reply.header_count = 0;
    request->headers.count = request->key_refreshes = 0;
    request->query_token = (Span){0};
    request->token_search = TOKEN_NOT_SOUGHT;
    request->sent_token = (SentToken){0};
    request->stale_jwks_url = NULL;
    request->to_source = (SourceRequest){0};
    request->table_refreshed = request->is_verified = false;
    request->reply.status = 0;
    request->route = NULL;
    request->variables[0] = NULL;
    request->job = (FirstJob){0};
    request->refusal = NULL;
    request->is_dropped = request->is_logged = false;
    request->began = loop->now;
    return request;
}

static void empty(Buffer *buffer)
{
    buffer->size = 0;
    if (buffer->capacity > MAX_KEPT_BUFFER)
        buffer_free(buffer);
}

void request_drop_body(Request *request)
{
    empty(&request->body);
    empty(&request->post.converted);
    VECTOR_EACH (part, &request->parts)
        buffer_free(&part->post.converted);
    if (request->parts.count)
        decoded_body_free(&request->decoded);
    budget_cover(&request->loop->shared->budget, 0, &request->budget_share, 0);
}

static void drop_parts(Request *request)
{
    VECTOR_EACH (part, &request->parts) {
        post_free(&part->post);
        task_free_reply(&part->task, request->loop->shared->process);
    }
    VECTOR_FREE(&request->parts);
    memset(&request->parts, 0, sizeof request->parts);
}

static void request_free(Request *request)
{
    VECTOR_FREE(&request->parameters);
    VECTOR_FREE(&request->headers);
    arena_free(&request->arena);
    buffer_free(&request->body);
    buffer_free(&request->reply.body);
    post_free(&request->post);
    free(request);
}

void request_release(Request *request)
{
    HttpLoop *loop = request->loop;
    request->client = NULL;
    if (request->next_step) {
        request->task.abandoned = true;
        return;
    }
    loop->requests--;
    request_set_waiter(request, false);
    request_drop_body(request);
    drop_parts(request);
    task_free_reply(&request->task, request->loop->shared->process);
    process_cover_reply(loop->shared->process, &request->reply.share, 0, NULL);
    if (request->config)
        config_unref(TAKE(request->config));
    if (loop->spare_count == MAX_SPARE) {
        request_free(request);
        return;
    }
    empty(&request->reply.body);
    empty(&request->post.row_errors);
    arena_reset(&request->arena);
    request->next_spare = loop->spare;
    loop->spare = request;
    loop->spare_count++;
}

void requests_free_spare(HttpLoop *loop)
{
    while (loop->spare) {
        Request *request = loop->spare;
        loop->spare = request->next_spare;
        request_free(request);
    }
}

void request_hold_config(Request *request)
{
    if (!request->config)
        request->config = config_ref(request->loop->config);
}

bool request_cover(Request *request, size_t size)
{
    HttpLoop *loop = request->loop;
    size += request->decoded.storage.size;
    VECTOR_EACH (part, &request->parts)
        size += part->post.converted.size;
    if (budget_cover(&loop->shared->budget, (size_t)loop->config->server.body_budget, &request->budget_share, size))
        return true;
    Error err;
    error_set(&err, ERROR_FULL, "the bodies that weir holds have used up body_budget; send this one again in a moment");
    request_refuse(request, &err);
    return false;
}

void request_await(Request *request, Message *message, Step *next)
{
    *message = (Message){.reply_to = &request->loop->mailbox, .sender = request};
    request->next_step = next;
    request->suspend_at = request->loop->now + MAX_PARKING;
}

void request_set_storing(Request *request, bool is_storing)
{
    if (request->is_storing != is_storing)
        request->loop->storing += is_storing ? 1 : -1;
    request->is_storing = is_storing;
}

void request_set_waiter(Request *request, bool is_waiter)
{
    if (request->is_waiter == is_waiter)
        return;
    request->is_waiter = is_waiter;
    request->loop->listener.waiters += is_waiter ? 1 : -1;
    if (!request->parts.count)
        queue_add_waiters(request->queue, is_waiter ? 1 : -1);
    VECTOR_EACH (part, &request->parts)
        queue_add_waiters(part->queue, is_waiter ? 1 : -1);
}

Task *request_task(Request *request, const Operation *operation, const char *subject)
{
    task_free_reply(&request->task, request->loop->shared->process);
    request->task = (Task){.operation = operation,
                           .subject = subject,
                           .token = request->token,
                           .recent_jobs = request->loop->shared->recent_jobs};
    return &request->task;
}

void request_ask(Request *request, Step *next)
{
    request_await(request, &request->task.message, next);
    request->suspend_at = 0;
    admin_submit(request->loop->shared->admin, &request->task);
}

void request_continue(Request *request)
{
    if (request->more_messages) {
        request->more_messages--;
        return;
    }
    Step *step = TAKE(request->next_step);
    request_set_storing(request, false);
    if (!request->client) {
        request_release(request);
        return;
    }
    step(request);
    if (!request->next_step)
        client_resume(request->client);
}

void request_refuse_rows(Request *request, const Error *err, Span row_errors)
{
    ProblemKind kind = problem_kind(err->kind);
    problem_print(kind, err->message, row_errors, &request->reply.body);
    reply_begin(&request->reply, kind.status, NULL);
    metrics_count_refusal(kind.status);
    request->refusal = memcpy(arena_alloc(&request->arena, sizeof *err), err, sizeof *err);
    request_drop_body(request);
}

void request_refuse(Request *request, const Error *err)
{
    request_refuse_rows(request, err, (Span){0});
}
