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

/* A store deletes a job this long after `retain` and an eighth, at most. */
#define TRIM_LAG (4 * SECOND)
enum { ENTRIES_PER_STEP = 2000, BYTES_PER_STEP = 2 << 20 };

typedef struct {
    FailedScan scan;
    Micros timeout;
    Micros asked_at; /* wall */
    LaneMarks marks;
    size_t phase;
    int64_t last_waiting, last_line, last_returned; /* how far each table has been read */
    Uuid last_kept;
    int64_t pending, failed, waiting, copies, lines;
} Purge;

typedef enum { PHASE_FAILED, PHASE_WAITS, PHASE_GOES_ON, PHASE_ENDED } PhaseResult;

static bool prepare(PendingCall *call, Error *err)
{
    Purge *purge = call->state;
    if (!purge->scan.contains)
        return error_set(err, ERROR_USAGE, "say which rows to erase, as in contains={\"user_id\": 7}");
    call->deadline += purge->timeout;
    purge->asked_at = clock_wall();
    Queue *queue = queues_find(call->context->process->queues, span_of(call->task->subject));
    if (queue)
        purge->marks = lane_marks_take(queue, &call->arena);
    return failed_scan_prepare(call, err);
}

static PhaseResult await_lanes(PendingCall *call, Purge *purge, Error *err)
{
    Pg *pg = call_check_queue(call, err) ? call_pg(call, err) : NULL;
    if (!pg)
        return PHASE_FAILED;
    SCOPED(DbCall) others = db_call(pg, "count_rows_in_other_lanes");
    db_arg(&others, "queue_name", db_text(call->task->subject));
    db_arg(&others, "process_name", db_any_text(span_of(call->context->process->name)));
    db_arg(&others, "accepted_by", db_time(purge->asked_at));
    for (size_t i = 0; i < purge->marks.count; i++)
        db_append(&others, "lane_ids", db_int(purge->marks.items[i].lane));
    if (!db_run(&others, err))
        return PHASE_FAILED;
    Queue *queue = purge->marks.queue;
    purge->pending = db_get_int(db_row(&others), "total") + (queue ? lane_marks_rows_left(&purge->marks) : 0);
    Micros waited = clock_steady() - call->began;
    bool may_hear_more = db_get_bool(db_row(&others), "has_other_processes") && waited < REPORT_LAG;
    bool may_drain = purge->pending && waited < purge->timeout && !(queue && queue_is_paused(queue));
    return may_hear_more || may_drain ? PHASE_WAITS : PHASE_ENDED;
}

static bool read_entries(PendingCall *call, DbCall *read, DbValue after, Error *err)
{
    db_arg(read, "queue_name", db_text(call->task->subject));
    db_arg(read, "after", after);
    db_arg(read, "max_entries", db_int(ENTRIES_PER_STEP));
    db_arg(read, "max_bytes", db_int(BYTES_PER_STEP));
    return call_run(call, read, err);
}

/* PHASE_WAITS: some entry had changed, so the step must be taken again. */
static PhaseResult run_erasure(PendingCall *call, DbCall *erase, int64_t *total, Error *err)
{
    if (!db_appended(erase))
        return PHASE_GOES_ON;
    if (!call_run_long(call, erase, err))
        return PHASE_FAILED;
    *total += db_get_int(db_row(erase), "total");
    return db_get_bool(db_row(erase), "is_stale") ? PHASE_WAITS : PHASE_GOES_ON;
}

/* Whether the limits of a step have cut the entries short. */
static PhaseResult goes_on_after(const DbCall *read)
{
    size_t bytes = 0;
    DB_EACH_ROW (row, read)
        bytes += db_get_bytes(row, "body").size;
    return PQntuples(read->result) == ENTRIES_PER_STEP || bytes >= BYTES_PER_STEP ? PHASE_GOES_ON : PHASE_ENDED;
}

static bool filter_entry(const Purge *purge, DbRow row, uint32_t offset, FilteredBody *filtered, Error *err)
{
    Span body = db_get_bytes(row, "body");
    return !body.data || body_filter(&purge->scan.pattern, db_get_bytes(row, "options"), body, offset, filtered, err) ||
           error_prefix(err, "a stored job cannot be read");
}

static void append_filtered(DbCall *erase, const FilteredBody *filtered)
{
    db_append(erase, "job_options", db_bytes(buffer_span(&filtered->options)));
    db_append(erase, "bodies", db_bytes(buffer_span(&filtered->body)));
}

static PhaseResult erase_waiting(PendingCall *call, Purge *purge, Error *err)
{
    SCOPED(DbCall) read = db_call(NULL, "read_waiting_bodies");
    SCOPED(DbCall) erase = db_call(NULL, "erase_waiting_rows");
    int64_t last = purge->last_waiting;
    if (!read_entries(call, &read, db_int(last), err))
        return PHASE_FAILED;
    DB_EACH_ROW (row, &read) {
        last = db_get_int(row, "id");
        SCOPED(FilteredBody) filtered = {0};
        if (!filter_entry(purge, row, (uint32_t)db_get_int(row, "next_offset"), &filtered, err))
            return PHASE_FAILED;
        if (!filtered.erased)
            continue;
        db_append(&erase, "row_ids", db_int(last));
        db_append(&erase, "old_counts", db_int(db_get_int(row, "rows")));
        db_append(&erase, "new_counts", db_int(db_get_int(row, "rows") - filtered.erased_beyond));
        db_append(&erase, "offsets", db_int(filtered.offset));
        append_filtered(&erase, &filtered);
    }
    PhaseResult result = run_erasure(call, &erase, &purge->waiting, err);
    if (result != PHASE_GOES_ON)
        return result;
    purge->last_waiting = last;
    return goes_on_after(&read);
}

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

static PhaseResult erase_failed(PendingCall *call, Purge *purge, Error *err)
{
    FailedScan *scan = &purge->scan;
    SCOPED(FailedStep) step = {0};
    if (!failed_scan_find(scan, call, ENTRIES_PER_STEP, BYTES_PER_STEP, &step, err))
        return PHASE_FAILED;
    SCOPED(DbCall) erase = db_call(step.source.pg, "erase_failed_rows");
    VECTOR_EACH (entry, &step.entries)
        append_failed(&erase, &scan->pattern, entry);
    PhaseResult result = run_erasure(call, &erase, &purge->failed, err);
    if (result != PHASE_GOES_ON)
        return result;
    failed_scan_advance(scan, &step);
    if (!scan->has_ended)
        return PHASE_GOES_ON;
    failed_scan_reopen(scan);
    return PHASE_ENDED;
}

static PhaseResult erase_kept(PendingCall *call, Purge *purge, Error *err)
{
    SCOPED(DbCall) read = db_call(NULL, "read_kept_bodies");
    SCOPED(DbCall) erase = db_call(NULL, "erase_kept_rows");
    Uuid last = purge->last_kept;
    if (!read_entries(call, &read, db_uuid(*last.text ? last.text : UUID_BEFORE_ALL), err))
        return PHASE_FAILED;
    DB_EACH_ROW (row, &read) {
        last = db_get_uuid(row, "job");
        SCOPED(FilteredBody) filtered = {0};
        if (!filter_entry(purge, row, 0, &filtered, err))
            return PHASE_FAILED;
        if (!filtered.erased)
            continue;
        db_append(&erase, "job_ids", db_uuid(last.text));
        db_append(&erase, "old_sizes", db_int((int64_t)db_get_bytes(row, "body").size));
        db_append(&erase, "erased_counts", db_int(filtered.erased));
        append_filtered(&erase, &filtered);
    }
    PhaseResult result = run_erasure(call, &erase, &purge->copies, err);
    if (result != PHASE_GOES_ON)
        return result;
    result = goes_on_after(&read);
    purge->last_kept = result == PHASE_ENDED ? (Uuid){0} : last;
    return result;
}

static PhaseResult erase_output(PendingCall *call, Purge *purge, Error *err)
{
    SCOPED(DbCall) read = db_call(NULL, "read_output_lines");
    SCOPED(DbCall) erase = db_call(NULL, "erase_output_lines");
    int64_t last = purge->last_line;
    if (!read_entries(call, &read, db_int(last), err))
        return PHASE_FAILED;
    DB_EACH_ROW (row, &read) {
        last = db_get_int(row, "id");
        Span line = db_get_bytes(row, "body");
        if (line.data && row_pattern_matches_text(&purge->scan.pattern, line))
            db_append(&erase, "ids", db_int(last));
    }
    PhaseResult result = run_erasure(call, &erase, &purge->lines, err);
    if (result != PHASE_GOES_ON)
        return result;
    purge->last_line = last;
    return goes_on_after(&read);
}

/* Copies the chunk, with nulls for the rows that match. Returns how many do. */
static int64_t filter_chunk(const RowPattern *pattern, ReturnedReader reader, ReturnedChunk *filtered)
{
    int64_t erased = 0;
    for (ReturnedRow row; returned_reader_next(&reader, &row); returned_chunk_add(filtered, &row))
        if (row.sent.size && (row_pattern_matches(pattern, row.sent) || row_pattern_matches(pattern, row.value))) {
            row.sent = row.value = (Span){0};
            erased++;
        }
    return erased;
}

static PhaseResult erase_returned(PendingCall *call, Purge *purge, Error *err)
{
    SCOPED(DbCall) read = db_call(NULL, "scan_returned_chunks");
    SCOPED(DbCall) erase = db_call(NULL, "erase_returned_rows");
    int64_t last = purge->last_returned;
    if (!read_entries(call, &read, db_int(last), err))
        return PHASE_FAILED;
    DB_EACH_ROW (row, &read) {
        last = db_get_int(row, "id");
        ReturnedReader chunk = {.entries = db_get_bytes(row, "entries"), .sent = db_get_bytes(row, "body")};
        SCOPED(ReturnedChunk) filtered = {0};
        int64_t erased = filter_chunk(&purge->scan.pattern, chunk, &filtered);
        if (!erased)
            continue;
        db_append(&erase, "ids", db_int(last));
        db_append(&erase, "old_sizes", db_int((int64_t)chunk.sent.size));
        db_append(&erase, "erased_counts", db_int(erased));
        db_append(&erase, "entry_lists", db_bytes(buffer_span(&filtered.entries)));
        db_append(&erase, "sent_lists", db_bytes(buffer_span(&filtered.sent)));
    }
    PhaseResult result = run_erasure(call, &erase, &purge->copies, err);
    if (result != PHASE_GOES_ON)
        return result;
    purge->last_returned = last;
    return goes_on_after(&read);
}

/* The callbacks' copies come first, because erasing a job's last row ends the job and makes its callback due. */
static PhaseResult (*const PHASES[])(PendingCall *call, Purge *purge, Error *err) = {
    await_lanes,  erase_kept, erase_waiting, erase_failed,   erase_waiting,
    erase_failed, erase_kept, erase_output,  erase_returned,
};

static cJSON *reply_of(const Purge *purge, Micros retain)
{
    cJSON *reply = cJSON_CreateObject();
    bool is_done = purge->phase == COUNT_OF(PHASES);
    json_add_integer(reply, "rows", purge->failed + purge->waiting);
    json_add_integer(reply, "failed", purge->failed);
    json_add_integer(reply, "waiting", purge->waiting);
    json_add_integer(reply, "copies", purge->copies + purge->lines);
    json_add_integer(reply, "unsearched", purge->pending);
    cJSON_AddBoolToObject(reply, "completed", is_done && !purge->pending);
    json_add_time(reply, "stores_clear_at",
                  purge->pending || !purge->phase ? NEVER : clock_wall() + retain + retain / 8 + TRIM_LAG);
    return reply;
}

static StepResult step(PendingCall *call, Error *err)
{
    Purge *purge = call->state;
    PhaseResult result = PHASES[purge->phase](call, purge, err);
    if (result == PHASE_FAILED)
        return STEP_FAILED;
    purge->phase += result == PHASE_ENDED;
    if (purge->phase == COUNT_OF(PHASES) || call->is_last_chance)
        return call_answer(call, 200, reply_of(purge, call->config->server.retain));
    return result == PHASE_WAITS ? STEP_WAITING : STEP_PROGRESSED;
}

static const Setting PARAMETERS[] = {
    CONTAINS_FILTER,
    {PARAMETER(Purge, timeout, SETTING_SECONDS), "10", .max = MAX_REQUEST_WAIT},
    {0},
};
const Operation PURGE_QUEUE = {PARAMETERS, sizeof(Purge), prepare, step, .affects_workers = true};
