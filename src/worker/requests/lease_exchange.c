/*
 * The batch with which a URL queue's sender records its answers and leases further requests.
 *
 * An ordinary batch writes no row of a URL queue. It cuts each job into requests, and puts those in weir.jobs, so that
 * they count, wait, expire and are cancelled like any job there. An exchange then does two things in one transaction.
 * It ends the requests that have had an answer: their rows are written, fail or wait for another attempt. And it
 * replaces the process's lease, which names the requests that it may send and its share of `concurrency`. No
 * transaction is open while a request is under way. If the process dies, its lease expires, and others send the
 * requests again.
 */
#include "../batch/batch.h"
#include "sender.h"

#include <stdio.h>

typedef struct {
    Batch *batch;
    BatchResult *result;
    Report *report;
} Ending;

static void end_request(const Ending *ending, const WaitingJob *request, JobOutcome outcome)
{
    Uuid id = job_id_format(request->id);
    outcome.job = id.text;
    outcome.rows = request->rows;
    outcome.group = request->group;
    outcome.on_failure = ending->batch->settings->on_failure;
    batch_result_use(ending->result, request, request->rows, 0, NULL);
    batch_result_add_outcome(ending->result, &outcome);
    ending->report->jobs++;
    ending->report->rows += request->rows;
}

/* Each becomes a failed row of its own. `range` has what they share. */
static void fail_rows(const Ending *ending, const UrlRequest *request, RowRange range)
{
    Batch *batch = ending->batch;
    SCOPED(Buffer) options = {0};
    SCOPED(Buffer) text = {0};
    row_options_encode(&request->options, true, &options);
    range.options = buffer_span(&options);
    range.rows = 1;
    Row row;
    Error ignored; /* the batch that made the request has read these rows */
    decoder_start(batch->decoder, request->job.body.data, &request->options, request->job.offset);
    for (uint32_t i = 0; i < request->job.rows; i++, range.first_row++) {
        text.size = 0;
        if (decoder_next(batch->decoder, &batch->arena, &row, &ignored) == DECODED_ROW)
            row_add_json(&row, &text);
        range.body = text.size ? buffer_span(&text) : SPAN("\"\"");
        batch_result_fail(ending->result, &range, (FailureInfo){.atomic = request->options.atomic, .lost = !text.size});
    }
    end_request(ending, &request->job, (JobOutcome){.failed = request->job.rows});
}

static void record_refusal(const Ending *ending, const UrlRequest *request)
{
    const WebhookResult *answer = &request->result;
    const WaitingJob *job = &request->job;
    Uuid id = job_id_format(job->id);
    char sqlstate[8] = SQLSTATE_NO_ANSWER;
    if (answer->status)
        snprintf(sqlstate, sizeof sqlstate, "WR%hu", (unsigned short)answer->status);
    RowRange range = {id.text,
                      job->first_row,
                      job->rows,
                      job->attempts + 1,
                      job->accepted_at,
                      .sqlstate = sqlstate,
                      .detail = answer->detail};
    Micros delay = retry_delay(&request->options, &ending->batch->settings->job, range.attempts);
    if (delay == NEVER || webhook_is_refused(answer))
        fail_rows(ending, request, range);
    else
        batch_result_postpone(ending->result, job, &range,
                              (WaitInfo){ending->result->now + MAX(delay, answer->retry_after)});
}

/* Whether the end of the request may make a call, or end a group. */
static bool has_followers(const Ending *ending, const UrlRequest *request)
{
    return request->job.group || request->options.callback || ending->batch->settings->on_failure;
}

static bool record_answers(Batch *batch, const LeaseExchange *exchange, Report *report)
{
    AnsweredRequest *answered = arena_zeroed(&batch->arena, exchange->ended.count + 1, sizeof *answered),
                    *next = answered;
    RowIds held = {0};
    VECTOR_EACH (request, &exchange->ended)
        if ((*request)->result.was_sent) {
            *next++ = (AnsweredRequest){&(*request)->job, webhook_is_delivered(&(*request)->result)};
            VECTOR_PUSH(&held, (*request)->job.row_id);
        }
    VECTOR_EACH (id, &exchange->terms.kept)
        VECTOR_PUSH(&held, *id);
    bool locked = db_lock_requests(batch->pg, batch->scope.queue, answered, (size_t)(next - answered), &held,
                                   &batch->arena, &batch->waiting_jobs, &report->error);
    VECTOR_FREE(&held);
    if (!locked)
        return false;

    SCOPED(BatchResult) result = batch_result_open(batch->pg, &batch->scope);
    Ending ending = {batch, &result, report};
    next = answered;
    VECTOR_EACH (each, &exchange->ended) {
        const UrlRequest *request = *each;
        if (!request->result.was_sent || !next++->is_current)
            continue;
        report->leaves_work |= has_followers(&ending, request);
        if (webhook_is_delivered(&request->result)) {
            result.counts.of[COUNT_WRITTEN] += request->job.rows;
            end_request(&ending, &request->job, (JobOutcome){0});
        } else {
            record_refusal(&ending, request);
        }
    }
    VECTOR_EACH (expired, &batch->waiting_jobs.list)
        end_request(&ending, expired, (JobOutcome){.expired = expired->rows});
    report->leaves_work |= batch->waiting_jobs.list.count > 0;
    bool is_current;
    return (next == answered && !report->jobs) || batch_result_store(&result, NULL, &is_current, &report->error);
}

static bool lease_requests(Batch *batch, LeaseExchange *exchange, Error *err)
{
    exchange->leased_at = clock_steady();
    if (!db_lease_requests(batch->pg, &exchange->terms, &batch->arena, &exchange->lease, err))
        return false;
    VECTOR_EACH (job, &exchange->lease.added.list) {
        UrlRequest *request =
            url_request_new(job, batch->view->config, batch->settings, exchange->terms.process, batch->decoder, err);
        if (!request)
            return false;
        VECTOR_PUSH(&exchange->added, request);
    }
    return true;
}

BatchStatus batch_exchange(Batch *batch, Report *report)
{
    Sender *sender = batch->assignment.sender;
    LeaseExchange exchange = sender_begin_exchange(sender, batch->settings, batch->start.paused);
    Report done = {0};
    bool is_committed = record_answers(batch, &exchange, &done) && lease_requests(batch, &exchange, &done.error) &&
                        pg_commit(batch->pg, &done.error);
    sender_end_exchange(sender, &exchange, is_committed);
    if (!is_committed) {
        report->error = done.error;
        return BATCH_RETRY;
    }
    report->jobs = done.jobs;
    report->rows = done.rows;
    report->leaves_work = done.leaves_work;
    return BATCH_COMMITTED;
}
