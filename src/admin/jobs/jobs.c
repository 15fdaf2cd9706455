/* Following a job: GET /v1/jobs/{id}, and a post with wait=. */
#include "../parameters.h"
#include "job_lookup.h"
#include "returned.h"

/* After this long a job is looked up even while its lane is being written here, since it may have been cancelled. */
#define MAX_UNREAD (100 * MILLISECOND)

typedef struct {
    Micros wait;
    JobLookup job;
    JobLookup repeat; /* a post that repeats an idempotency key follows the first job, and keeps its own here */
    bool follows_first;
    const char *returned; /* during one poll, if a batch of this process has told the job's end */
} JobWait;

static bool is_post(const PendingCall *call)
{
    return call->task->operation == &AWAIT_POST;
}

static bool prepare(PendingCall *call, Error *err)
{
    JobWait *wait = call->state;
    if (!job_lookup_open_subject(call, &wait->job, err))
        return false;
    call->deadline += is_post(call) ? call->task->wait : wait->wait;
    call->awaited = queues_find(call->context->process->queues, span_of(wait->job.facts.queue));
    return true;
}

/* Whether the post turned out to be a repeat, so that another job must be read. */
static bool switch_to_first_job(PendingCall *call)
{
    JobWait *wait = call->state;
    JobId first;
    if (!is_post(call) || wait->follows_first || !wait->job.is_read || !wait->job.facts.is_repeat ||
        !job_id_parse(span_of(wait->job.facts.duplicate_of.text), &first))
        return false;
    wait->repeat = wait->job;
    wait->repeat.facts.name = NULL; /* it lives only as long as this poll */
    wait->follows_first = true;
    wait->job = job_lookup_open(call, first, NULL);
    return true;
}

/* Whether this process's own batches tell enough about a post's job, so that PostgreSQL need not be asked. */
static bool is_known_here(PendingCall *call, Arena *arena)
{
    JobWait *wait = call->state;
    WrittenJob written;
    wait->returned = NULL;
    wait->job.is_read = false;
    if (!is_post(call) || !wait->job.only_news)
        return false;
    JobNews news = recent_batches_find(call->context->process->recent_batches, wait->job.facts.id, &written);
    if (news != NEWS_WRITTEN)
        return news == NEWS_PENDING && clock_steady() < call->began + MAX_UNREAD;
    job_lookup_set_written(call, &wait->job, arena);
    wait->returned = arena_strdup(arena, written.returned);
    return true;
}

static bool read_jobs(PendingCall *const *calls, size_t count, Arena *arena, Error *err)
{
    JobLookups lookups = {0};
    for (size_t i = 0; i < count; i++) {
        JobLookup *job = &((JobWait *)calls[i]->state)->job;
        job->only_news =
            job->facts.is_local && !calls[i]->is_last_chance && (is_post(calls[i]) || !calls[i]->task->token);
        if (!is_known_here(calls[i], arena))
            VECTOR_PUSH(&lookups, job);
    }
    bool was_read = job_lookups_read(calls[0], lookups.items, lookups.count, arena, err);
    lookups.count = 0;
    for (size_t i = 0; was_read && i < count; i++)
        if (switch_to_first_job(calls[i]))
            VECTOR_PUSH(&lookups, &((JobWait *)calls[i]->state)->job);
    was_read = was_read && job_lookups_read(calls[0], lookups.items, lookups.count, arena, err);
    VECTOR_FREE(&lookups);
    return was_read;
}

/* Gives the job to report on, if the call is to be answered with one now. */
static JobLookup *decide(PendingCall *call)
{
    JobWait *wait = call->state;
    JobLookup *job = &wait->job;
    if (!job->is_read || job_lookup_may_appear(call, job))
        return NULL;
    if (is_post(call) && job->state == JOB_GONE && wait->follows_first)
        return &wait->repeat;
    if (is_post(call) && job->state == JOB_GONE && !job->facts.has_failed_rows)
        job->state = JOB_DONE; /* it was waited for longer than `history` */
    Error err;
    if (!job_lookup_check(job, is_post(call) ? NULL : call->task->token, &err)) {
        call_fail(call, &err);
        return NULL;
    }
    return job_state_is_waiting(job->state) && !call->is_last_chance ? NULL : job;
}

static void add_problem(cJSON *report, JobState state)
{
    const char *cause = json_text(cJSON_GetArrayItem(json_get(report, "errors"), 0), "detail");
    SCOPED(Buffer) detail = {0};
    if (cause)
        buffer_printf(&detail, "no row could be written: %s", cause);
    else
        buffer_printf(&detail, "no row was written: the job's state is %s", job_state_name(state));
    json_add_text(report, "title", "Unprocessable Content");
    json_add_integer(report, "status", 422);
    json_add_text(report, "code", "invalid");
    json_add_text(report, "detail", buffer_text(&detail));
}

static int post_status(JobState state)
{
    if (job_state_is_waiting(state))
        return 202;
    return state == JOB_DONE || state == JOB_DUPLICATE ? 201 : state == JOB_PARTIAL ? 200 : 422;
}

static bool queue_returns(const PendingCall *call)
{
    AUTO(QueueView) view = queue_view(call->task->queue);
    return view->settings && token_gets_returned(call->task->token, view->settings);
}

static bool wrote_no_row(const PendingCall *call, const JobLookup *job, int status)
{
    return status == 422 || (job->state == JOB_DUPLICATE && !job->facts.is_repeat) ||
           (job->state == JOB_DONE && !call->task->rows);
}

static void answer(PendingCall *call, const JobLookup *job, cJSON *report)
{
    int status = is_post(call) ? post_status(job->state) : 200;
    if (is_post(call) && wrote_no_row(call, job, status) && queue_returns(call))
        returned_default_to_nulls(report, call->task->rows);
    if (is_post(call) && !job->facts.has_outcome)
        json_add_integer(report, "rows", call->task->rows);
    if (status == 422)
        add_problem(report, job->state);
    call->task->job = job->facts.id;
    call->task->job_state = job->state;
    call_answer(call, status, report);
}

static bool may_have_returned(const PendingCall *call, const JobLookup *job)
{
    /* For a GET, this process may not have the job's queue. */
    return !job_state_is_waiting(job->state) && (!is_post(call) || queue_returns(call));
}

/* A repeat gets the values of the first job, even if that is older than `history`. */
static bool add_returned(PendingCall *const *calls, JobLookup *const *jobs, const cJSON *reports, Arena *arena,
                         Error *err)
{
    ReportedJob *wanted = arena_zeroed(arena, (size_t)cJSON_GetArraySize(reports) + 1, sizeof *wanted);
    size_t at = 0, count = 0;
    for (cJSON *report = reports->child; report; report = report->next, at++) {
        const JobWait *wait = calls[at]->state;
        if (wait->returned && *wait->returned)
            cJSON_AddRawToObject(report, "returned", wait->returned);
        else if (!wait->returned && may_have_returned(calls[at], jobs[at]))
            wanted[count++] = (ReportedJob){&wait->job.facts, report};
    }
    return !count || returned_add_to_reports(calls[0], wanted, count, err);
}

static bool poll_jobs(PendingCall *const *calls, size_t count, Error *err)
{
    SCOPED(Arena) arena = {0};
    if (!read_jobs(calls, count, &arena, err))
        return false;
    PendingCall **ready_calls = arena_zeroed(&arena, count, sizeof(PendingCall *));
    JobLookup **ready_jobs = arena_zeroed(&arena, count, sizeof(JobLookup *));
    size_t ready = 0;
    for (size_t i = 0; i < count; i++)
        if ((ready_jobs[ready] = decide(calls[i])))
            ready_calls[ready++] = calls[i];
    AUTO(cJSON) reports = job_lookups_report(calls[0], ready_jobs, ready, err);
    if (!reports || !add_returned(ready_calls, ready_jobs, reports, &arena, err))
        return false;
    for (size_t i = 0; i < ready; i++)
        answer(ready_calls[i], ready_jobs[i], cJSON_DetachItemFromArray(reports, 0));
    return true;
}

static const Setting PARAMETERS[] = {{PARAMETER(JobWait, wait, SETTING_SECONDS), .max = MAX_REQUEST_WAIT}, {0}};

const Operation GET_JOB = {PARAMETERS, sizeof(JobWait), prepare, .poll = poll_jobs};
const Operation AWAIT_POST = {NULL, sizeof(JobWait), prepare, .poll = poll_jobs};
