/* Following a job: GET /v1/jobs/{id}, and a post with wait=. */
#include "../parameters.h"
#include "job_lookup.h"
#include "returned.h"

typedef struct {
    Micros wait;
    JobLookup job;
    JobLookup repeat; /* a post that repeats an idempotency key follows the first job, and keeps its own here */
    bool follows_first;
    /* Once it is to be answered: */
    JobLookup *reported;
    size_t value_bytes; /* at most so many are stored for `returning` */
} JobWait;

static bool is_post(const Execution *exec)
{
    return exec->task->operation == &AWAIT_POST;
}

static bool prepare(Execution *exec, Error *err)
{
    JobWait *wait = exec->state;
    if (!job_lookup_open_subject(exec, &wait->job, err))
        return false;
    exec->deadline += is_post(exec) ? exec->task->wait : wait->wait;
    exec->awaited = queues_find(exec->context->process->queues, span_of(wait->job.facts.queue));
    return true;
}

/* Whether the post turned out to be a repeat, so that another job must be read. */
static bool switch_to_first_job(Execution *exec)
{
    JobWait *wait = exec->state;
    JobId first;
    if (!is_post(exec) || wait->follows_first || !wait->job.is_read || !wait->job.facts.is_repeat ||
        !job_id_parse(span_of(wait->job.facts.duplicate_of.text), &first))
        return false;
    wait->repeat = wait->job;
    wait->repeat.facts.name = NULL; /* it lives only as long as this poll */
    wait->follows_first = true;
    wait->job = job_lookup_open(exec, first, NULL);
    return true;
}

static bool read_jobs(Execution *const *execs, size_t count, Arena *arena, Error *err)
{
    JobLookups lookups = {0};
    for (size_t i = 0; i < count; i++) {
        JobLookup *job = &((JobWait *)execs[i]->state)->job;
        job->skip_if_still_queued =
            job->facts.is_local && !execs[i]->is_last_chance && (is_post(execs[i]) || !execs[i]->task->token);
        VECTOR_PUSH(&lookups, job);
    }
    bool was_read = job_lookups_read(execs[0], lookups.items, lookups.count, arena, err);
    lookups.count = 0;
    for (size_t i = 0; was_read && i < count; i++)
        if (switch_to_first_job(execs[i]))
            VECTOR_PUSH(&lookups, &((JobWait *)execs[i]->state)->job);
    was_read = was_read && job_lookups_read(execs[0], lookups.items, lookups.count, arena, err);
    VECTOR_FREE(&lookups);
    return was_read;
}

/* Gives the job to report on, if the task is to be answered with one now. */
static JobLookup *decide(Execution *exec)
{
    JobWait *wait = exec->state;
    JobLookup *job = &wait->job;
    if (!job->is_read || job_lookup_may_appear(exec, job))
        return NULL;
    if (is_post(exec) && job->state == JOB_GONE && wait->follows_first)
        return &wait->repeat;
    if (is_post(exec) && job->state == JOB_GONE && !job->facts.has_failed_rows)
        job->state = JOB_DONE; /* it was waited for longer than `history` */
    Error err;
    if (!job_lookup_check(job, is_post(exec) ? NULL : exec->task->token, &err)) {
        exec_fail(exec, &err);
        return NULL;
    }
    return job_state_is_waiting(job->state) && !exec->is_last_chance ? NULL : job;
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

static bool queue_returns(const Execution *exec)
{
    AUTO(QueueView) view = queue_view(exec->task->queue);
    return view->settings && token_gets_returned(exec->task->token, view->settings);
}

static bool wrote_no_row(const Execution *exec, const JobLookup *job, int status)
{
    return status == 422 || (job->state == JOB_DUPLICATE && !job->facts.is_repeat) ||
           (job->state == JOB_DONE && !exec->task->rows);
}

static bool may_have_returned(const Execution *exec, const JobLookup *job)
{
    /* For a GET, this process may not have the job's queue. */
    return !job_state_is_waiting(job->state) &&
           (is_post(exec) ? queue_returns(exec) : exec->task->operation == &GET_JOB);
}

/* Completes an answer. A repeat gets the values of the first job, even if that is older than `history`. */
static void add_values(Execution *exec, const ReturnedValues *values)
{
    const JobWait *wait = exec->state;
    Task *task = exec->task;
    if (!task->status)
        return;
    if (!(wait->value_bytes && returned_add_to_reply(values, &wait->job.facts, &task->reply)) && is_post(exec) &&
        wrote_no_row(exec, wait->reported, task->status) && queue_returns(exec))
        returned_add_nulls(task->rows, &task->reply);
}

static void answer(Execution *exec, cJSON *report)
{
    const JobLookup *job = ((JobWait *)exec->state)->reported;
    int status = is_post(exec) ? post_status(job->state) : 200;
    if (is_post(exec) && !job->facts.has_outcome)
        json_add_integer(report, "rows", exec->task->rows);
    if (status == 422)
        add_problem(report, job->state);
    exec->task->job = job->facts.id;
    exec->task->job_state = job->state;
    exec_answer(exec, status, report);
}

static bool measure_values(Execution *reader, const Executions *ready, Error *err)
{
    SCOPED(DbCall) sizes = db_call(NULL, "measure_returned_chunks");
    VECTOR_EACH (exec, ready) {
        JobWait *wait = (*exec)->state;
        wait->value_bytes = may_have_returned(*exec, wait->reported);
        if (wait->value_bytes)
            db_append_returned_job(&sizes, wait->job.facts.id);
    }
    if (db_appended(&sizes) && !exec_call(reader, &sizes, err))
        return false;
    DbRow row = {sizes.result, -1};
    VECTOR_EACH (exec, ready) {
        JobWait *wait = (*exec)->state;
        row.index += (int)wait->value_bytes;
        wait->value_bytes = wait->value_bytes ? (size_t)db_get_int(row, "bytes") : 0;
    }
    return true;
}

/*
 * Answers tasks from `*next` on, until their values come to a step's bytes. One for whose values there is no memory
 * goes on waiting while it can. Values that are larger than a step are left to run_large_read.
 */
static bool answer_some(Execution *reader, const Executions *ready, size_t *next, Error *err)
{
    SCOPED(Arena) arena = {0};
    Execution **execs = arena_zeroed(&arena, ready->count - *next, sizeof(Execution *));
    JobLookup **jobs = arena_zeroed(&arena, ready->count - *next, sizeof(JobLookup *));
    SCOPED(ReturnedValues) values = returned_values_open();
    size_t count = 0;
    for (size_t bytes = 0; *next < ready->count && bytes < STEP_BYTES; ++*next) {
        Execution *exec = ready->items[*next];
        JobWait *wait = exec->state;
        Error full;
        if (!exec_reserve(exec, wait->value_bytes, &full)) {
            if (exec->is_last_chance)
                exec_fail(exec, &full);
            continue;
        }
        exec->needs_run = wait->value_bytes > STEP_BYTES;
        if (wait->value_bytes && !exec->needs_run) {
            db_append_returned_job(&values.chunks, wait->job.facts.id);
            bytes += wait->value_bytes;
        }
        execs[count] = exec;
        jobs[count++] = wait->reported;
    }
    AUTO(cJSON) reports = job_lookups_report(reader, jobs, count, err);
    if (!reports || !returned_values_read(&values, reader, err))
        return false;
    loan_end(&reader->loan);
    for (size_t i = 0; i < count; i++) {
        answer(execs[i], cJSON_DetachItemFromArray(reports, 0));
        if (!execs[i]->needs_run)
            add_values(execs[i], &values);
    }
    return true;
}

static bool poll_jobs(Execution *const *execs, size_t count, Error *err)
{
    SCOPED(Arena) arena = {0};
    if (!read_jobs(execs, count, &arena, err))
        return false;
    Executions ready = {arena_zeroed(&arena, count, sizeof(Execution *))};
    for (size_t i = 0; i < count; i++)
        if ((((JobWait *)execs[i]->state)->reported = decide(execs[i])))
            ready.items[ready.count++] = execs[i];
    bool succeeded = measure_values(execs[0], &ready, err);
    for (size_t next = 0; succeeded && next < ready.count;)
        succeeded = answer_some(execs[0], &ready, &next, err);
    return succeeded;
}

static bool run_large_read(Execution *exec, Error *err)
{
    SCOPED(ReturnedValues) values = returned_values_open();
    db_append_returned_job(&values.chunks, ((JobWait *)exec->state)->job.facts.id);
    exec->loan.kind = LOAN_LONG;
    if (!returned_values_read(&values, exec, err))
        return false;
    add_values(exec, &values);
    return true;
}

static const Setting PARAMETERS[] = {{PARAMETER(JobWait, wait, SETTING_SECONDS), .max = MAX_REQUEST_WAIT}, {0}};

const Operation GET_JOB = {PARAMETERS, sizeof(JobWait), prepare, run_large_read, .poll = poll_jobs};
const Operation AWAIT_POST = {NULL, sizeof(JobWait), prepare, run_large_read, .poll = poll_jobs};
const Operation CHECK_JOB = {NULL, sizeof(JobWait), prepare, .poll = poll_jobs};
