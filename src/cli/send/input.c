/* Decompresses and converts the input into a window, and decodes rows from it. */
#include "input.h"

#include "decode/body.h"
#include "decode/charset.h"
#include "decode/path_filter.h"
#include "util/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { STEP = 256 << 10 };

/*
 * The window always keeps the text up to the end of the first row, because the decoder needs the CSV header or the
 * opening bracket each time it restarts. Later rows are dropped from it once they have been returned.
 */
struct Input {
    gzFile file; /* zlib reads a plain file as it is */
    off_t size;  /* 0 for a pipe */
    bool ended;
    Charset *charset;   /* NULL for UTF-8 */
    Buffer undecoded;   /* with a charset: what is not converted yet */
    PathFilter *filter; /* with --rows, the window gets only what this lets through */
    Buffer window;
    size_t preamble, kept; /* where the first row begins and ends */
    TextPosition position; /* the end of the last row */
    InputFormat format;    /* of the rows as they are posted */
    JobOptions options;
    Decoder *decoder;
    Arena arena;
};

static const char *const CONTENT_TYPES[] = {[INPUT_JSON] = "application/json",
                                            [INPUT_NDJSON] = "application/x-ndjson",
                                            [INPUT_CSV] = "text/csv",
                                            [INPUT_TSV] = "text/tab-separated-values"};

static InputFormat format_of(const InputSpec *spec, Span start)
{
    if (spec->format != INPUT_BY_NAME)
        return spec->format;
    Span named = span_of(file_type_by_name(span_of(spec->path)).content_type);
    for (InputFormat format = INPUT_JSON; format <= INPUT_TSV; format++)
        if (span_is(named, CONTENT_TYPES[format]))
            return format;
    start = span_trim(start);
    return !start.size || start.data[0] == '{' || start.data[0] == '[' ? INPUT_JSON : INPUT_CSV;
}

static bool prefix_line(const Input *input, size_t offset, Error *err)
{
    TextPosition position = input->position;
    text_position_advance(&position, buffer_span(&input->window), offset);
    return error_prefix(err, "line %" PRIu64, position.line);
}

/* Appends about `size` bytes of the file to the window, as UTF-8. */
static bool read_text(Input *input, size_t size, Error *err)
{
    Buffer *into = input->charset ? &input->undecoded : &input->window;
    int got = gzread(input->file, buffer_room(into, size), (unsigned)size), status = Z_OK;
    const char *problem = gzerror(input->file, &status);
    if (status == Z_ERRNO)
        return error_system(err, "cannot read it");
    if (status != Z_OK) /* zlib begins its message with the descriptor */
        return error_set(err, ERROR_UNREADABLE, "the gzip is damaged or cut short%s",
                         strchr(problem, '>') ? strchr(problem, '>') + 1 : "");
    into->size += (size_t)got;
    input->ended = (size_t)got < size;
    if (!input->charset)
        return true;

    Span rest = buffer_span(into);
    if (!charset_convert(input->charset, &rest, input->ended, &input->window, err))
        return prefix_line(input, input->window.size, err);
    memmove(into->data, rest.data, into->size = rest.size);
    return true;
}

/* Replaces the window's text from `start` on by the rows in it. */
static bool filter_window(Input *input, size_t start, Error *err)
{
    SCOPED(Buffer) text = {0};
    buffer_add(&text, span_from(buffer_span(&input->window), start));
    input->window.size = start;
    if (!path_filter_add(input->filter, buffer_span(&text), &input->window, err))
        return prefix_line(input, input->window.size, err);
    return !input->ended || path_filter_end(input->filter, err);
}

static bool read_more(Input *input, size_t size, Error *err)
{
    size_t start = input->window.size;
    return read_text(input, size, err) && (!input->filter || filter_window(input, start, err));
}

static bool check_utf8(const Input *input, Span text, Error *err)
{
    size_t valid = text_valid_prefix(text);
    if (valid == text.size)
        return true;
    error_set(err, ERROR_UNREADABLE,
              "the text is not UTF-8; save it as UTF-8, or name its charset, as in --charset windows-1252 or "
              "--charset utf-16");
    return prefix_line(input, (size_t)(text.data - input->window.data) + valid, err);
}

static void cut_window(Input *input, size_t from, size_t to)
{
    memmove(input->window.data + from, input->window.data + to, input->window.size - to);
    input->window.size -= to - from;
}

static bool detect_format(Input *input, const InputSpec *spec, Error *err)
{
    if (input->window.size >= 3 && memcmp(input->window.data, "\xef\xbb\xbf", 3) == 0)
        cut_window(input, 0, 3);
    Span start = buffer_span(&input->window);
    const char *line_end = memrchr(start.data, '\n', start.size);
    if (!input->ended && line_end) /* the last line may be cut */
        start = span_between(start.data, line_end + 1);
    while (!input->ended && start.size && (unsigned char)start.data[start.size - 1] >= 0x80) /* or its last character */
        start.size--;
    if (!check_utf8(input, start, err))
        return false;

    InputFormat format = format_of(spec, start);
    input->format = spec->rows ? INPUT_JSON : format;
    if (format == INPUT_JSON && input->ended && !span_trim(start).size)
        return error_set(err, ERROR_UNREADABLE, "it is empty");
    if (format == INPUT_JSON || format == INPUT_NDJSON) {
        input->options.format = input->format == INPUT_JSON ? FORMAT_JSON : FORMAT_NDJSON;
        return !(input->options.header || input->options.delimiter) ||
               error_set(err, ERROR_USAGE, "--header and --delimiter are for CSV; is --format csv missing?");
    }
    if (spec->rows)
        return error_set(err, ERROR_USAGE, "--rows is for JSON; is --format json missing?");
    SentBody sent = {start, CONTENT_TYPES[format], .limit = start.size, .columns.takes_repeats = true};
    SCOPED(Buffer) storage = {0};
    return body_prepare(&sent, &input->options, &storage, &start, err);
}

static void restart_decoder(Input *input)
{
    decoder_start(input->decoder, buffer_span(&input->window), &input->options, (uint32_t)input->kept);
    decoder_set_position(input->decoder, input->position);
}

Input *input_open(const InputSpec *spec, Error *err)
{
    AUTO(Input) input = NEW(Input);
    *input = (Input){.position = TEXT_START, .options = spec->options, .decoder = decoder_new()};
    if (!charset_is_utf8(span_of(spec->charset)) && !(input->charset = charset_open(span_of(spec->charset), err))) {
        err->kind = ERROR_USAGE;
        return NULL;
    }
    int fd = strcmp(spec->path, "-") == 0 ? dup(STDIN_FILENO) : open(spec->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !(input->file = gzdopen(fd, "rb"))) {
        error_system(err, "cannot open it");
        return NULL;
    }
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        input->size = status.st_size;
    input->filter = spec->rows ? path_filter_new(spec->rows) : NULL;
    if (!read_text(input, STEP, err) || !detect_format(input, spec, err) ||
        (input->filter && !filter_window(input, 0, err)))
        return NULL;
    restart_decoder(input);
    return TAKE(input);
}

void input_close(Input *input)
{
    if (input->file)
        gzclose(input->file);
    if (input->charset)
        charset_close(input->charset);
    if (input->filter)
        path_filter_free(input->filter);
    buffer_free(&input->undecoded);
    buffer_free(&input->window);
    decoder_free(input->decoder);
    arena_free(&input->arena);
    free(input);
}

static bool slide_window(Input *input, Error *err)
{
    cut_window(input, input->kept, input->position.offset);
    input->position.offset = input->kept;
    size_t unread = input->window.size - input->kept;
    if (unread >= INPUT_MAX_BYTES) {
        error_set(err, ERROR_TOO_LARGE,
                  "the next row does not end within 64 MiB; is a closing quote missing, or --rows?");
        return prefix_line(input, input->kept, err);
    }
    /* Doubling keeps the time linear for a long row, which is decoded anew each time. */
    if (!read_more(input, MAX((size_t)STEP, MIN(unread, INPUT_MAX_BYTES - unread)), err))
        return false;
    restart_decoder(input);
    return true;
}

/* Whether more text could not have changed what the decoder found. */
static bool is_final(const Input *input, Decoded decoded, const Row *row)
{
    return input->ended || (decoded == DECODED_ROW && row->end < input->window.size) ||
           (decoded == DECODED_ERROR && !decoder_needs_more(input->decoder));
}

Decoded input_next(Input *input, Row *row, uint64_t *line, Error *err)
{
    Decoded decoded;
    for (;;) {
        arena_reset(&input->arena);
        decoded = decoder_next(input->decoder, &input->arena, row, err);
        if (is_final(input, decoded, row))
            break;
        if (!slide_window(input, err))
            return DECODED_ERROR;
    }
    if (decoded != DECODED_ROW) {
        input->preamble = input->kept ? input->preamble : input->window.size;
        return decoded;
    }
    if (!check_utf8(input, row->text, err))
        return DECODED_ERROR;
    size_t start = (size_t)(row->text.data - input->window.data);
    if (!input->kept) {
        input->preamble = start;
        input->kept = row->end;
    }
    text_position_advance(&input->position, buffer_span(&input->window), start);
    *line = input->position.line;
    text_position_advance(&input->position, buffer_span(&input->window), row->end);
    return DECODED_ROW;
}

const JobOptions *input_options(const Input *input)
{
    return &input->options;
}

const char *input_content_type(const Input *input)
{
    return CONTENT_TYPES[input->format];
}

Span input_preamble(const Input *input)
{
    return (Span){input->window.data, input->preamble};
}

bool input_is_array(const Input *input)
{
    return !input->filter && span_begins_with(span_trim(input_preamble(input)), SPAN("["));
}

double input_fraction_read(const Input *input)
{
    return input->size ? MIN(1, (double)gzoffset(input->file) / (double)input->size) : -1;
}
