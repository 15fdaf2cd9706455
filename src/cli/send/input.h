/* Reads rows from a file or standard input of any length, through a sliding window. */
#pragma once

#include "decode/decode.h"
#include "decode/path.h"

/* The largest window, and so the longest row. */
enum { INPUT_MAX_BYTES = 64 << 20 };

typedef enum { INPUT_BY_NAME, INPUT_JSON, INPUT_NDJSON, INPUT_CSV, INPUT_TSV } InputFormat;

typedef struct {
    const char *path; /* "-" for standard input */
    InputFormat format;
    const char *charset;  /* NULL: UTF-8 */
    const JsonPath *rows; /* where the rows are in a JSON document, or NULL */
    JobOptions options;
} InputSpec;

typedef struct Input Input;

Input *input_open(const InputSpec *spec, Error *err);
void input_close(Input *input);
DEFINE_AUTO(Input, input_close)

/* The job's options, with the detected format and, for CSV, the header and the delimiter. */
const JobOptions *input_options(const Input *input);
const char *input_content_type(const Input *input);
/* The row is valid until the next call. Errors and defects name their line in the file. */
Decoded input_next(Input *input, Row *row, uint64_t *line, Error *err);
/* After input_next: all the text before the first row. */
Span input_preamble(const Input *input);
/* After input_next: whether the rows are the elements of the JSON array that is the whole file. */
bool input_is_array(const Input *input);
/* The fraction of the file that has been read, from 0 to 1; negative for a pipe. */
double input_fraction_read(const Input *input);
