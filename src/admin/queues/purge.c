/*
 * POST /v1/queues/{queue}/purge: erases the rows that match a pattern from everything that weir keeps in PostgreSQL.
 *
 * It first waits for the jobs accepted so far to leave their lanes, where nothing can be erased. Then it goes through
 * one table after another, in short steps, while batches go on. A batch moves a row only to a new entry, with a higher
 * id, of weir.jobs or weir.failed_rows. A step whose entry has changed under it is taken again, so the scan catches up
 * with such a row. Both tables are then read on from where they were left, for rows that someone retried meanwhile.
 */
#include "../failed/scan.h"
#include "body_filter.h"
#include "db/returned.h"
#include "lane_marks.h"
#include "queue/lanes.h"

/* A store deletes a written job within 9/8 of `retain`, plus this. */
#define TRIM_LAG (4 * SECOND)
typedef struct {
    FailedScan scan;
    Micros timeout;
    bool was_stopped; /* before its end */
    int64_t pending, failed, waiting, copies;
} Purge;

/* A table that may hold copies of rows, and its two functions in sql/functions/purge.sql. */
typedef struct {
    const char *read, *erase;
    bool by_job; /* its entries go by the column `job`, not `id` */
    /* Adds the entry to `erase`, if it has rows that match. */
    bool (*filter)(const Purge *purge, DbRow entry, DbCall *erase, Error *err);
} PurgedTable;

/* How far a table has been read. Zero is its start. */
typedef struct {
    int64_t id;
    Uuid job;
} PurgeCursor;

static bool prepare(Execution *exec, Error *err)
{
    if (!((Purge *)exec->state)->scan.contains)
        return error_set(err, ERROR_USAGE, "say which rows to erase, as in contains={\"user_id\": 7}");
    return failed_scan_prepare(exec, err);
}

/* Other processes may have added to the shared lanes that this one knows. */
static bool refresh_lanes(Execution *exec, Queue *queue, Error *err)
{
    do {
        Pg *pg = exec_pg(exec, err);
        if (!pg)
            return false;
        if (queue_refresh_lanes(queue, pg) || !pg_take_error(pg, err))
            return true;
    } while (exec_pause_for_lock(exec, err));
    return false;
}

static bool await_lanes(Execution *exec, Purge *purge, Error *err)
{
    Micros asked_at = clock_wall();
    Queue *queue = queues_find(exec->context->process->queues, span_of(exec->task->subject));
    if (queue && !refresh_lanes(exec, queue, err))
        return false;
    LaneMarks marks = queue ? lane_marks_take(queue, &exec->arena) : (LaneMarks){0};
    exec->deadline += purge->timeout;
    do {
        SCOPED(DbCall) others = db_call(exec_pg(exec, err), "count_rows_in_other_lanes");
        if (!others.pg)
            return false;
        db_arg(&others, "queue_name", db_text(exec->task->subject));
        db_arg(&others, "process_name", db_any_text(span_of(exec->context->process->name)));
        db_arg(&others, "accepted_by", db_time(asked_at));
        for (size_t i = 0; i < marks.count; i++)
            db_append(&others, "lane_ids", db_int(marks.items[i].lane));
        if (!exec_call(exec, &others, err))
            return false;
        purge->pending = db_get_int(db_row(&others), "total") + (queue ? lane_marks_rows_left(&marks) : 0);
        Micros waited = clock_monotonic() - exec->began;
        bool may_hear_more = db_get_bool(db_row(&others), "has_other_processes") && waited < REPORT_LAG;
        bool may_drain = purge->pending && waited < purge->timeout && !(queue && queue_is_paused(queue));
        if (!may_hear_more && !may_drain)
            return true;
    } while (exec_pause(exec));
    purge->was_stopped = true;
    return true;
}

/* Ends a step. If it sets `is_stale`, some entry had changed, and the step must be taken again. */
static bool run_erasure(Execution *exec, DbCall *erase, int64_t *total, bool *is_stale, Error *err)
{
    *is_stale = false;
    if (db_appended(erase)) {
        if (!exec_call(exec, erase, err))
            return false;
        *total += db_get_int(db_row(erase), "total");
        *is_stale = db_get_bool(db_row(erase), "is_stale");
    }
    ((Purge *)exec->state)->was_stopped = !(*is_stale ? exec_pause(exec) : exec_next_step(exec));
    return true;
}

/* Goes from the cursor to the end of the table. */
static bool erase_from(Execution *exec, const PurgedTable *table, PurgeCursor *cursor, int64_t *total, Error *err)
{
    const Purge *purge = exec->state;
    for (bool has_more = true; has_more && !purge->was_stopped;) {
        SCOPED(DbCall) read = db_queue_call(NULL, table->read, exec->task->subject);
        db_arg(&read, "after",
               table->by_job ? db_uuid(*cursor->job.text ? cursor->job.text : UUID_BEFORE_ALL) : db_int(cursor->id));
        db_arg(&read, "max_entries", db_int(STEP_ROWS));
        db_arg(&read, "max_bytes", db_int(STEP_BYTES));
        if (!exec_call(exec, &read, err))
            return false;

        SCOPED(DbCall) erase = db_call(NULL, table->erase);
        PurgeCursor last = *cursor;
        size_t bytes = 0;
        DB_EACH_ROW (entry, &read) {
            last = table->by_job ? (PurgeCursor){.job = db_get_uuid(entry, "job")}
                                 : (PurgeCursor){db_get_int(entry, "id")};
            Span body = db_get_bytes(entry, "body");
            bytes += body.size;
            if (body.data && !table->filter(purge, entry, &erase, err))
                return false;
        }
        bool is_stale;
        if (!run_erasure(exec, &erase, total, &is_stale, err))
            return false;
        *cursor = is_stale ? *cursor : last;
        has_more = is_stale || db_row_count(&read) == STEP_ROWS || bytes >= STEP_BYTES;
    }
    return true;
}

static bool filter_entry(const Purge *purge, DbRow row, uint32_t offset, FilteredBody *filtered, Error *err)
{
    Span body = db_get_bytes(row, "body");
    return body_filter(&purge->scan.pattern, db_get_bytes(row, "options"), body, offset, filtered, err) ||
           error_prefix(err, "a stored job cannot be read");
}

static void append_filtered(DbCall *erase, const FilteredBody *filtered)
{
    db_append(erase, "job_options", db_bytes(buffer_span(&filtered->options)));
    db_append(erase, "bodies", db_bytes(buffer_span(&filtered->body)));
}

static bool filter_waiting(const Purge *purge, DbRow row, DbCall *erase, Error *err)
{
    SCOPED(FilteredBody) filtered = {0};
    if (!filter_entry(purge, row, (uint32_t)db_get_int(row, "next_offset"), &filtered, err))
        return false;
    if (filtered.erased) {
        db_append(erase, "row_ids", db_int(db_get_int(row, "id")));
        db_append(erase, "old_counts", db_int(db_get_int(row, "rows")));
        db_append(erase, "new_counts", db_int(db_get_int(row, "rows") - filtered.erased_beyond));
        db_append(erase, "offsets", db_int(filtered.offset));
        append_filtered(erase, &filtered);
    }
    return true;
}

static bool filter_kept(const Purge *purge, DbRow row, DbCall *erase, Error *err)
{
    SCOPED(FilteredBody) filtered = {0};
    if (!filter_entry(purge, row, 0, &filtered, err))
        return false;
    if (filtered.erased) {
        db_append(erase, "job_ids", db_uuid(db_get_uuid(row, "job").text));
        db_append(erase, "old_sizes", db_int((int64_t)db_get_bytes(row, "body").size));
        db_append(erase, "erased_counts", db_int(filtered.erased));
        append_filtered(erase, &filtered);
    }
    return true;
}

static bool filter_output(const Purge *purge, DbRow row, DbCall *erase, Error *err)
{
    (void)err;
    if (row_pattern_matches_text(&purge->scan.pattern, db_get_bytes(row, "body")))
        db_append(erase, "ids", db_int(db_get_int(row, "id")));
    return true;
}

/* Copies the chunk, with nulls for the rows that match. */
static bool filter_returned(const Purge *purge, DbRow chunk, DbCall *erase, Error *err)
{
    (void)err;
    const RowPattern *pattern = &purge->scan.pattern;
    ReturnedReader reader = {.entries = db_get_bytes(chunk, "entries"), .sent = db_get_bytes(chunk, "body")};
    SCOPED(ReturnedChunk) filtered = {0};
    int64_t erased = 0;
    for (ReturnedRow row; returned_reader_next(&reader, &row); returned_chunk_add(&filtered, &row))
        if (row.sent.size && (row_pattern_matches(pattern, row.sent) || row_pattern_matches(pattern, row.value))) {
            row.sent = row.value = (Span){0};
            erased++;
        }
    if (erased) {
        db_append(erase, "ids", db_int(db_get_int(chunk, "id")));
        db_append(erase, "old_sizes", db_int((int64_t)db_get_bytes(chunk, "body").size));
        db_append(erase, "erased_counts", db_int(erased));
        db_append(erase, "entry_lists", db_bytes(buffer_span(&filtered.entries)));
        db_append(erase, "sent_lists", db_bytes(buffer_span(&filtered.sent)));
    }
    return true;
}

static const PurgedTable WAITING = {"read_waiting_bodies", "erase_waiting_rows", false, filter_waiting};
static const PurgedTable KEPT = {"read_kept_bodies", "erase_kept_rows", true, filter_kept};
static const PurgedTable OUTPUT = {"read_output_lines", "erase_output_lines", false, filter_output};
static const PurgedTable RETURNED = {"scan_returned_chunks", "erase_returned_rows", false, filter_returned};

static void append_failed(DbCall *erase, const RowPattern *pattern, const FailedEntry *entry)
{
    SCOPED(Buffer) kept = {0};
    SCOPED(Buffer) payload = {0};
    int64_t count = 0;
    Span row;
    for (EntryRows rows = entry_rows(entry); entry_rows_next(&rows, &row);)
        if (!row_pattern_matches(pattern, row)) {
            buffer_add_text(&kept, count++ ? "," : "");
            buffer_add(&kept, row);
        }
    entry_add_payload(&payload, buffer_span(&kept), count);
    db_append(erase, "ids", db_int(entry->id));
    db_append(erase, "old_counts", db_int(entry->rows));
    db_append(erase, "new_counts", db_int(count));
    db_append(erase, "payloads", db_any_text(buffer_span(&payload)));
}

/* Leaves the scan ready for the entries that have come since it began. */
static bool erase_failed(Execution *exec, Purge *purge, Error *err)
{
    FailedScan *scan = &purge->scan;
    while (!scan->has_ended && !purge->was_stopped) {
        FailedScan before = *scan;
        SCOPED(FailedRowsPage) page = {0};
        if (!failed_scan_find(scan, exec, STEP_ROWS, STEP_BYTES, &page, err))
            return false;
        SCOPED(DbCall) erase = db_call(page.read.pg, "erase_failed_rows");
        VECTOR_EACH (entry, &page.entries)
            append_failed(&erase, &scan->pattern, entry);
        bool is_stale;
        if (!run_erasure(exec, &erase, &purge->failed, &is_stale, err))
            return false;
        *scan = is_stale ? before : *scan;
    }
    scan->cursor = scan->last_id;
    scan->last_id = 0;
    scan->has_ended = false;
    return true;
}

/* The callbacks' copies come first, because erasing a job's last row ends the job and makes its callback due. */
static bool erase_everywhere(Execution *exec, Purge *purge, Error *err)
{
    PurgeCursor waiting = {0};
    if (!erase_from(exec, &KEPT, &(PurgeCursor){0}, &purge->copies, err))
        return false;
    for (int pass = 0; pass < 2; pass++)
        if (!erase_from(exec, &WAITING, &waiting, &purge->waiting, err) || !erase_failed(exec, purge, err))
            return false;
    return erase_from(exec, &KEPT, &(PurgeCursor){0}, &purge->copies, err) &&
           erase_from(exec, &OUTPUT, &(PurgeCursor){0}, &purge->copies, err) &&
           erase_from(exec, &RETURNED, &(PurgeCursor){0}, &purge->copies, err);
}

static bool run(Execution *exec, Error *err)
{
    Purge *purge = exec->state;
    if (!failed_scan_begin(&purge->scan, exec, err) || !await_lanes(exec, purge, err))
        return false;
    bool has_left_stores = !purge->pending && !purge->was_stopped;
    exec_next_step(exec);
    exec->loan.kind = LOAN_LONG;
    if (!erase_everywhere(exec, purge, err))
        return false;

    Micros retain = exec->config->server.retain;
    cJSON *reply = cJSON_CreateObject();
    json_add_integer(reply, "rows", purge->failed + purge->waiting);
    json_add_integer(reply, "failed", purge->failed);
    json_add_integer(reply, "waiting", purge->waiting);
    json_add_integer(reply, "copies", purge->copies);
    json_add_integer(reply, "unsearched", purge->pending);
    cJSON_AddBoolToObject(reply, "completed", !purge->was_stopped && !purge->pending);
    json_add_time(reply, "stores_clear_at", has_left_stores ? clock_wall() + retain + retain / 8 + TRIM_LAG : NEVER);
    return exec_answer(exec, 200, reply);
}

static const Setting PARAMETERS[] = {
    CONTAINS_FILTER,
    {PARAMETER(Purge, timeout, SETTING_SECONDS), "10", .max = MAX_REQUEST_WAIT},
    {0},
};
const Operation PURGE_QUEUE = {PARAMETERS, sizeof(Purge), prepare, run, .affects_workers = true};
