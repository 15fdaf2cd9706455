/* Makes the webhook for a row of weir.jobs. */
#include "url_request.h"

#include "util/log_event.h"

#include <stdio.h>

static Span copy_if_any(Arena *arena, Span bytes)
{
    return bytes.data ? arena_copy(arena, bytes) : bytes;
}

UrlRequest *url_request_new(const WaitingJob *job, const QueueView *view, Error *err)
{
    UrlRequest *request = NEW(UrlRequest);
    Arena *arena = &request->arena;
    *request = (UrlRequest){.job = *job, .config = config_ref(view->config), .settings = view->settings};
    request->job.options = arena_copy(arena, job->options);
    request->job.body.data = arena_copy(arena, job->body.data);
    request->job.kept = (KeptBody){copy_if_any(arena, job->kept.options), copy_if_any(arena, job->kept.body)};
    request->job.group = job->group ? arena_strdup(arena, job->group) : NULL;
    request->job.name = job->name ? arena_strdup(arena, job->name) : NULL;
    if (job_options_decode(job->options, &request->options, arena, err))
        return request;
    url_request_free(request);
    return NULL;
}

static uint32_t add_part(const HttpRequest *http, uint32_t position, Buffer *out)
{
    uint32_t next = payload_add_rows(&((const UrlRequest *)http)->payload, position, out);
    buffer_add_text(out, next ? "" : "}}");
    return next;
}

/* Of the post that made its job or, for a call, the job that has ended. */
static RequestIds ids_of(const UrlRequest *request)
{
    return request_ids_decode(request->settings->callback ? request->job.kept.options : request->job.options);
}

static void add_header(UrlRequest *request, const char *name, Span value)
{
    if (value.size)
        request->http.headers =
            arena_printf(&request->arena, "%s\n%s: %.*s", request->http.headers, name, (int)value.size, value.data);
}

static bool prepare(UrlRequest *request, const char *process_name, Error *err)
{
    const QueueConfig *settings = request->settings;
    const WaitingJob *job = &request->job;
    Payload *payload = &request->payload;
    if (!settings->callback)
        *payload = payload_of_request(job, &request->options, settings->name, process_name, &request->arena);
    else if (!payload_of_call(job->body.data, job->kept, process_name, &request->arena, payload, err))
        return false;
    buffer_printf(&request->body,
                  "{\"type\":\"%s\",\"timestamp\":\"%s\",\"data\":{\"info\":%s,\"rows\":", payload->type,
                  clock_format(job->accepted_at).text, payload->info.data);
    uint32_t next_part = add_part(&request->http, 0, &request->body);
    request->http = (HttpRequest){.url = settings->url,
                                  .timeout = settings->timeout,
                                  .body = buffer_span(&request->body),
                                  .next_part = next_part,
                                  .add_part = add_part};
    if (!webhook_sign(&request->http, payload->id, settings->secret, &request->arena, err))
        return false;
    RequestIds ids = ids_of(request);
    add_header(request, "X-Request-Id", ids.request_id);
    add_header(request, "traceparent", ids.traceparent);
    return true;
}

void url_request_prepare(UrlRequest *request, const char *process_name)
{
    Error err;
    if (prepare(request, process_name, &err))
        return;
    request->result.was_sent = true;
    snprintf(request->result.detail, sizeof request->result.detail, "%.300s", err.message);
}

void url_request_log_failure(const UrlRequest *request)
{
    static const LogRate RATE = {.burst = 5, .interval = 10 * SECOND};
    const QueueConfig *settings = request->settings;
    if (!log_shows(LOG_WARNING) || !log_allows(RATE, "failed deliveries of %s", settings->name))
        return;
    int status = request->result.status;
    RequestIds ids = ids_of(request);
    SCOPED(LogEvent) event = log_event_open(LOG_WARNING, "delivery failed");
    log_add_text(&event, settings->callback ? "callback" : "queue",
                 span_of(settings->callback ? settings->callback : settings->name));
    log_add_text(&event, settings->callback ? "call" : "job",
                 span_of(settings->callback ? request->payload.id : job_id_format(request->job.id).text));
    log_add_number(&event, "attempt", request->job.attempts + 1);
    if (status)
        log_add_number(&event, "status", status);
    log_add_text(&event, "request_id", ids.request_id);
    log_add_text(&event, "trace_id", request_ids_trace_id(ids));
    if (!status) /* otherwise the detail quotes the reply, which may quote the row */
        log_add_text(&event, "cause", span_of(request->result.detail));
    log_event_write(&event);
}

void url_request_free(UrlRequest *request)
{
    config_unref(request->config);
    buffer_free(&request->body);
    arena_free(&request->arena);
    free(request);
}
