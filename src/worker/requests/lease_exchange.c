/*
 * Records a URL queue's answers, and leases its next requests.
 *
 * A batch writes no row of a URL queue. It cuts each job into requests, and puts those in weir.jobs, so that
 * they count, wait, expire and are cancelled like any job there. An exchange then does two things in one transaction.
 * It ends the requests that have had an answer: their rows are written, fail or wait for another attempt. And it
 * replaces the process's lease, which names the requests that it may send and its share of `concurrency`. No
 * transaction is open while a request is under way. If the process dies, its lease expires, and others send the
 * requests again.
 */
#include "lease_exchange.h"

#include "../batch/replay.h"
#include "db/batch_result.h"
#include "decode/decode.h"
#include "sender.h"

#include <stdio.h>

typedef struct {
    Pg *pg;
    const QueueView *view;
    const QueueConfig *settings;
    BatchScope scope;
    Arena arena;
    Decoder *decoder;
    WaitingJobs expired;
    Decisions settled; /* the requests with a ttl that have ended before it */
} Exchanger;

typedef struct {
    Exchanger *exchanger;
    BatchResult *result;
    Report *report;
} Ending;

static void end_request(const Ending *ending, const WaitingJob *request, JobOutcome outcome)
{
    Uuid id = job_id_format(request->id);
    outcome.job = id.text;
    outcome.rows = request->rows;
    outcome.group = request->group;
    outcome.accepted_at = request->accepted_at;
    outcome.attempts = request->attempts + !outcome.expired;
    outcome.on_failure = ending->exchanger->settings->on_failure;
    batch_result_use(ending->result, request, request->rows, 0, NULL);
    batch_result_add_outcome(ending->result, &outcome);
    if (request->expires_at != NEVER && !outcome.expired)
        VECTOR_PUSH(&ending->exchanger->settled,
                    (Decision){request->id, DECISION_ADMITTED, request->first_row, request->rows, clock_wall()});
    ending->report->jobs++;
    ending->report->rows += request->rows;
}

/* Each becomes a failed row of its own. `range` has what they share. */
static void fail_rows(const Ending *ending, const UrlRequest *request, RowRange range)
{
    Exchanger *exchanger = ending->exchanger;
    SCOPED(Buffer) options = {0};
    SCOPED(Buffer) text = {0};
    job_options_encode_for_rows(&request->options, request->job.options, true, &options);
    range.options = buffer_span(&options);
    range.rows = 1;
    Row row;
    Error ignored; /* the batch that made the request has read these rows */
    decoder_start(exchanger->decoder, request->job.body.data, &request->options, request->job.offset);
    for (uint32_t i = 0; i < request->job.rows; i++, range.first_row++) {
        text.size = 0;
        if (decoder_next(exchanger->decoder, &exchanger->arena, &row, &ignored) == DECODED_ROW)
            row_add_json(&row, &text);
        range.body = text.size ? buffer_span(&text) : SPAN("\"\"");
        batch_result_fail(
            ending->result, &range,
            (FailureInfo){.atomic = request->options.atomic, .lost = !text.size, .failed_with = FAILED_WITH_REQUEST});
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
    Micros delay = retry_delay(&request->options, &ending->exchanger->settings->job, range.attempts);
    if (delay == NEVER || webhook_is_refused(answer))
        fail_rows(ending, request, range);
    else
        batch_result_postpone(ending->result, job, &range,
                              (WaitInfo){ending->result->now + MAX(delay, answer->retry_after)});
}

/* Whether the end of the request may make a call, or end a group. */
static bool has_followers(const Ending *ending, const UrlRequest *request)
{
    return request->job.group || request->options.callback || ending->exchanger->settings->on_failure;
}

static bool record_answers(Exchanger *exchanger, const LeaseExchange *exchange, Report *report)
{
    AnsweredRequest *answered = arena_zeroed(&exchanger->arena, exchange->ended.count + 1, sizeof *answered),
                    *next = answered;
    RowIds held = {0};
    VECTOR_EACH (request, &exchange->ended)
        if ((*request)->result.was_sent) {
            *next++ = (AnsweredRequest){&(*request)->job, webhook_is_delivered(&(*request)->result)};
            VECTOR_PUSH(&held, (*request)->job.row_id);
        }
    VECTOR_EACH (id, &exchange->terms.kept)
        VECTOR_PUSH(&held, *id);
    bool locked = db_lock_requests(exchanger->pg, exchanger->scope.queue, answered, (size_t)(next - answered), &held,
                                   &exchanger->arena, &exchanger->expired, &report->error);
    VECTOR_FREE(&held);
    if (!locked)
        return false;

    SCOPED(BatchResult) result = batch_result_open(exchanger->pg, &exchanger->scope);
    Ending ending = {exchanger, &result, report};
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
    VECTOR_EACH (expired, &exchanger->expired.list)
        end_request(&ending, expired, (JobOutcome){.expired = expired->rows});
    report->leaves_work |= exchanger->expired.list.count > 0;
    if (next > answered || report->jobs)
        batch_result_store(&result, NULL);
    return true;
}

static bool lease_requests(Exchanger *exchanger, LeaseExchange *exchange, Error *err)
{
    exchange->leased_at = clock_monotonic();
    if (!db_lease_requests(exchanger->pg, &exchange->terms, &exchanger->arena, &exchange->lease, err))
        return false;
    VECTOR_EACH (job, &exchange->lease.added.list) {
        UrlRequest *request = url_request_new(job, exchanger->view, err);
        if (!request)
            return false;
        VECTOR_PUSH(&exchange->added, request);
    }
    return true;
}

static Report exchange_leases(Exchanger *exchanger, Sender *sender)
{
    Report report = {BATCH_RETRY};
    BatchStart start;
    pg_set_timeout(exchanger->pg, exchanger->settings->lock_timeout + TIMEOUT_MARGIN);
    if (!db_start_batch(exchanger->pg, &exchanger->scope, &exchanger->arena, &start, &report.error))
        return report;
    if (start.busy)
        return (Report){BATCH_BUSY};
    LeaseExchange exchange = sender_begin_exchange(sender, start.paused);
    bool is_committed = record_answers(exchanger, &exchange, &report) &&
                        lease_requests(exchanger, &exchange, &report.error) && pg_commit(exchanger->pg, &report.error);
    exchange.committed_at = clock_monotonic();
    VECTOR_EACH (ended, &exchange.ended)
        if (is_committed && (*ended)->result.was_sent && !webhook_is_delivered(&(*ended)->result))
            url_request_log_failure(*ended);
    for (size_t i = 0; is_committed && i < exchange.added.count; i++)
        url_request_prepare(exchange.added.items[i], exchange.terms.process);
    sender_end_exchange(sender, &exchange, is_committed);
    report.status = BATCH_COMMITTED;
    return is_committed ? report : (Report){BATCH_RETRY, report.error};
}

Report lease_exchange_run(Pg *pg, const Assignment *assignment)
{
    const QueueView *view = sender_update_view(assignment->sender);
    if (!view)
        return (Report){BATCH_EMPTY};
    const QueueConfig *settings = view->settings;
    AUTO(Decoder) decoder = decoder_new();
    BatchScope scope = {assignment->installation, settings->name, .category = assignment->category.text,
                        .lock_timeout = settings->lock_timeout};
    Exchanger exchanger = {pg, view, settings, scope, .decoder = decoder};
    Report report = exchange_leases(&exchanger, assignment->sender);
    pg_rollback(pg);
    if (report.status == BATCH_COMMITTED)
        replay_note(assignment->queue, &exchanger.settled);
    VECTOR_FREE(&exchanger.settled);
    VECTOR_FREE(&exchanger.expired.list);
    arena_free(&exchanger.arena);
    return report;
}
