/* Rows for a statement that unnests one array for each column. Zero is empty. */
#pragma once

#include "pg/pg.h"

enum { SHEET_MOST_COLUMNS = 13 };

typedef struct {
    PgArray columns[SHEET_MOST_COLUMNS];
    bool binary[SHEET_MOST_COLUMNS];
    size_t width, next;
    bool ascii; /* the database cannot store every character: texts get \u escapes */
} Sheet;

/* Each fills the next column of the row. A span without data, or a NULL text, is NULL. */
void sheet_span(Sheet *sheet, Span text);
void sheet_text(Sheet *sheet, const char *text);
void sheet_integer(Sheet *sheet, int64_t value);
void sheet_bytes(Sheet *sheet, Span bytes);
void sheet_end_row(Sheet *sheet);
size_t sheet_rows(const Sheet *sheet);

/* Adds the columns to the parameters, and runs the statement. */
PGresult *sheet_query(const Sheet *sheet, Pg *pg, const char *sql, PgParams *params, Error *err);
/* Likewise, but does nothing if there are no rows. */
bool sheet_run(const Sheet *sheet, Pg *pg, const char *sql, PgParams *params, Error *err);
void sheet_free(Sheet *sheet);
DEFINE_SCOPED(Sheet, sheet_free)
