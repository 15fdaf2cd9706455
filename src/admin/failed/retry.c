/*
 * POST /v1/queues/{queue}/failed/retry, with or without changes to the rows.
 *
 * Retrying one row of an atomic job retries them all. So those jobs are retried last, when every row of theirs that
 * matches has been changed.
 */
#include "row_edit.h"
#include "scan.h"

enum { ENTRIES_PER_STEP = 2000, BYTES_PER_STEP = 4 << 20 };

typedef struct {
    FailedScan scan;
    bool all;
    RowEdit edit;
    VECTOR(int64_t) atomic_ids; /* the entries of atomic jobs that have matched, */
    size_t atomic_done;         /* and how many of them are retried */
    int64_t rows;
} Retry;

static bool prepare(PendingCall *call, Error *err)
{
    Retry *retry = call->state;
    if (!failed_scan_prepare_change(call, retry->all, err) ||
        !row_edit_parse(call->task->body, &call->arena, &retry->edit, err))
        return false;
    retry->scan.needs_payloads = retry->edit.count > 0;
    return true;
}

static void append_changed(DbCall *rewrite, const Retry *retry, const FailedEntry *entry)
{
    SCOPED(Buffer) rows = {0};
    SCOPED(Buffer) payload = {0};
    Span row;
    for (EntryRows each = entry_rows(entry); entry_rows_next(&each, &row);) {
        buffer_add_text(&rows, rows.size ? "," : "");
        if (entry->rows == 1 || !retry->scan.contains || row_pattern_matches(&retry->scan.pattern, row))
            row_edit_apply(&retry->edit, row, &rows);
        else
            buffer_add(&rows, row);
    }
    entry_add_payload(&payload, buffer_span(&rows), entry->rows);
    db_append(rewrite, "ids", db_int(entry->id));
    db_append(rewrite, "payloads", db_any_text(buffer_span(&payload)));
}

static bool retry_next_entries(PendingCall *call, Retry *retry, Error *err)
{
    int64_t max_entries = MIN(ENTRIES_PER_STEP, BYTES_PER_STEP / (int64_t)(call->task->body.size + 1));
    SCOPED(FailedStep) step = {0};
    if (!failed_scan_find(&retry->scan, call, max_entries, BYTES_PER_STEP, &step, err))
        return false;
    Pg *pg = shared_pg_use(call->context->connection, TRANSACTION_LONG, err);
    if (!pg)
        return false;
    SCOPED(DbCall) rewrite = db_call(pg, "rewrite_failed_rows");
    SCOPED(DbCall) requeue = db_call(pg, "retry_failed_rows");
    VECTOR_EACH (entry, &step.entries) {
        if (retry->edit.count && !entry->is_lost)
            append_changed(&rewrite, retry, entry);
        if (!entry->is_atomic)
            db_append(&requeue, "ids", db_int(entry->id));
    }
    if (!db_run_all((DbCall *[]){db_appended(&rewrite) ? &rewrite : NULL, &requeue}, 2, err))
        return false;
    VECTOR_EACH (entry, &step.entries)
        if (entry->is_atomic)
            VECTOR_PUSH(&retry->atomic_ids, entry->id);
    retry->rows += db_get_int(db_row(&requeue), "total");
    failed_scan_advance(&retry->scan, &step);
    return true;
}

static bool retry_atomic_jobs(PendingCall *call, Retry *retry, Error *err)
{
    size_t count = MIN(retry->atomic_ids.count - retry->atomic_done, ENTRIES_PER_STEP);
    SCOPED(DbCall) requeue = db_call(NULL, "retry_failed_rows");
    for (size_t i = 0; i < count; i++)
        db_append(&requeue, "ids", db_int(retry->atomic_ids.items[retry->atomic_done + i]));
    if (!call_run_long(call, &requeue, err))
        return false;
    retry->atomic_done += count;
    retry->rows += db_get_int(db_row(&requeue), "total");
    return true;
}

static StepResult step(PendingCall *call, Error *err)
{
    Retry *retry = call->state;
    if (!(retry->scan.has_ended ? retry_atomic_jobs : retry_next_entries)(call, retry, err))
        return STEP_FAILED;
    bool is_done = retry->scan.has_ended && retry->atomic_done == retry->atomic_ids.count;
    if (!is_done && !call->is_last_chance)
        return STEP_PROGRESSED;
    return call_answer(call, 202, failed_change_reply(retry->rows, is_done));
}

static void free_retry(void *state)
{
    Retry *retry = state;
    VECTOR_FREE(&retry->edit);
    VECTOR_FREE(&retry->atomic_ids);
}

static const Setting PARAMETERS[] = {FAILED_FILTERS, {PARAMETER(Retry, all, SETTING_BOOL)}, {0}};
const Operation RETRY_FAILED = {PARAMETERS, sizeof(Retry),           prepare,
                                step,       .affects_workers = true, .free_state = free_retry};
