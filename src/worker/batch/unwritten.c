/* Records the rows that a batch did not write. Each is kept as JSON, apart from its job's body. */
#include "large_job.h"
#include "recorder.h"
#include "util/text.h"

/* The failed rows of an atomic job past the first limit share entries, so that retrying them stays one short step. */
enum { MAX_SINGLE_ENTRIES = 100000, ROWS_PER_ENTRY = 1000, BYTES_PER_ENTRY = 64 * 1024 };

/* The job has had its delay and claimed its keys. */
void row_options_encode(const JobOptions *options, bool has_failed, Buffer *out)
{
    JobOptions kept = *options;
    kept.format = row_json_format(options->format);
    kept.header = kept.delay = kept.run_at = kept.body_hash = 0;
    kept.key = kept.unique = NULL;
    kept.ttl = has_failed ? 0 : options->ttl;
    job_options_encode(&kept, out);
}

/* With the text that is in `recorder->body`, which it empties. */
static void record_range(Recorder *recorder, size_t first, int64_t rows, const RowOutcome *outcome, bool lost)
{
    const BatchJob *job = recorder->job;
    recorder->options.size = 0;
    row_options_encode(job->options, outcome->kind == ROW_FAILS, &recorder->options);
    RowRange range = {
        .job = recorder->id.text,
        .first_row = job->rest.first_row + (uint32_t)first,
        .rows = rows,
        .attempts = outcome->attempts,
        .accepted_at = job->rest.accepted_at,
        .options = buffer_span(&recorder->options),
        .body = buffer_span(&recorder->body),
        .sqlstate = outcome->sqlstate,
        .detail = outcome->detail,
    };
    if (outcome->kind == ROW_FAILS) {
        batch_result_fail(recorder->result, &range,
                          (FailureInfo){outcome->column, job->options->atomic, lost, outcome->fields});
        recorder->outcome.failed += rows;
    } else {
        WaitInfo info = {outcome->run_at, job->rest.expires_at, recorder->outcome.group};
        info.needs_partition = outcome->needs_partition;
        info.is_request = outcome->kind == ROW_TO_SEND;
        batch_result_wait(recorder->result, &range, info);
        recorder->has_waiting_rows = true;
    }
    recorder->body.size = 0;
}

void record_unread_rows(Recorder *recorder, size_t first, int64_t rows, const RowOutcome *outcome, Span remains)
{
    text_add_json(&recorder->body, remains);
    record_range(recorder, first, rows, outcome, rows > 1 || !remains.size);
}

/*
 * Whether the next row joins the `count` before it. The rows of an atomic job wait together, and so do neighbours that
 * wait for a partition, or that fit in one request.
 */
static bool wait_together(const Recorder *recorder, const RowOutcome *first, size_t count, const RowOutcome *next)
{
    const BatchJob *job = recorder->job;
    if (first->kind == ROW_TO_SEND)
        return next == first && (job->options->atomic || (int64_t)count < recorder->batch->settings->rows_per_request);
    return first->kind == ROW_WAITS && next &&
           (job->options->atomic || (first->needs_partition && next->needs_partition));
}

/* Returns how many rows it recorded. */
static size_t record_rows_from(Recorder *recorder, size_t first, size_t count)
{
    const RowOutcome *outcome = recorder->rows[first].outcome;
    if (outcome->kind == ROW_CANCELLED) {
        recorder->outcome.cancelled++;
        return 1;
    }
    size_t end = first;
    do {
        buffer_add_text(&recorder->body, end > first ? "\n" : "");
        row_add_json(&recorder->rows[end].decoded, &recorder->body);
    } while (++end < count && wait_together(recorder, outcome, end - first, recorder->rows[end].outcome));
    record_range(recorder, first, (int64_t)(end - first), outcome, false);
    return end - first;
}

/* The row at fault always has an entry of its own, so that it can be fixed. */
static size_t entry_end(const JobChunks *chunks, size_t first)
{
    const BatchJob *job = chunks->job;
    size_t end = first + 1, bytes = 0;
    if (job->rest.rows <= MAX_SINGLE_ENTRIES || chunks->first_index + first == job->bad_row)
        return end;
    for (; end < chunks->rows.count && end - first < ROWS_PER_ENTRY && bytes < BYTES_PER_ENTRY &&
           chunks->first_index + end != job->bad_row;
         end++)
        bytes += chunks->rows.items[end].text.size;
    return end;
}

static bool fail_large_job(Recorder *recorder, const RowOutcome *cause)
{
    const BatchJob *job = recorder->job;
    const RowOutcome *others =
        job->refusal ? cause
                     : row_outcome_for_others(recorder->batch, cause,
                                              job->bad_row == SIZE_MAX ? 0 : job->rest.first_row + job->bad_row + 1);
    SCOPED(JobChunks) chunks = job_chunks_open(recorder->batch, job);
    while (job_chunks_next(&chunks))
        for (size_t first = 0, end; first < chunks.rows.count; first = end) {
            end = entry_end(&chunks, first);
            for (size_t i = first; i < end; i++) {
                buffer_add_text(&recorder->body, i > first ? "," : end - first > 1 ? "[" : "");
                row_add_json(&chunks.rows.items[i], &recorder->body);
            }
            buffer_add_text(&recorder->body, end - first > 1 ? "]" : "");
            size_t index = chunks.first_index + first;
            record_range(recorder, index, (int64_t)(end - first), index == job->bad_row ? cause : others, false);
            if (!batch_result_flush(recorder->result, recorder->err))
                return false;
        }
    *recorder->err = chunks.error;
    return !chunks.error.kind;
}

static bool record_large_job(Recorder *recorder, const RowOutcome *outcome)
{
    if (outcome && outcome->kind == ROW_CANCELLED)
        recorder->outcome.cancelled = recorder->job->rest.rows;
    else if (outcome && outcome->kind == ROW_WAITS)
        record_whole_job_waiting(recorder, outcome->run_at, outcome);
    return !outcome || outcome->kind != ROW_FAILS || fail_large_job(recorder, outcome);
}

bool record_unwritten_rows(Recorder *recorder, size_t count, uint32_t *done)
{
    const BatchJob *job = recorder->job;
    *done = job->rest.rows;
    if (job->is_large && count)
        return record_large_job(recorder, recorder->rows->outcome);
    for (size_t i = 0; i < count;) {
        i += recorder->rows[i].outcome ? record_rows_from(recorder, i, count) : 1;
        if (!batch_result_flush(recorder->result, recorder->err))
            return false;
    }
    if (!job->broken || count < job->row_count) {
        *done = (uint32_t)count;
        return true;
    }
    size_t read_bytes = count ? recorder->rows[count - 1].decoded.end : job->rest.offset - job->rest.body.omitted;
    record_unread_rows(recorder, count, job->rest.rows - (int64_t)count, job->broken,
                       span_from(job->rest.body.data, read_bytes));
    return true;
}
