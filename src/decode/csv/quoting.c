/* Reads tab-separated text both with and without quoting, and compares the rows. */
#include "quoting.h"

#include "record.h"

/* The body as one value of `quote` reads it. */
typedef struct {
    JobOptions options;
    Decoder *decoder;
    Row row;
    bool ended;
    size_t defects; /* SIZE_MAX if it cannot be read to its end */
} Trial;

static void trial_start(Trial *trial, Span body, const JobOptions *options, Quote quote)
{
    *trial = (Trial){.options = *options, .decoder = decoder_new()};
    trial->options.quote = quote;
    decoder_start(trial->decoder, body, &trial->options, 0);
    decoder_omit_reasons(trial->decoder);
}

static void trial_end(Trial *trial)
{
    decoder_free(trial->decoder);
}
DEFINE_SCOPED(Trial, trial_end)

static void trial_advance(Trial *trial, Arena *arena)
{
    Error ignored;
    if (trial->ended)
        return;
    Decoded decoded = decoder_next(trial->decoder, arena, &trial->row, &ignored);
    trial->ended = decoded != DECODED_ROW;
    trial->defects = decoded == DECODED_ERROR ? SIZE_MAX : trial->defects + (!trial->ended && trial->row.defect);
}

/* The offset of the first quote that begins a cell, or the size. */
static size_t first_opening_quote(Span body)
{
    const char *end = body.data + body.size;
    for (const char *at = body.data; (at = memchr(at, '"', (size_t)(end - at))); at++)
        if (at == body.data || at[-1] == '\t' || at[-1] == '\n' || at[-1] == '\r')
            return (size_t)(at - body.data);
    return body.size;
}

/* Whether the row has what only a program that quotes would write: a quoted name, or a quoted cell with "" in it. */
static bool shows_quoting(const Row *quoted, const Row *plain)
{
    if (quoted->end != plain->end || quoted->field_count != plain->field_count)
        return false;
    for (uint32_t i = 0; i < plain->field_count; i++) {
        Span cell = plain->fields[i].value;
        if (!span_equal(quoted->fields[i].name, plain->fields[i].name) ||
            (cell.size && cell.data[0] == '"' && memmem(cell.data, cell.size, "\"\"", 2)))
            return true;
    }
    return false;
}

static bool rows_differ(const Row *a, const Row *b)
{
    bool differ = a->end != b->end || a->field_count != b->field_count;
    for (uint32_t i = 0; !differ && i < a->field_count; i++)
        differ = !span_equal(a->fields[i].value, b->fields[i].value);
    return differ;
}

bool csv_detect_quoting(Span body, bool tsv, JobOptions *options, Error *err)
{
    if (options->quote || csv_delimiter(options->delimiter) != '\t' || first_opening_quote(body) == body.size)
        return true;
    SCOPED(Arena) arena = {0};
    SCOPED(Trial) quoted;
    SCOPED(Trial) plain;
    trial_start(&quoted, body, options, QUOTE_DOUBLE);
    trial_start(&plain, body, options, QUOTE_NONE);
    bool differ = false;
    for (; !quoted.ended || !plain.ended; arena_reset(&arena)) {
        trial_advance(&quoted, &arena);
        trial_advance(&plain, &arena);
        if (quoted.ended || plain.ended)
            continue;
        if (shows_quoting(&quoted.row, &plain.row)) {
            options->quote = QUOTE_DOUBLE;
            return true;
        }
        differ |= tsv ? rows_differ(&quoted.row, &plain.row) : quoted.row.end != plain.row.end;
    }
    if (tsv && quoted.defects && !plain.defects)
        options->quote = QUOTE_NONE;
    if (!differ || quoted.defects != plain.defects)
        return true;
    return error_set(err, ERROR_UNREADABLE,
                     "a tab-separated cell begins with a quote, and the rows depend on what that means; set quote to "
                     "double if quotes enclose cells, or to none if they are text");
}
