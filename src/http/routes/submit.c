/*
 * Takes a request from its body to a stored job. A plain one takes the steps marked *. Each other step follows a
 * look-up, and goes on without its answer if PostgreSQL does not give one in time.
 *
 *     * submit_begin   checks the rows, or has the checker's thread do that
 *     * on_checked
 *       on_table       after an invalid row: checks them again if the table has changed
 *       on_first_job   after an idempotency key that was seen before: answers with the first job
 *       on_group       after group=: refuses one that is unknown or has ended
 *     * submit_finish  the endpoint's `finish`: stores the job
 *     * on_stored
 *       on_job_ended   after wait=
 */
#include "submit.h"

#include "../server/checker.h"
#include "../server/lookup.h"
#include "handlers.h"

#include <xxhash.h>

/* For how long a group that took one post is assumed to take more. */
#define GROUP_CACHE_TIME (250 * MILLISECOND)

static bool check_running(const Request *request, Error *err)
{
    return !request->loop->shared->process->refuses_posts ||
           error_set(err, ERROR_STOPPING, "weir is stopping; send the request again");
}

bool submit_admit(Request *request, const Endpoint *endpoint, Span queue, Error *err)
{
    Intake *intake = request->loop->intake;
    request->endpoint = endpoint;
    return check_running(request, err) && (request->queue = intake_find(intake, queue, err)) &&
           (!request->head.expect || intake_has_room(intake, request->queue, err));
}

static void refuse(Request *request)
{
    if (request->parts.count)
        error_prefix(&request->post.error, "source %s", request->to_source.source->name);
    request_refuse_rows(request, &request->post.error, buffer_span(&request->post.row_errors));
}

void submit_answer(Request *request, JobState state, Task *awaited)
{
    const FirstJob *job = &request->job;
    Uuid id = job_id_format(awaited ? awaited->job : job->id);
    request->endpoint->answer(request,
                              &(Accepted){id.text, job_state_name(state), job->rows, request->is_repeat, awaited});
}

static void on_job_ended(Request *request)
{
    Task *task = &request->task;
    request_set_waiter(request, false);
    if (task->status)
        submit_answer(request, task->job_state, task);
    else
        submit_answer(request, JOB_QUEUED, NULL);
}

static void answer_or_wait(Request *request, JobState state)
{
    if (!request->post.wait) {
        submit_answer(request, state, NULL);
        return;
    }
    request_drop_body(request);
    lookup_await_job(request, on_job_ended);
}

JobState submit_note_stored(const Request *request, const Post *post, FirstJob *job)
{
    if (post->options.key)
        key_cache_add(request->loop->shared->keys, post);
    recent_jobs_add(request->loop->shared->recent_jobs, post);
    *job = (FirstJob){job_id(post->append.lane, &post->append.job), post->append.job.rows};
    return job_delay(&post->options, post->append.job.accepted_at) ? JOB_DELAYED : JOB_QUEUED;
}

static void on_stored(Request *request)
{
    Post *post = &request->post;
    if (post->append.lane)
        answer_or_wait(request, submit_note_stored(request, post, &request->job));
    else if ((request->is_dropped = post_drop_if_full(post)))
        request->endpoint->answer(request, &(Accepted){.state = "dropped", .rows = post->append.job.rows});
    else
        refuse(request);
}

/* A delayed job moves to weir.jobs, where the store's capacity does not count it. So limit public tokens here. */
static bool check_waiting_room(const Request *request, const Post *post, Error *err)
{
    const JobOptions *options = &post->options;
    if (!request->token || !request->token->public ||
        !(options->delay || options->run_at || options->backoff.count || options->max_attempts))
        return true;
    AUTO(QueueView) view = queue_view(post->queue);
    if (view->settings && queue_waiting_bytes(post->queue) >= view->settings->capacity)
        return error_set(err, ERROR_FULL,
                         "the jobs that wait in queue %s have reached its capacity, so a public token cannot add more "
                         "with delay, run_at, backoff or max_attempts",
                         queue_name(post->queue));
    queue_add_waiting_bytes(post->queue, (int64_t)post->append.job.body.size);
    return true;
}

/* Fails with the first post's error. */
static bool may_store(const Request *request, Post *const *posts, size_t count)
{
    bool may = check_running(request, &posts[0]->error);
    for (size_t i = 0; may && i < count; i++)
        may = check_waiting_room(request, posts[i], &posts[0]->error);
    return may;
}

void submit_store(Request *request, Post *const *posts, size_t count, Step *next)
{
    request_set_storing(request, true);          /* before the check, so that a stop sees either this or no post */
    request_set_waiter(request, posts[0]->wait); /* before a worker can see the job */
    if (!may_store(request, posts, count)) {
        request_set_storing(request, false);
        request_refuse(request, &posts[0]->error);
        return;
    }
    for (size_t i = 0; i < count; i++)
        request_await(request, &posts[i]->append.message, next);
    if (posts_submit(posts, count, request->loop->intake)) {
        request->more_messages = count - 1;
        return;
    }
    request->next_step = NULL;
    request_set_storing(request, false);
    next(request);
}

void submit_finish(Request *request)
{
    Post *post = &request->post;
    if (post->dry_run)
        request->endpoint->answer(request, &(Accepted){.state = "checked", .rows = post->append.job.rows});
    else if (request->is_repeat)
        answer_or_wait(request, request->task.job_state);
    else
        submit_store(request, &post, 1, on_stored);
}

static OpenGroup *group_cache_entry(const Request *request)
{
    HttpLoop *loop = request->loop;
    return &loop->open_groups[XXH3_64bits(request->post.options.group, UUID_LENGTH) % COUNT_OF(loop->open_groups)];
}

/* If PostgreSQL has not answered, the post is stored, and the batch that meets its job checks the group. */
static void on_group(Request *request)
{
    if (!request->task.status && request->task.error.kind != ERROR_DATABASE) {
        admin_routes_relay(request);
        return;
    }
    OpenGroup *entry = group_cache_entry(request);
    *entry = (OpenGroup){.token = request->token, .groups_ended_version = request->groups_ended_version};
    entry->until = request->loop->now + GROUP_CACHE_TIME;
    memcpy(entry->group.text, request->post.options.group, UUID_LENGTH);
    request->endpoint->finish(request);
}

static bool is_group_cached(Request *request)
{
    const OpenGroup *entry = group_cache_entry(request);
    request->groups_ended_version = request->loop->shared->groups_ended_version;
    return request->loop->now < entry->until && entry->groups_ended_version == request->groups_ended_version &&
           entry->token == request->token && strcmp(entry->group.text, request->post.options.group) == 0;
}

static void check_group(Request *request)
{
    const char *group = request->post.options.group;
    if (!group || is_group_cached(request))
        request->endpoint->finish(request);
    else
        lookup_start(request, &CHECK_GROUP, group, on_group);
}

/* Only some states show that the first job still holds its key. Otherwise the post is stored, for a batch to decide. */
static void on_first_job(Request *request)
{
    JobState state = request->task.job_state;
    if (!job_state_is_waiting(state) && state != JOB_DONE && state != JOB_PARTIAL) {
        check_group(request);
    } else if (request->job.same_body) {
        request->is_repeat = true;
        request->endpoint->finish(request);
    } else {
        error_set(&request->post.error, ERROR_INVALID,
                  "this Idempotency-Key was used with another body; give each new request a new key");
        refuse(request);
    }
}

static void check_key(Request *request)
{
    if (request->post.options.key && key_cache_find(request->loop->shared->keys, &request->post, &request->job))
        lookup_start(request, &CHECK_JOB, job_id_format(request->job.id).text, on_first_job);
    else
        check_group(request);
}

static void on_table(Request *request)
{
    request->table_refreshed = true;
    if (queue_version(request->queue) == request->post.checked_with)
        refuse(request);
    else
        submit_begin(request);
}

static void on_checked(Request *request)
{
    Post *post = &request->post;
    if (request->rows_are_valid) {
        if (post->dry_run)
            request->endpoint->finish(request);
        else if (request_cover(request, request->body.size + post->converted.size))
            check_key(request);
    } else if ((post->error.kind == ERROR_INVALID || post->error.kind == ERROR_CONFLICT) && !request->table_refreshed) {
        buffer_free(&post->converted); /* the budget does not cover it yet */
        request_task(request, &REFRESH_TABLE, NULL)->queue = request->queue;
        request_ask(request, on_table);
    } else {
        refuse(request);
    }
}

static void check_rows(Request *request, Intake *intake)
{
    request->rows_are_valid = post_begin(&request->post, intake, request->queue, request->token) &&
                              request->endpoint->read_rows(request, intake);
}

void submit_begin(Request *request)
{
    request->is_repeat = false;
    check_rows(request, request->loop->intake);
    if (request->post.is_too_long_to_check)
        checker_submit(request, check_rows, on_checked);
    else
        on_checked(request);
}
