/* Joins the values as text, because cJSON would round their numbers. */
#include "returned.h"

#include "db/returned.h"

#include <stdlib.h>

typedef VECTOR(ReturnedRow) ReturnedRows;

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_jobs(const void *first, const void *second)
{
    const JobId *a = &((const ReturnedRow *)first)->job, *b = &((const ReturnedRow *)second)->job;
    if (a->lane != b->lane)
        return compare_numbers(a->lane, b->lane);
    return a->second != b->second ? compare_numbers(a->second, b->second) : compare_numbers(a->number, b->number);
}

/* Of a row's tries, the one that settled it comes first. */
static int compare_rows(const void *first, const void *second)
{
    const ReturnedRow *a = first, *b = second;
    int by_job = compare_jobs(a, b);
    if (by_job)
        return by_job;
    return a->row != b->row ? compare_numbers(a->row, b->row) : compare_numbers(a->has_outcome, b->has_outcome);
}

/* Gives one entry for each row, in order. */
static ReturnedRows read_rows(const DbCall *chunks)
{
    ReturnedRows rows = {0};
    DB_EACH_ROW (chunk, chunks) {
        ReturnedReader reader = {.entries = db_get_bytes(chunk, "entries")};
        job_id_parse(span_of(db_get_uuid(chunk, "first_job").text), &reader.first_job);
        for (ReturnedRow row; returned_reader_next(&reader, &row);)
            VECTOR_PUSH(&rows, row);
    }
    if (!rows.count)
        return rows;
    qsort(rows.items, rows.count, sizeof *rows.items, compare_rows);
    ReturnedRow *last = rows.items;
    VECTOR_EACH (row, &rows)
        if (compare_jobs(row, last) || row->row != last->row)
            *++last = *row;
    rows.count = (size_t)(last - rows.items) + 1;
    return rows;
}

/* An entry may be missing because its row never reached the table, or because it is pruned. The totals tell which. */
static bool is_complete(const RowTotals *totals, const ReturnedRow *first, const ReturnedRow *end, int64_t length)
{
    int64_t explained = totals->failed + totals->expired + totals->cancelled;
    for (const ReturnedRow *row = first; row < end; row++)
        explained += !row->has_outcome;
    return end - first == length || explained >= length;
}

static void add_list(const ReportedJob *job, const ReturnedRow *row, const ReturnedRow *end)
{
    int64_t length = MAX(job->facts->totals.rows, (int64_t)end[-1].row + 1);
    if (!is_complete(&job->facts->totals, row, end, length))
        return;
    SCOPED(Buffer) list = {0};
    for (int64_t index = 0; index < length; index++) {
        Span value = row < end && row->row == index ? row++->value : (Span){0};
        buffer_add_char(&list, index ? ',' : '[');
        buffer_add(&list, value.size ? value : SPAN("null"));
    }
    buffer_add_char(&list, ']');
    cJSON_AddRawToObject(job->report, "returned", buffer_text(&list));
}

static void add_to_report(const ReportedJob *job, const ReturnedRows *rows)
{
    const ReturnedRow key = {job->facts->id};
    const ReturnedRow *first = bsearch(&key, rows->items, rows->count, sizeof key, compare_jobs), *end = first;
    if (!first)
        return;
    while (first > rows->items && !compare_jobs(first - 1, &key))
        first--;
    while (end < rows->items + rows->count && !compare_jobs(end, &key))
        end++;
    add_list(job, first, end);
}

bool returned_add_to_reports(PendingCall *call, const ReportedJob *jobs, size_t count, Error *err)
{
    SCOPED(DbCall) read = db_call(NULL, "read_returned_chunks");
    for (size_t i = 0; i < count; i++)
        db_append_returned_job(&read, jobs[i].facts->id);
    if (count && !call_run(call, &read, err))
        return false;
    ReturnedRows rows = read_rows(&read);
    for (size_t i = 0; rows.count && i < count; i++)
        add_to_report(&jobs[i], &rows);
    VECTOR_FREE(&rows);
    return true;
}

void returned_default_to_nulls(cJSON *report, uint32_t rows)
{
    if (json_get(report, "returned"))
        return;
    cJSON *list = cJSON_AddArrayToObject(report, "returned");
    for (uint32_t i = 0; i < rows; i++)
        cJSON_AddItemToArray(list, cJSON_CreateNull());
}
