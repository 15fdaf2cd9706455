/* Makes the webhook for a row of weir.jobs. */
#include "url_request.h"

#include "job/state.h"
#include "table/form.h"
#include "util/json.h"

#include <inttypes.h>

static void add_info(const UrlRequest *request, const char *queue, const char *process_name, Buffer *out)
{
    AUTO(cJSON) info = cJSON_CreateObject();
    json_add_text(info, "job", job_id_format(request->job.id).text);
    json_add_text(info, "name", request->job.name);
    json_add_text(info, "queue", queue);
    json_add_text(info, "group", request->job.group);
    json_add_text(info, "status", job_state_name(JOB_QUEUED));
    json_add_text(info, "worker", process_name);
    json_add_integer(info, "row", request->job.first_row + 1);
    json_add_integer(info, "attempt", request->job.attempts + 1);
    json_print(info, out);
}

static void add_rows(const UrlRequest *request, Decoder *decoder, Buffer *out)
{
    SCOPED(Arena) arena = {0};
    Row row;
    Error ignored; /* the batch that made the request has read these rows */
    decoder_start(decoder, request->job.body.data, &request->options, request->job.offset);
    for (uint32_t i = 0; i < request->job.rows && decoder_next(decoder, &arena, &row, &ignored) == DECODED_ROW; i++) {
        buffer_add_text(out, i ? "," : "");
        if (row_json_format(request->options.format) == FORMAT_FORM_CELLS)
            form_add_json(&row, &arena, out);
        else
            row_add_json(&row, out);
        arena_reset(&arena);
    }
}

UrlRequest *url_request_new(const WaitingJob *job, Config *config, const QueueConfig *settings,
                            const char *process_name, Decoder *decoder, Error *err)
{
    UrlRequest *request = NEW(UrlRequest);
    Arena *arena = &request->arena;
    request->config = config_ref(config);
    request->job = *job;
    request->job.options = arena_copy(arena, job->options);
    request->job.body.data = arena_copy(arena, job->body.data);
    request->job.group = job->group ? arena_strdup(arena, job->group) : NULL;
    request->job.name = job->name ? arena_strdup(arena, job->name) : NULL;
    if (!job_options_decode(job->options, &request->options, arena, err)) {
        url_request_free(request);
        return NULL;
    }
    Buffer *body = &request->body;
    buffer_printf(
        body, "{\"type\":\"job.run\",\"timestamp\":\"%s\",\"data\":{\"info\":", clock_format(job->accepted_at).text);
    add_info(request, settings->name, process_name, body);
    buffer_add_text(body, ",\"rows\":[");
    add_rows(request, decoder, body);
    buffer_add_text(body, "]}}");
    request->http = (HttpRequest){.url = settings->url, .timeout = settings->timeout, .body = buffer_span(body)};
    /* It names the rows, which after a replay or a retry by hand may be grouped in another way. */
    const char *id =
        arena_printf(arena, "%s_%" PRIu32 "_%" PRIu32, job_id_format(job->id).text, job->first_row + 1, job->rows);
    if (webhook_sign(&request->http, id, settings->secret, arena, err))
        return request;
    url_request_free(request);
    return NULL;
}

void url_request_free(UrlRequest *request)
{
    config_unref(request->config);
    buffer_free(&request->body);
    arena_free(&request->arena);
    free(request);
}
