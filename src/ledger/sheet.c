#include "ledger/sheet.h"

#include "util/text.h"

void sheet_span(Sheet *sheet, Span text)
{
    SCOPED(Buffer) mended = {0};
    SCOPED(Buffer) escaped = {0};
    if (text.data && text_valid_prefix(text) < text.size) {
        buffer_add(&mended, text);
        buffer_text(&mended);
        text_mend(mended.data);
        text = span_of(mended.data);
    }
    if (text.data && sheet->ascii) {
        text_add_ascii(&escaped, text);
        text = buffer_span(&escaped);
    }
    pg_array_add(&sheet->columns[sheet->next++], text);
}

void sheet_text(Sheet *sheet, const char *text)
{
    sheet_span(sheet, span_of(text));
}

void sheet_integer(Sheet *sheet, int64_t value)
{
    pg_array_add_integer(&sheet->columns[sheet->next++], value);
}

void sheet_bytes(Sheet *sheet, Span bytes)
{
    sheet->binary[sheet->next] = true;
    pg_array_add(&sheet->columns[sheet->next++], bytes);
}

void sheet_end_row(Sheet *sheet)
{
    sheet->width = sheet->next;
    sheet->next = 0;
}

size_t sheet_rows(const Sheet *sheet)
{
    return sheet->columns[0].count;
}

PGresult *sheet_query(const Sheet *sheet, Pg *pg, const char *sql, PgParams *params, Error *err)
{
    for (size_t i = 0; i < sheet->width; i++)
        (sheet->binary[i] ? pg_param_bytes_array : pg_param_text_array)(params, &sheet->columns[i]);
    return pg_query(pg, sql, params, err);
}

bool sheet_run(const Sheet *sheet, Pg *pg, const char *sql, PgParams *params, Error *err)
{
    if (!sheet_rows(sheet))
        return true;
    AUTO(PGresult) result = sheet_query(sheet, pg, sql, params, err);
    return result;
}

void sheet_free(Sheet *sheet)
{
    for (size_t i = 0; i < SHEET_MOST_COLUMNS; i++)
        pg_array_free(&sheet->columns[i]);
    *sheet = (Sheet){0};
}
