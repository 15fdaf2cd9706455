/* POST /v1/queues/{queue}/rows: the endpoint for senders that know weir. */
#include "handlers.h"
#include "submit.h"

#include "auth/job_link.h"
#include "util/text.h"

#include <inttypes.h>

/* Only the source's mapping and its parameters count. Its selectors see no header, query or claim. */
static bool use_source(Request *request)
{
    Post *post = &request->post;
    if (!post_set_source(post, &request->to_source))
        return false;
    post->wait = 0;
    post->options.unique = NULL;
    return true;
}

/* A dry run is how a client learns, before it sends a file, that the rows would only wait. */
static bool check_has_target(Post *post)
{
    AUTO(QueueView) view = queue_view(post->queue);
    SCOPED(Buffer) reason = {0};
    post->checked_with = view->version;
    if (queue_is_blocked_by(post->queue, BLOCKED_BY_TARGET) && queue_reason(post->queue, &reason))
        return error_set(&post->error, ERROR_CONFLICT, "queue %s cannot write: %s", queue_name(post->queue),
                         buffer_text(&reason));
    return !view->settings || !view->settings->target.is_described || view->table ||
           error_set(&post->error, ERROR_CONFLICT, "weir has not seen the table of queue %s yet; see weir status",
                     queue_name(post->queue));
}

static bool read_rows(Request *request, Intake *intake)
{
    Post *post = &request->post;
    const Head *head = &request->head;
    if (request->to_source.source && !use_source(request))
        return false;
    VECTOR_EACH (parameter, &request->parameters)
        if (!span_is(parameter->name, "source") && !post_set_parameter(post, parameter->name, parameter->value))
            return false;
    if (post->dry_run && !check_has_target(post))
        return false;
    if (post->dry_run && post->source && span_is(buffer_span(&request->body), "[]")) /* no rows, in any format */
        return true;
    return (!head->idempotency_key || post_set_key(post, span_of(head->idempotency_key))) &&
           post_check(post, intake, buffer_span(&request->body), head->content_type, head->content_encoding);
}

/* By hand, because printf shows in the profile of single-row posts. */
static void add_count(Buffer *out, uint32_t count)
{
    char digits[10], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + count % 10);
    while (count /= 10);
    buffer_add(out, span_between(first, end));
}

/* A client that splits a CSV file into several posts needs these to find its rows. */
static void add_csv_settings(const JobOptions *options, Buffer *body)
{
    if (options->quote)
        buffer_printf(body, ",\"quote\":\"%s\"",
                      setting_find(JOB_DEFAULT_SETTINGS, SPAN("quote"))->choices[options->quote]);
    if (options->delimiter) {
        buffer_add_text(body, ",\"delimiter\":");
        text_add_json(body, span_of(options->delimiter));
    }
    if (options->header)
        buffer_printf(body, ",\"header\":%" PRId64, options->header);
    for (size_t i = 0; i < options->column_names.count; i++) {
        buffer_add_text(body, i ? "," : ",\"column_names\":[");
        text_add_json(body, span_of(options->column_names.items[i]));
    }
    buffer_add_text(body, options->column_names.count ? "]" : "");
}

static void print_accepted(const Request *request, const Accepted *accepted, Buffer *body)
{
    buffer_add_char(body, '{');
    if (accepted->id) {
        buffer_add(body, SPAN("\"id\":\""));
        buffer_add(body, (Span){accepted->id, UUID_LENGTH});
        buffer_add(body, SPAN("\","));
    }
    if (accepted->id && request->post.wait) /* as in the report on a job. A queue's name needs no escaping */
        buffer_printf(body, "\"queue\":\"%s\",", queue_name(request->queue));
    buffer_add(body, SPAN("\"state\":\""));
    buffer_add_text(body, accepted->state);
    buffer_add(body, SPAN("\",\"rows\":"));
    add_count(body, accepted->rows);
    if (request->post.dry_run)
        add_csv_settings(&request->post.options, body);
    buffer_add_char(body, '}');
}

static const char *location_of(Request *request, const char *job)
{
    if (request->to_source.user.size)
        return arena_printf(&request->arena, JOBS_PATH "%s",
                            job_link_make(&request->loop->shared->process->link_key, job,
                                          request->to_source.source->name, request->to_source.user, &request->arena));
    memcpy(mempcpy(request->location, JOBS_PATH, strlen(JOBS_PATH)), job, sizeof(Uuid));
    return request->location;
}

void rows_answer(Request *request, const Accepted *accepted)
{
    Reply *reply = &request->reply;
    if (accepted->is_repeat)
        reply_add_header(reply, "Idempotent-Replayed", "true");
    if (accepted->id)
        reply_add_header(reply, "Location", location_of(request, accepted->id));
    if (accepted->awaited) {
        admin_routes_relay(request);
        return;
    }
    print_accepted(request, accepted, &reply->body);
    reply_begin(reply, MHD_HTTP_ACCEPTED, NULL);
}

/* Whoever may post any row to a queue gains nothing by its sources, so this needs no signature. */
static bool find_source(Request *request, Span name, Error *err)
{
    if (!name.size)
        return error_set(err, ERROR_USAGE, "source has no value; give one, or leave it out");
    if (request->token && request->token->public)
        return error_set(err, ERROR_FORBIDDEN, "a public token may not set \"source\"; post to the source's path");
    const SourceConfig *source = config_source(request->loop->config, name.data);
    if (!source || strcmp(source->queue, request->variables[0]) != 0)
        return error_set(err, ERROR_NOT_FOUND, "the queue has no source \"%s\"", text_excerpt(name).text);
    request_hold_config(request);
    request->to_source = (SourceRequest){source};
    return true;
}

bool rows_admit(Request *request, Error *err)
{
    static const Endpoint ENDPOINT = {read_rows, submit_finish, rows_answer};
    VECTOR_EACH (parameter, &request->parameters) {
        if (request->token && !token_lists(request->token->parameters, parameter->name.data))
            return error_set(err, ERROR_FORBIDDEN, "this token may not set \"%s\"; add it to the token's parameters",
                             text_excerpt(parameter->name).text);
        if (span_is(parameter->name, "source") && !find_source(request, parameter->value, err))
            return false;
    }
    return submit_admit(request, &ENDPOINT, span_of(request->variables[0]), err);
}

void rows_handle(Request *request)
{
    submit_begin(request);
}
