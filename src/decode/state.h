/* The Decoder's private state, shared by the readers of all formats. */
#pragma once

#include "csv/record.h"
#include "decode/position.h"

typedef struct {
    Span name;
    bool outlives_rows; /* if false, the name is in the decoder's memory, and each row needs its own copy */
    bool unnamed;       /* its header cell is empty */
} CsvColumn;

struct Decoder {
    Span body;
    const JobOptions *options;
    size_t offset;         /* where the next row is looked for */
    TextPosition position; /* advanced only when an error message needs it */
    bool begun;            /* the CSV header or the opening bracket has been read */
    bool needs_more;
    bool omits_reasons;
    Fields fields;
    bool in_array; /* JSON */
    CsvReader csv;
    VECTOR(CsvColumn) columns;
    size_t named_columns; /* the number of columns up to the last one with a name */
    Arena header;
};

Decoded json_next_row(Decoder *decoder, Arena *arena, Row *row, Error *err);
Decoded ndjson_next_row(Decoder *decoder, Arena *arena, Row *row, Error *err);
Decoded csv_next_row(Decoder *decoder, Arena *arena, Row *row, Error *err);
Decoded form_next_row(Decoder *decoder, Arena *arena, Row *row, Error *err);

/* Gives the row a copy of the fields, or a defect if they are too many. */
void row_set_fields(Row *row, const Fields *fields, Arena *arena);
/*
 * Marks the row as unreadable, to be kept as text. Returns the error for the caller to fill, or NULL after
 * decoder_omit_reasons.
 */
Error *row_set_defect(const Decoder *decoder, Row *row, Arena *arena);
