/* Posts chunks with retries, waits for their jobs, and reports failed rows by their line in the file. */
#include "delivery.h"

#include "job/job.h"

#include <assert.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

enum { MAX_IN_FLIGHT = 8, POLL_SECONDS = 10 };

/* A chunk that weir has accepted. */
typedef struct {
    Uuid job;
    size_t rows;
    uint64_t first_line, last_line;
    uint64_t *lines; /* the line of each row; NULL if too many delayed jobs are pending to keep these */
    double fraction; /* of the file, up to the end of this chunk */
    bool repeated;
} PendingJob;

typedef VECTOR(PendingJob) PendingJobs;

static void pending_jobs_free(PendingJobs *pending_jobs)
{
    VECTOR_EACH (pending, pending_jobs)
        free(pending->lines);
    VECTOR_FREE(pending_jobs);
}
DEFINE_SCOPED(PendingJobs, pending_jobs_free)

static bool has_state(const ApiReply *reply, const char *state)
{
    return span_is(span_of(json_text(reply->json, "state")), state);
}

bool delivery_call(FileDelivery *delivery, const ApiRequest *request, ApiReply *reply, Error *err)
{
    Micros give_up_at = NEVER, pause = 50 * MILLISECOND;
    bool maybe_sent = false;
    for (long last_status = -1;; last_status = reply->status, pause = MIN(pause * 2, SECOND)) {
        bool done = client_call(delivery->client, request, reply, err);
        bool dropped = done && has_state(reply, "dropped");
        bool busy = dropped || reply->status == 503 || reply->status == 429;
        bool silent = reply->status == 0 || reply->status == 502 || reply->status == 504;
        reply->maybe_sent = maybe_sent |= reply->maybe_sent || (silent && reply->status);
        give_up_at = silent ? MIN(give_up_at, clock_monotonic() + delivery->timeout) : NEVER;
        if ((!busy && !silent) || clock_monotonic() >= give_up_at)
            return done;
        if (reply->status != last_status)
            progress_note(delivery->progress, "waiting: %s", dropped ? "the queue is full" : err->message);
        poll(NULL, 0, (int)(MAX(pause, reply->retry_after) / MILLISECOND));
    }
}

void delivery_save_checkpoint(FileDelivery *delivery)
{
    Error err;
    if (!checkpoint_save(delivery->checkpoint, &err))
        progress_note(delivery->progress, "a later run will not notice a changed file or expired keys: %s",
                      err.message);
}

/* Strips the prefix "line N: ", because weir counts the lines of the chunk and not of the file. */
static const char *without_line(const char *detail)
{
    const char *colon = detail ? strstr(detail, ": ") : NULL;
    return colon && strncmp(detail, "line ", 5) == 0 && is_digit(detail[5]) ? colon + 2 : detail;
}

static bool is_same_error(const cJSON *a, const cJSON *b)
{
    return span_equal(span_of(without_line(json_text(a, "detail"))), span_of(without_line(json_text(b, "detail"))));
}

/* Whether the row `distance` rows after the error's row has the same error. */
static bool recurs(const cJSON *errors, const cJSON *error, int64_t distance)
{
    for (const cJSON *other = errors->child; other; other = other->next)
        if (json_integer(other, "row") == json_integer(error, "row") + distance && is_same_error(error, other))
            return true;
    return false;
}

/* Prints the reply's row errors, and returns their number. Consecutive rows with the same error share one note. */
static size_t report_row_errors(FileDelivery *delivery, const ApiReply *reply, const uint64_t *lines,
                                const PendingJob *pending)
{
    const cJSON *errors = json_get(reply->json, "errors");
    size_t count = 0;
    for (const cJSON *error = errors ? errors->child : NULL; error; error = error->next, count++) {
        if (recurs(errors, error, -1))
            continue;
        SCOPED(Buffer) detail = {0};
        add_printable(&detail, without_line(json_text(error, "detail")));
        size_t row = (size_t)json_integer(error, "row");
        size_t alike = 0;
        while (recurs(errors, error, (int64_t)alike + 1))
            alike++;
        if (alike)
            buffer_printf(&detail, " (and so for the next %zu row%s)", alike, alike == 1 ? "" : "s");
        if (lines && row >= 1 && row <= pending->rows)
            progress_note(delivery->progress, "line %" PRIu64 ": %s", lines[row - 1], buffer_text(&detail));
        else
            progress_note(delivery->progress, "row %zu from line %" PRIu64 " on: %s", row, pending->first_line,
                          buffer_text(&detail));
    }
    return count;
}

static void count_outcome(FileDelivery *delivery, const PendingJob *pending, const ApiReply *reply)
{
    RowCounts *counts = &delivery->counts;
    if (has_state(reply, "expired") || has_state(reply, "cancelled")) {
        progress_note(delivery->progress, "lines %" PRIu64 " to %" PRIu64 ": their job is %s", pending->first_line,
                      pending->last_line, json_text(reply->json, "state"));
        counts->lost += pending->rows;
        return;
    }
    uint64_t failed = 0;
    if (!has_state(reply, "done")) {
        uint64_t shown = report_row_errors(delivery, reply, pending->lines, pending);
        failed = has_state(reply, "failed") ? pending->rows : (uint64_t)json_integer(reply->json, "failed");
        failed = MIN(MAX(failed, MAX(shown, 1)), pending->rows);
        if (failed > shown)
            progress_note(delivery->progress,
                          "lines %" PRIu64 " to %" PRIu64 ": %" PRIu64
                          " more failed; see weir failed list with --job %s",
                          pending->first_line, pending->last_line, failed - shown, pending->job.text);
    }
    counts->failed += failed;
    *(pending->repeated ? &counts->before : &counts->written) += pending->rows - failed;
}

static bool take_job_id(const ApiReply *reply, const char *name, Uuid *id, Error *err)
{
    Span text = span_of(json_text(reply->json, name));
    if (!uuid_is_valid(text))
        return error_set(err, ERROR_SYSTEM, "the answer names no job; check --url");
    memcpy(id->text, text.data, sizeof id->text);
    return true;
}

/* Waits for the end of the oldest job in flight. */
static bool await_oldest_job(FileDelivery *delivery, PendingJobs *pending_jobs, Error *err)
{
    assert(pending_jobs->count > 0);
    PendingJob *pending = pending_jobs->items;
    SCOPED(ApiReply) reply = {0};
    for (int waits = 0;; waits++) {
        char target[96];
        snprintf(target, sizeof target, "/v1/jobs/%s?wait=%d", pending->job.text, POLL_SECONDS);
        if (!delivery_call(delivery, &(ApiRequest){"GET", target, .wait = POLL_SECONDS * SECOND}, &reply, err))
            return error_prefix(err,
                                "the rows from line %" PRIu64 " on were accepted, but their job cannot be followed",
                                pending->first_line);
        if (has_state(&reply, "duplicate")) {
            pending->repeated = true;
            if (!take_job_id(&reply, "duplicate_of", &pending->job, err))
                return false;
        } else if (!has_state(&reply, "queued") && !has_state(&reply, "delayed")) {
            break;
        } else if (waits == 1) {
            progress_note(delivery->progress,
                          "waiting: the rows from line %" PRIu64 " on are still %s; see weir status",
                          pending->first_line, json_text(reply.json, "state"));
        }
    }
    count_outcome(delivery, pending, &reply);
    const RowCounts *counts = &delivery->counts;
    progress_show(delivery->progress, pending->fraction, counts->written + counts->before + counts->failed);
    free(pending->lines);
    VECTOR_REMOVE(pending_jobs, 0);
    return true;
}

/* Prints the rows for which weir refused a chunk, and returns their number. */
static size_t report_refusal(FileDelivery *delivery, const InputChunk *chunk, const PendingJob *pending,
                             const ApiReply *reply)
{
    if (reply->status != 400 || !chunk->defect)
        return report_row_errors(delivery, reply, delivery->remakes_rows ? NULL : chunk->lines, pending);
    progress_note(delivery->progress, "%s", chunk->defect->message);
    return 1;
}

static bool explain_refusal(FileDelivery *delivery, const InputChunk *chunk, const PendingJob *pending,
                            const ApiReply *reply, Error *err)
{
    if (!report_refusal(delivery, chunk, pending, reply))
        return reply->status == 413 ? error_prefix(err, "line %" PRIu64, pending->first_line) : false;
    return error_set(err, ERROR_INVALID,
                     "refused, so no row from line %" PRIu64 " on is written; fix the file and run this again to go on "
                     "from there, or add --on-invalid keep",
                     pending->first_line);
}

/* Posts a chunk. The checkpoint is advanced first, and moved back only if the chunk was surely not accepted. */
static bool post(FileDelivery *delivery, const InputChunk *chunk, const char *content_type, ApiReply *reply, Error *err)
{
    SendCheckpoint *checkpoint = delivery->checkpoint;
    SentExtent before = checkpoint->sent;
    bool fresh = chunk->rows && chunk->number >= before.chunks;
    if (fresh) {
        checkpoint->sent = (SentExtent){chunk->number + 1, chunk->key, chunk->lines[chunk->rows - 1]};
        delivery_save_checkpoint(delivery);
    }
    ApiRequest request = {"POST", delivery->target, chunk->body, content_type, chunk->rows ? chunk->key.text : NULL};
    if (delivery_call(delivery, &request, reply, err))
        return true;
    if (fresh && reply->status < 500 && (!reply->maybe_sent || reply->status == 413)) {
        checkpoint->sent = before;
        delivery_save_checkpoint(delivery);
    }
    return false;
}

static bool send_chunk(FileDelivery *delivery, Chunker *chunker, const InputChunk *chunk, PendingJobs *pending_jobs,
                       Error *err)
{
    const Input *input = chunker_input(chunker);
    PendingJob pending = {.rows = chunk->rows,
                          .first_line = chunk->rows ? chunk->lines[0] : 1,
                          .last_line = chunk->rows ? chunk->lines[chunk->rows - 1] : 1,
                          .fraction = input_fraction_read(input)};
    SCOPED(ApiReply) reply = {0};
    if (!post(delivery, chunk, input_content_type(input), &reply, err)) {
        /* A chunk that an earlier run sent must keep its bounds, or its rows would get new keys. */
        if (reply.status != 413 || chunk->rows < 2 || input_options(input)->atomic ||
            chunk->number < delivery->checkpoint->sent.chunks)
            return explain_refusal(delivery, chunk, &pending, &reply, err);
        VECTOR_PUSH(&delivery->checkpoint->halvings, chunk->number);
        return true;
    }
    if (chunk->rows) {
        if (has_state(&reply, "checked"))
            return error_set(err, ERROR_CONFLICT, "the source has dry_run set, so it stores nothing");
        if (!take_job_id(&reply, "id", &pending.job, err))
            return false;
        pending.repeated = reply.replayed;
        if (delivery->remakes_rows)
            pending.rows = (size_t)json_integer(reply.json, "rows");
        else if (pending_jobs->count < MAX_IN_FLIGHT)
            pending.lines = memcpy(memory_resize(NULL, chunk->rows, sizeof(uint64_t)), chunk->lines,
                                   chunk->rows * sizeof(uint64_t));
        VECTOR_PUSH(pending_jobs, pending);
    }
    chunker_advance(chunker, chunk);
    return true;
}

bool delivery_run(FileDelivery *delivery, Chunker *chunker, Error *err)
{
    SCOPED(PendingJobs) pending_jobs = {0};
    InputChunk chunk;
    Decoded decoded;
    progress_show(delivery->progress, MIN(input_fraction_read(chunker_input(chunker)), 0), 0);
    while ((decoded = chunker_peek(chunker, &chunk, err)) == DECODED_ROW &&
           send_chunk(delivery, chunker, &chunk, &pending_jobs, err))
        if (pending_jobs.count == MAX_IN_FLIGHT && !delivery->delayed &&
            !await_oldest_job(delivery, &pending_jobs, err))
            return false;

    /* After an error in the file, still wait for the jobs already sent, but not if weir cannot be reached. */
    bool at_end = decoded == DECODED_END;
    if (!at_end && err->kind == ERROR_SYSTEM)
        return false;
    while (pending_jobs.count)
        if (!await_oldest_job(delivery, &pending_jobs, err))
            return false;
    return at_end;
}

bool delivery_check(FileDelivery *delivery, Chunker *chunker, Error *err)
{
    const Input *input = chunker_input(chunker);
    RowCounts *counts = &delivery->counts;
    SCOPED(ApiReply) reply = {0};
    InputChunk chunk;
    Decoded decoded;
    while ((decoded = chunker_peek(chunker, &chunk, err)) == DECODED_ROW) {
        ApiRequest request = {"POST", delivery->target, chunk.body, input_content_type(input)};
        PendingJob pending = {.rows = chunk.rows, .first_line = chunk.rows ? chunk.lines[0] : 1};
        bool valid = delivery_call(delivery, &request, &reply, err);
        if (reply.status == 413 && chunk.rows > 1 && !input_options(input)->atomic) {
            VECTOR_PUSH(&delivery->checkpoint->halvings, chunk.number);
            continue;
        }
        size_t invalid = valid ? 0 : report_refusal(delivery, &chunk, &pending, &reply);
        if (!valid && !invalid)
            return error_prefix(err, "from line %" PRIu64 " on", pending.first_line);
        counts->invalid += invalid;
        counts->checked += valid ? (uint64_t)json_integer(reply.json, "rows") : chunk.rows;
        progress_show(delivery->progress, input_fraction_read(input), counts->checked);
        chunker_advance(chunker, &chunk);
    }
    return decoded == DECODED_END;
}
