/* Records the values of `returning`, each beside the row that was sent, by which a purge finds it. */
#include "large_job.h"
#include "recorder.h"

static bool record_value(Recorder *recorder, size_t index, const Row *sent, bool has_outcome)
{
    const BatchJob *job = recorder->job;
    ReturnedRow row = {job->rest.id, job->rest.first_row + (uint32_t)index, has_outcome};
    if (!has_outcome && job->returned[index].data) {
        row_add_json(sent, &recorder->body);
        row.sent = buffer_span(&recorder->body);
        row.value = job->returned[index];
    }
    returned_chunks_add(&recorder->result->returned, &row, job->options->keep_returned);
    recorder->body.size = 0;
    return batch_result_flush(recorder->result, recorder->err);
}

bool record_returned(Recorder *recorder, size_t count)
{
    const BatchRow *rows = recorder->rows;
    if (!recorder->job->is_large) {
        for (size_t i = 0; i < count; i++)
            if (!record_value(recorder, i, &rows[i].decoded, rows[i].outcome))
                return false;
        return true;
    }
    SCOPED(JobChunks) chunks = job_chunks_open(recorder->batch, recorder->job);
    while (job_chunks_next(&chunks))
        for (size_t i = 0; i < chunks.rows.count; i++)
            if (!record_value(recorder, chunks.first_index + i, &chunks.rows.items[i], rows->outcome))
                return false;
    *recorder->err = chunks.error;
    return !chunks.error.kind;
}
