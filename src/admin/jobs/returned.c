/* Joins the values as text, because cJSON would round their numbers. */
#include "returned.h"

#include <stdlib.h>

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

static void add_list(const ReturnedRow *row, const ReturnedRow *end, int64_t length, Buffer *reply)
{
    reply->size--; /* the brace that closes the report */
    buffer_add_text(reply, ",\"returned\":[");
    for (int64_t index = 0; index < length; index++) {
        Span value = row != end && row->row == index ? row++->value : (Span){0};
        buffer_add_text(reply, index ? "," : "");
        buffer_add(reply, value.size ? value : SPAN("null"));
    }
    buffer_add_text(reply, "]}");
}

bool returned_add_to_reply(const ReturnedValues *values, const JobFacts *job, Buffer *reply)
{
    const ReturnedRows *rows = &values->rows;
    const ReturnedRow key = {job->id};
    const ReturnedRow *first = rows->count ? bsearch(&key, rows->items, rows->count, sizeof key, compare_jobs) : NULL;
    const ReturnedRow *end = first;
    if (!first)
        return false;
    while (first > rows->items && !compare_jobs(first - 1, &key))
        first--;
    while (end < rows->items + rows->count && !compare_jobs(end, &key))
        end++;
    int64_t length = MAX(job->totals.rows, (int64_t)end[-1].row + 1);
    if (!is_complete(&job->totals, first, end, length))
        return false;
    add_list(first, end, length, reply);
    return true;
}

void returned_add_nulls(uint32_t rows, Buffer *reply)
{
    add_list(NULL, NULL, rows, reply);
}

ReturnedValues returned_values_open(void)
{
    return (ReturnedValues){db_call(NULL, "read_returned_chunks")};
}

bool returned_values_read(ReturnedValues *values, Execution *exec, Error *err)
{
    if (db_appended(&values->chunks) && !exec_call(exec, &values->chunks, err))
        return false;
    values->rows = read_rows(&values->chunks);
    return true;
}

void returned_values_free(ReturnedValues *values)
{
    db_call_free(&values->chunks);
    VECTOR_FREE(&values->rows);
}
