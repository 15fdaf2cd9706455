/* Turns what a batch did into entries for the books. */
#include "batch.h"

#include "util/text.h"

typedef struct {
    Batch *batch;
    Books *books;
    const Part *part;
    Uuid id;
    Outcome outcome;
    bool waits;
    Buffer options, body;
} Account;

/* For rows that are kept apart from their body, as JSON. The job has had its delay and claimed its key. */
static Span row_options(Account *account, bool for_good)
{
    JobOptions options = *account->part->options;
    options.format = row_json_format(options.format);
    options.header = options.delay = 0;
    options.key = NULL;
    options.ttl = for_good ? 0 : options.ttl;
    account->options.size = 0;
    job_options_encode(&options, &account->options);
    return buffer_span(&account->options);
}

static Entry entry_of(Account *account, size_t first, int64_t rows, const Verdict *verdict)
{
    const Piece *piece = &account->part->piece;
    return (Entry){account->id.text,
                   piece->first_row + (uint32_t)first,
                   rows,
                   verdict->attempts,
                   piece->accepted_at,
                   row_options(account, verdict->fate == FATE_FAILS),
                   buffer_span(&account->body),
                   verdict->sqlstate,
                   verdict->detail};
}

static void fail(Account *account, size_t first, int64_t rows, const Verdict *verdict)
{
    Entry entry = entry_of(account, first, rows, verdict);
    books_fail(account->books, &entry, verdict->column);
    account->outcome.failed += rows;
}

static void defer(Account *account, const Entry *entry, Micros run_at)
{
    books_defer(account->books, entry, MIN(run_at, part_expiry(account->part)), account->outcome.group);
    account->waits = true;
}

/* Returns how many of the part's rows it entered: an atomic job's rows wait together. */
static size_t enter_verdict(Account *account, size_t first, size_t count)
{
    const Item *items = account->batch->items.items + account->part->first_item;
    const Verdict *verdict = items[first].verdict;
    size_t rows = verdict->fate == FATE_WAITS && account->part->options->atomic ? count - first : 1;
    account->body.size = 0;
    for (size_t i = first; i < first + rows; i++) {
        buffer_add_text(&account->body, i > first ? "\n" : "");
        row_add_json(&items[i].row, &account->body);
    }
    if (verdict->fate == FATE_CANCELLED) {
        account->outcome.cancelled++;
    } else if (verdict->fate == FATE_FAILS) {
        fail(account, first, 1, verdict);
    } else {
        Entry entry = entry_of(account, first, (int64_t)rows, verdict);
        defer(account, &entry, verdict->run_at);
    }
    return rows;
}

/* Rows that cannot be told apart are kept as one failed row, with what there is of them as a string. */
static void fail_unread(Account *account, size_t first, int64_t rows, const Verdict *verdict, Span remains)
{
    account->body.size = 0;
    text_add_json(&account->body, remains);
    fail(account, first, rows, verdict);
}

/* Returns how many of the part's rows are dealt with. */
static uint32_t enter_rows(Account *account, size_t count)
{
    const Part *part = account->part;
    const Item *items = account->batch->items.items + part->first_item;
    for (size_t i = 0; i < count;)
        i += items[i].verdict ? enter_verdict(account, i, count) : 1;
    if (!part->broken || count < part->item_count)
        return (uint32_t)count;
    fail_unread(account, count, part->piece.rows - (int64_t)count, part->broken,
                span_from(part->piece.body, count ? items[count - 1].row.end : part->piece.offset));
    return part->piece.rows;
}

static void enter_gap(Account *account)
{
    const Job *job = account->part->job;
    const char *detail = arena_copy(&account->batch->arena, job->body).data;
    int64_t rows = (int64_t)(job->end.rows - job->start.rows) - account->part->piece.first_row;
    books_note_gap(account->books, job->start.jobs, job->end.jobs, rows, detail);
    if (rows)
        fail_unread(account, 0, rows, verdict_new(account->batch, account->part, "XX001", detail), SPAN(""));
}

static uint32_t enter_course(Account *account, size_t count)
{
    const Piece *piece = &account->part->piece;
    switch (account->part->course) {
    case COURSE_WRITE:
        return enter_rows(account, count);
    case COURSE_DELAY:
        defer(account, &(Entry){account->id.text, 0, piece->rows, 0, piece->accepted_at, piece->options, piece->body},
              account->part->run_at);
        break;
    case COURSE_EXPIRE:
        account->outcome.expired = piece->rows;
        break;
    case COURSE_CANCEL:
        account->outcome.cancelled = piece->rows;
        break;
    case COURSE_REPEAT:
        account->books->counts.skipped += piece->rows;
        break;
    case COURSE_LOST:
        enter_gap(account);
        break;
    }
    return piece->rows;
}

static void note_outcome(Account *account)
{
    const Part *part = account->part;
    const JobOptions *options = part->options;
    Outcome outcome = account->outcome;
    bool first_sight = part->job && !part->piece.first_row;
    bool may_fail = outcome.failed || (account->waits && part->course == COURSE_WRITE);
    Uuid key_hash = options->key ? ledger_key_hash(account->batch->scope.queue, options->key) : (Uuid){0};

    outcome.job = account->id.text;
    outcome.rows = part->job ? part->job->rows : part->piece.rows;
    outcome.duplicate_of = part->repeats;
    outcome.key_hash = options->key ? key_hash.text : NULL;
    outcome.name = options->name;
    outcome.callback = part->job ? options->callback : NULL;
    outcome.on_failure = account->batch->settings->on_failure;
    SCOPED(Buffer) rows = {0};
    if ((outcome.callback && first_sight && !part->repeats) || (outcome.on_failure && may_fail)) {
        batch_add_job_rows(account->batch, part, &rows);
        outcome.callback_rows = buffer_span(&rows);
    }
    books_note_outcome(account->books, &outcome);
}

/* A job that is written whole, in one batch, and that nothing hangs on, costs no record. */
static bool is_plain(const Batch *batch, const Part *part, size_t count)
{
    const JobOptions *options = part->options;
    if (!part->job || part->course != COURSE_WRITE || part->ordered || part->piece.first_row || part->broken ||
        options->name || options->group || options->callback)
        return false;
    for (size_t i = 0; i < count; i++)
        if (batch->items.items[part->first_item + i].verdict)
            return false;
    return true;
}

static uint32_t enter_part(Account *account, const Part *part, size_t count)
{
    account->part = part;
    account->id = job_id_format(part->piece.job);
    account->outcome = (Outcome){.group = part->outside_group ? NULL : part->options->group};
    account->waits = false;
    uint32_t done = enter_course(account, count);
    account->outcome.in_lane = part->job && done < part->piece.rows;
    account->books->counts.expired += account->outcome.expired;
    account->books->counts.cancelled += account->outcome.cancelled;
    if (part->job && part->ordered)
        books_note_obeyed(account->books, part->job->start.jobs);
    if (part->course != COURSE_LOST)
        note_outcome(account);
    return done;
}

void batch_account(Batch *batch, Books *books, Report *report)
{
    Account account = {batch, books};
    books->counts.written = batch->written;
    books->counts.skipped = batch->skipped;
    books->position = batch->opening.position;
    books->tail_rows = batch->assignment.lane.tail.rows;
    VECTOR_EACH (part, &batch->parts) {
        size_t count = MIN(part->item_count, batch->reached - part->first_item);
        if (part->item_count && !count)
            break;
        uint32_t done = is_plain(batch, part, count) ? (uint32_t)count : enter_part(&account, part, count);
        bool whole = done == part->piece.rows;
        uint32_t offset = whole ? 0 : batch->items.items[part->first_item + count - 1].row.end;
        if (!part->job)
            books_use_piece(books, &part->piece, done, offset);
        else if (whole)
            books->position = (Position){part->job->end};
        else
            books->position = (Position){part->job->start, part->piece.first_row + done, offset};
        report->jobs += whole;
        report->rows += done;
        if (!whole)
            break;
    }
    buffer_free(&account.options);
    buffer_free(&account.body);
}
