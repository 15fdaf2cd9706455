/* Splits CSV into records and their cells. */
#pragma once

#include "../json/scanner.h"

#include <csv.h>

typedef enum {
    CSV_INTACT,
    CSV_BROKEN_LINE, /* its quotes are wrong, but the next record begins on the next line */
    CSV_BROKEN,      /* the start of the next record cannot be found */
} CsvState;

typedef struct {
    Span text;  /* without its line end */
    size_t end; /* past its line end; for CSV_BROKEN, as far as was read */
    CsvState state;
    const char *problem; /* set unless the state is CSV_INTACT */
    bool spaced;         /* a space followed each delimiter, and was dropped */
} CsvRecord;

typedef struct {
    struct csv_parser parser;
    char delimiter;
    bool may_be_spaced;  /* records may be typed as "a, b, c" */
    bool ignores_quotes; /* quote = none */
    Names null_words;    /* unquoted cells that mean NULL */
    Fields cells;        /* of the last record, without names; at most ROW_MAX_FIELDS + 1 */
    Arena *arena;        /* this and the rest are for libcsv's callbacks */
    bool ended;
    bool in_quoted_cell; /* known only while feeding cell by cell */
} CsvReader;

void csv_reader_open(CsvReader *reader);
void csv_reader_close(CsvReader *reader);
DEFINE_SCOPED(CsvReader, csv_reader_close)

/* Reads the record at `offset`, which is below the size. The cells point into the body or the arena. */
CsvRecord csv_read_record(CsvReader *reader, Span body, size_t offset, Arena *arena);
/* The character that the `delimiter` option names: a comma for NULL, and NUL if the option is invalid. */
char csv_delimiter(const char *option);
