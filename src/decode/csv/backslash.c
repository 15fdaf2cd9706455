/* Splits a record whose cells have backslash escapes, and decodes them. */
#include "backslash.h"

#include "util/take.h"
#include "util/text.h"

/* MySQL does not escape a CR, so one that stands alone is text. */
static bool is_at_line_end(Span text)
{
    return !text.size || text.data[0] == '\n' || span_begins_with(text, SPAN("\r\n"));
}

static bool is_at_cell_end(Span text, char delimiter)
{
    return is_at_line_end(text) || text.data[0] == delimiter;
}

/* Removes up to `most` digits of that base, and gives their value. Removes none, and gives -1, if under `least`. */
static int take_code(Span *text, int base, size_t least, size_t most)
{
    int code = 0;
    size_t count = 0;
    for (int digit; count < MIN(most, text->size) && (digit = hex_value(text->data[count])) >= 0 && digit < base;
         count++)
        code = code * base + digit;
    return count >= least && take_bytes(text, count).size ? code : -1;
}

/* Reads what follows a backslash. The text is not empty. */
static void take_escape(Span *text, Buffer *out)
{
    static const char LETTERS[] = "0bfnrtvZ", MEANINGS[] = "\0\b\f\n\r\t\v\x1a";
    int code = take_code(text, 8, peek(*text) == '0' ? 3 : 1, 3); /* MySQL's \0 may stand before a digit */
    if (code < 0) {
        char c = peek(take_bytes(text, 1));
        const char *letter = c ? strchr(LETTERS, c) : NULL;
        code = c == 'x' ? take_code(text, 16, 1, 2) : -1;
        code = code >= 0 ? code : letter ? MEANINGS[letter - LETTERS] : c;
        if (c == '\r' && take_char(text, '\n')) {
            buffer_add_char(out, c);
            code = '\n';
        }
    }
    buffer_add_char(out, (char)code);
}

/* Reads up to the end of the cell, or past the quote that closes it. Returns what is wrong, or NULL. */
static const char *take_cell(Span *text, char delimiter, bool is_quoted, Buffer *out)
{
    while (is_quoted ? text->size : !is_at_cell_end(*text, delimiter)) {
        char c = peek(take_bytes(text, 1));
        if (c == '\\' && !text->size)
            return "the text ends with a backslash that escapes nothing";
        if (is_quoted && c == '"' && !take_char(text, '"'))
            return is_at_cell_end(*text, delimiter) ? NULL : "text follows the closing quote of a cell";
        if (c == '\\')
            take_escape(text, out);
        else
            buffer_add_char(out, c);
    }
    return is_quoted ? "a quoted cell has no closing quote" : NULL;
}

CsvRecord backslash_read_record(CsvReader *reader, Span body, size_t offset)
{
    bool may_be_quoted = reader->delimiter == ',' || reader->delimiter == ';'; /* MySQL's ENCLOSED BY */
    SCOPED(Buffer) cell = {0};
    Span rest = span_from(body, offset);
    CsvRecord record = {.text = rest};
    reader->cells.count = 0;
    do {
        const char *start = rest.data;
        cell.size = 0;
        const char *problem = take_cell(&rest, reader->delimiter, may_be_quoted && take_char(&rest, '"'), &cell);
        Span written = span_between(start, rest.data), value = buffer_span(&cell);
        if (problem) {
            record.state = CSV_BROKEN;
            record.problem = problem;
        } else if (text_valid_prefix(value) < value.size) {
            record.state = CSV_BROKEN_LINE;
            record.problem = "the escapes of a cell are not UTF-8";
        } else if (span_is(written, "\\N") || csv_is_null_word(reader, written)) {
            csv_add_cell(reader, SPAN(""), true, false);
        } else if (reader->cells.count <= ROW_MAX_FIELDS) {
            csv_add_cell(reader, value.size == written.size ? written : arena_copy(reader->arena, value), false,
                         memchr(value.data, '\0', value.size));
        }
    } while (record.state != CSV_BROKEN && take_char(&rest, reader->delimiter));
    record.text = span_between(record.text.data, rest.data);
    if (span_is(record.text, "\\.")) /* ends the rows in a dump */
        record.text.size = 0;
    take_char(&rest, '\r');
    take_char(&rest, '\n');
    record.end = body.size - rest.size;
    return record;
}
