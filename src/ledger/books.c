#include "ledger/books.h"

#include "batch.sql.h"

void books_open(Books *books, const Pg *pg)
{
    Sheet empty = {.ascii = !pg_is_unicode(pg)};
    *books = (Books){.failed = empty, .waiting = empty, .gaps = empty, .outcomes = empty};
}

void books_free(Books *books)
{
    Sheet *sheets[] = {&books->failed, &books->waiting, &books->used, &books->gaps, &books->obeyed, &books->outcomes};
    for (size_t i = 0; i < COUNT_OF(sheets); i++)
        sheet_free(sheets[i]);
}

void books_fail(Books *books, const Entry *entry, const char *column)
{
    Sheet *sheet = &books->failed;
    sheet_text(sheet, entry->job);
    sheet_integer(sheet, entry->first_row + 1);
    sheet_integer(sheet, entry->rows);
    sheet_span(sheet, entry->body);
    sheet_bytes(sheet, entry->options);
    sheet_integer(sheet, entry->accepted_at);
    sheet_text(sheet, column);
    sheet_text(sheet, entry->sqlstate);
    sheet_text(sheet, entry->detail);
    sheet_integer(sheet, entry->attempts);
    sheet_end_row(sheet);
    books->counts.failed += entry->rows;
}

void books_defer(Books *books, const Entry *entry, Micros run_at, const char *group)
{
    Sheet *sheet = &books->waiting;
    sheet_text(sheet, entry->job);
    sheet_integer(sheet, run_at);
    sheet_integer(sheet, entry->first_row + 1);
    sheet_integer(sheet, entry->rows);
    sheet_integer(sheet, entry->attempts);
    sheet_integer(sheet, entry->accepted_at);
    sheet_bytes(sheet, entry->options);
    sheet_bytes(sheet, entry->body);
    sheet_text(sheet, group);
    sheet_text(sheet, entry->sqlstate);
    sheet_text(sheet, entry->detail);
    sheet_end_row(sheet);
    books->counts.delayed += entry->rows;
}

void books_use_piece(Books *books, const Piece *piece, uint32_t rows, uint32_t offset)
{
    sheet_integer(&books->used, piece->id);
    sheet_integer(&books->used, rows);
    if (rows < piece->rows)
        sheet_integer(&books->used, offset);
    else
        sheet_text(&books->used, NULL);
    sheet_end_row(&books->used);
    *(piece->delayed ? &books->counts.delayed : &books->counts.pending) -= rows;
}

void books_note_gap(Books *books, uint64_t first_job, uint64_t end_job, int64_t rows, const char *detail)
{
    sheet_integer(&books->gaps, (int64_t)first_job);
    sheet_integer(&books->gaps, (int64_t)end_job);
    sheet_integer(&books->gaps, rows);
    sheet_text(&books->gaps, detail);
    sheet_end_row(&books->gaps);
}

void books_note_obeyed(Books *books, uint64_t number)
{
    sheet_integer(&books->obeyed, (int64_t)number);
    sheet_end_row(&books->obeyed);
}

void books_note_outcome(Books *books, const Outcome *outcome)
{
    Sheet *sheet = &books->outcomes;
    const int64_t counts[] = {outcome->rows, outcome->failed, outcome->expired, outcome->cancelled};
    const char *const texts[] = {outcome->duplicate_of, outcome->key_hash, outcome->name,
                                 outcome->group,        outcome->callback, outcome->on_failure};
    sheet_text(sheet, outcome->job);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        sheet_integer(sheet, counts[i]);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        sheet_text(sheet, texts[i]);
    sheet_bytes(sheet, outcome->callback_rows);
    sheet_integer(sheet, outcome->in_lane);
    sheet_end_row(sheet);
}

bool books_leave_work(const Books *books)
{
    return sheet_rows(&books->outcomes) > 0;
}

/* `first` and `second` go before the sheet's columns, unless NULL. */
static bool enter_sheet(const Sheet *sheet, Pg *pg, const char *sql, const char *first, const char *second, Error *err)
{
    if (!sheet_rows(sheet))
        return true;
    SCOPED(PgParams) params = {0};
    if (first)
        pg_param_text(&params, first);
    if (second)
        pg_param_text(&params, second);
    return sheet_run(sheet, pg, sql, &params, err);
}

static bool enter_sheets(const Books *books, Pg *pg, const BatchScope *scope, Error *err)
{
    SCOPED(Buffer) lane = {0};
    buffer_printf(&lane, "%lld", (long long)scope->lane);
    /* Outcomes come last: they end jobs and groups by what the others have left. */
    return enter_sheet(&books->failed, pg, SQL_ADD_FAILED_ROWS, scope->queue, NULL, err) &&
           enter_sheet(&books->waiting, pg, SQL_ADD_WAITING_JOBS, scope->queue, scope->waiting_category, err) &&
           enter_sheet(&books->used, pg, SQL_USE_WAITING_JOBS, NULL, NULL, err) &&
           enter_sheet(&books->gaps, pg, SQL_ADD_GAPS, scope->queue, buffer_text(&lane), err) &&
           enter_sheet(&books->obeyed, pg, SQL_DROP_ORDERS, buffer_text(&lane), NULL, err) &&
           enter_sheet(&books->outcomes, pg, SQL_NOTE_OUTCOMES, scope->queue, scope->lane ? "t" : "f", err) &&
           (!books->output || ledger_add_output(pg, books->output, err));
}

bool books_enter(const Books *books, Pg *pg, const BatchScope *scope, const char *fingerprint, bool *current,
                 Error *err)
{
    if (!enter_sheets(books, pg, scope, err))
        return false;
    const Position *to = &books->position;
    const Counts *counts = &books->counts;
    const int64_t numbers[] = {
        (int64_t)to->mark.jobs,
        (int64_t)to->mark.rows,
        (int64_t)to->mark.bytes,
        to->row,
        to->offset,
        (int64_t)books->tail_rows,
        counts->pending,
        counts->delayed,
        counts->written,
        counts->skipped,
        counts->failed,
        counts->expired,
        counts->cancelled,
    };
    SCOPED(PgParams) params = {0};
    pg_param_text(&params, scope->queue);
    pg_param_integer(&params, scope->lane);
    pg_param_text(&params, scope->target);
    pg_param_integer(&params, scope->is_function);
    pg_param_text(&params, fingerprint);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        pg_param_integer(&params, numbers[i]);
    AUTO(PGresult) result = pg_query(pg, SQL_FINISH_BATCH, &params, err);
    *current = result && pg_flag(result, 0, 0);
    return result;
}
