/*
 * Each source in turn makes its post in `request->post`, through the steps of submit.c. A post that has passed them
 * moves to the source's part. Once all have, their jobs are stored in one multi-queue append and, with `wait`, awaited
 * one after another. The reply is that of a single post, about the job that has fared worst.
 */
#include "shared_path.h"

#include "../server/lookup.h"
#include "metrics/sources.h"

static RequestPart *current_part(const Request *request)
{
    return &request->parts.items[request->part_index];
}

static void check_part(Request *request)
{
    request->to_source.source = current_part(request)->source;
    request->queue = current_part(request)->queue;
    request->table_refreshed = false;
    submit_begin(request);
}

void shared_path_begin(Request *request)
{
    request->part_index = 0;
    request->to_source.decoded = &request->decoded;
    check_part(request);
}

static bool has_job(const RequestPart *part)
{
    return part->job.id.lane;
}

/* A status of 0 means that nothing is known, so the job counts as one that has not ended. */
static int badness(const RequestPart *part)
{
    int status = part->task.status;
    return status >= MHD_HTTP_BAD_REQUEST ? 3 : status == MHD_HTTP_CREATED ? 0 : status == MHD_HTTP_OK ? 1 : 2;
}

static void answer(Request *request)
{
    RequestPart *worst = NULL;
    uint32_t rows = 0;
    request->is_repeat = true;
    VECTOR_EACH (part, &request->parts) {
        rows += part->post.append.job.rows;
        request->is_repeat &= part->is_repeat || !has_job(part);
        if (has_job(part) && (!worst || badness(part) > badness(worst)))
            worst = part;
    }
    request->to_source.source = request->parts.items->source; /* the caller was admitted by it */
    request->post.wait = request->to_source.source->wait;
    request->post.dry_run = !worst;
    if (!worst) {
        request->is_repeat = false;
        request->endpoint->answer(request, &(Accepted){.state = "checked", .rows = rows});
        return;
    }
    request->queue = worst->queue;
    request->job = worst->job;
    *request_task(request, NULL, NULL) = worst->task;
    worst->task = (Task){0};
    submit_answer(request, worst->state, request->task.status ? &request->task : NULL);
}

static void await_next_job(Request *request);

static void on_job_ended(Request *request)
{
    RequestPart *part = current_part(request);
    part->task = request->task;
    request->task = (Task){0};
    part->state = part->task.status ? part->task.job_state : JOB_QUEUED;
    request->part_index++;
    await_next_job(request);
}

static void await_next_job(Request *request)
{
    while (request->part_index < request->parts.count && !has_job(current_part(request)))
        request->part_index++;
    if (request->part_index == request->parts.count) {
        request_set_waiter(request, false);
        answer(request);
        return;
    }
    const RequestPart *part = current_part(request);
    request->queue = part->queue;
    request->job = part->job;
    request->is_repeat = part->is_repeat;
    request->post.wait = MAX(request->waits_until - request->loop->now, 0);
    lookup_await_job(request, on_job_ended);
}

static void answer_or_wait(Request *request)
{
    Micros wait = request->to_source.source->wait;
    if (!wait) {
        answer(request);
        return;
    }
    request_drop_body(request);
    request->waits_until = request->loop->now + wait;
    request->part_index = 0;
    await_next_job(request);
}

static void on_stored(Request *request)
{
    VECTOR_EACH (part, &request->parts) {
        if (part->is_sent && !part->post.append.lane) {
            request_refuse(request, &part->post.error);
            return;
        }
    }
    VECTOR_EACH (part, &request->parts) {
        if (part->is_sent)
            part->state = submit_note_stored(request, &part->post, &part->job);
        if (!part->is_repeat)
            metrics_count_source_rows(part->source->name, part->post.append.job.rows, part->post.filtered);
    }
    answer_or_wait(request);
}

/* A source that takes no rows gets no job. If none takes any, the first has a job of no rows, as it would alone. */
static size_t choose_posts(Request *request, Post **posts)
{
    size_t count = 0;
    bool has_repeat = false;
    VECTOR_EACH (part, &request->parts) {
        has_repeat |= part->is_repeat;
        if ((part->is_sent = !part->is_repeat && part->post.append.job.rows))
            posts[count++] = &part->post;
    }
    if (!count && !has_repeat) {
        request->parts.items->is_sent = true;
        posts[count++] = &request->parts.items->post;
    }
    return count;
}

static void store(Request *request)
{
    decoded_body_free(&request->decoded);
    Post **posts = arena_zeroed(&request->arena, request->parts.count, sizeof(Post *));
    size_t count = choose_posts(request, posts);
    if (count)
        submit_store(request, posts, count, on_stored);
    else
        answer_or_wait(request);
}

void shared_path_finish_part(Request *request)
{
    RequestPart *part = current_part(request);
    part->post = request->post;
    part->post.append.failure = &part->post.error;
    request->post = (Post){.ids = request->ids};
    if ((part->is_repeat = request->is_repeat)) {
        part->job = request->job;
        part->state = request->task.job_state;
    }
    request->job = (FirstJob){0};
    if (++request->part_index < request->parts.count)
        check_part(request);
    else if (part->post.dry_run)
        answer(request);
    else
        store(request);
}

void shared_path_list_jobs(Request *request)
{
    Buffer *body = &request->reply.body;
    if (!request->job.id.lane || !body->size || body->data[body->size - 1] != '}')
        return;
    body->size--;
    const char *separator = ",\"jobs\":[";
    VECTOR_EACH (part, &request->parts) {
        if (!has_job(part))
            continue;
        /* The names of sections need no escaping. */
        buffer_printf(body, "%s{\"id\":\"%s\",\"source\":\"%s\",\"queue\":\"%s\",\"state\":\"%s\",\"rows\":%u}",
                      separator, job_id_format(part->job.id).text, part->source->name, queue_name(part->queue),
                      job_state_name(part->state), part->job.rows);
        separator = ",";
    }
    buffer_add_text(body, "]}");
}
