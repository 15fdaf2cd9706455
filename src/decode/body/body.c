/* Prepares a request's body: compression, uploads, charset and format. */
#include "decode/body.h"

#include "../csv/layout.h"
#include "../csv/quoting.h"
#include "../form.h"
#include "decode/position.h"
#include "inflate.h"
#include "media.h"
#include "upload.h"
#include "util/text.h"

#include <endian.h>
#include <inttypes.h>

#define BOM SPAN("\xef\xbb\xbf")

static Span without_bom(Span text)
{
    return span_begins_with(text, BOM) ? span_from(text, BOM.size) : text;
}

/* Makes the bytes in `made` the body. They may have been made from the old storage, which `made` then holds. */
static void replace_body(Buffer *made, Buffer *storage, Span *body)
{
    Buffer previous = *storage;
    *storage = *made;
    *made = previous;
    *body = buffer_span(storage);
}

static bool check_size(Span body, size_t limit, Error *err)
{
    return body.size <= limit ||
           error_set(err, ERROR_TOO_LARGE, "the body has %zu bytes; max_body is %zu", body.size, limit);
}

static bool decompress(const char *header, size_t limit, Buffer *storage, Span *body, Error *err)
{
    Span encoding = span_trim(span_of(header));
    if (!encoding.size || span_is_like(encoding, "identity"))
        return true;
    SCOPED(Buffer) inflated = {0};
    if (!inflate_body(encoding, *body, limit, &inflated, err))
        return false;
    replace_body(&inflated, storage, body);
    return true;
}

static bool prefix_position(Span text, size_t offset, Error *err)
{
    TextPosition position = TEXT_START;
    text_position_advance(&position, text, offset);
    return error_prefix(err, "line %" PRIu64 ", byte %" PRIu64, position.line, position.byte);
}

static bool check_utf8(Span body, Error *err)
{
    size_t valid = text_valid_prefix(body);
    if (valid == body.size)
        return true;
    if (span_begins_with(body, SPAN("\x1f\x8b")))
        return error_set(err, ERROR_UNREADABLE, "the body is gzip, not UTF-8; send Content-Encoding: gzip");
    error_set(err, ERROR_UNREADABLE,
              "the text is not UTF-8; save it as UTF-8, or add its charset to Content-Type, as in "
              "\"; charset=windows-1252\" or \"; charset=utf-16\"");
    return prefix_position(body, valid, err);
}

static bool looks_like_json(Span body)
{
    body = span_trim(body);
    return body.size && (body.data[0] == '{' || body.data[0] == '[');
}

/*
 * Converts the body to UTF-8. A form is split and unescaped first, because its percent escapes are in the charset too.
 */
static bool convert(Span name, bool form, Buffer *storage, Span *body, Error *err)
{
    AUTO(Charset) charset = charset_open(name, err);
    if (!charset)
        return false;
    if (span_begins_with(*body, BOM))
        return error_set(err, ERROR_UNREADABLE,
                         "the body begins with the mark of UTF-8, but its declared charset is %s",
                         text_excerpt(name).text);
    SCOPED(Buffer) text = {0};
    if (form ? !form_convert(*body, charset, &text, err) : !charset_convert(charset, body, true, &text, err))
        return !form && prefix_position(buffer_span(&text), text.size, err);
    replace_body(&text, storage, body);
    return true;
}

/* Refuses a body that looks like CSV: curl labels any body as a form unless told otherwise. */
static bool check_form(Span body, Error *err)
{
    Span pair = span_cut(&body, '&'), name = span_trim(span_cut(&pair, '='));
    for (const char *c = ",;\t|\n"; *c; c++)
        if (name.size && memchr(name.data, *c, name.size))
            return error_set(err, ERROR_MEDIA_TYPE, "the body is labelled as a form, but is none; " MEDIA_TYPE_HINT);
    return true;
}

static bool detect_format(const SentBody *sent, Media media, Span body, JobOptions *options, Error *err)
{
    if (media == MEDIA_CSV || media == MEDIA_TSV) {
        options->format = FORMAT_CSV;
        return csv_detect_layout(body, media == MEDIA_TSV, &sent->columns, options, err) &&
               csv_detect_quoting(body, media == MEDIA_TSV, options, err);
    }
    if (options->header || options->delimiter)
        return error_set(err, ERROR_USAGE, "header and delimiter are for CSV; set Content-Type to text/csv");
    if (media == MEDIA_NDJSON) {
        options->format = FORMAT_NDJSON;
        return true;
    }
    if (!span_trim(body).size)
        return error_set(err, ERROR_UNREADABLE, "the body is empty; send a row, as in {\"column\": 1}");
    options->format = media == MEDIA_JSON || looks_like_json(body) ? FORMAT_JSON : FORMAT_FORM;
    if (options->format == FORMAT_JSON)
        return true;
    if (media == MEDIA_UNLABELLED)
        return error_set(err, ERROR_MEDIA_TYPE, "the body is not JSON, and has no other label; " MEDIA_TYPE_HINT);
    return check_form(body, err);
}

static size_t limit_of(const SentBody *sent)
{
    return MIN(sent->limit, UINT32_MAX);
}

/* With on_invalid = keep, bad bytes fail only their rows. A form, gzip or UTF-16 has no good rows, so it is refused. */
static bool keep_bad_bytes(Media media, const JobOptions *options, Buffer *storage, Span *body, Error *err)
{
    bool is_csv = media == MEDIA_CSV || media == MEDIA_TSV;
    if (options->on_invalid != INVALID_KEEP || !(is_csv || media == MEDIA_NDJSON || looks_like_json(*body)) ||
        span_begins_with(*body, SPAN("\x1f\x8b")) || span_begins_with(*body, SPAN("\xff\xfe")) ||
        span_begins_with(*body, SPAN("\xfe\xff")))
        return check_utf8(*body, err);
    SCOPED(Buffer) text = {0};
    charset_mark_bad_bytes(*body, !is_csv, &text);
    replace_body(&text, storage, body);
    return true;
}

static bool prepare_text(const SentBody *sent, Media media, Span charset, JobOptions *options, Buffer *storage,
                         Span *body, Error *err)
{
    size_t limit = limit_of(sent);
    if (!charset_is_utf8(charset) && media == MEDIA_FORM && !looks_like_json(*body)) {
        if (!detect_format(sent, media, *body, options, err) || !convert(charset, true, storage, body, err))
            return false;
        options->format = FORMAT_FORM_CELLS;
        return check_utf8(*body, err) && check_size(*body, limit, err);
    }
    if (!charset_is_utf8(charset) && !(convert(charset, false, storage, body, err) && check_size(*body, limit, err)))
        return false;
    *body = without_bom(*body);
    if (text_valid_prefix(*body) == body->size)
        return detect_format(sent, media, *body, options, err);
    return keep_bad_bytes(media, options, storage, body, err) && check_size(*body, limit, err) &&
           detect_format(sent, media, *body, options, err);
}

/* A file's name says more than its type, which curl and browsers only guess. */
static bool prepare_file(const SentBody *sent, const Part *file, JobOptions *options, Buffer *storage, Span *body,
                         Error *err)
{
    FileType named = file_type_by_name(file->file_name);
    Excerpt charset = text_excerpt(header_parameter(file->content_type, "charset"));
    Media media;
    if (!media_of_type(named.content_type ? span_of(named.content_type) : file->content_type, &media, err) ||
        media == MEDIA_MULTIPART)
        return error_set(
            err, ERROR_MEDIA_TYPE,
            "the field \"%s\" is no column, so its file must hold rows; give \"%s\" the ending .csv, .tsv, "
            ".json or .ndjson",
            text_excerpt(file->name).text, text_excerpt(file->file_name).text);
    *body = file->content;
    return decompress(named.gzip ? "gzip" : NULL, limit_of(sent), storage, body, err) &&
           prepare_text(sent, media, span_of(charset.text), options, storage, body, err);
}

static bool prepare_multipart(const SentBody *sent, Span charset, JobOptions *options, Buffer *storage, Span *body,
                              Error *err)
{
    SCOPED(Parts) parts = {0};
    if (!multipart_split(*body, header_parameter(span_of(sent->content_type), "boundary"), &parts, err))
        return false;
    if (upload_is_file_of_rows(&parts, &sent->columns))
        return prepare_file(sent, parts.items, options, storage, body, err);
    SCOPED(Buffer) row = {0};
    if (!upload_to_row(&parts, &sent->columns, charset, &options->bytes, &row, err))
        return false;
    replace_body(&row, storage, body);
    options->format = FORMAT_FORM_CELLS;
    return check_size(*body, limit_of(sent), err);
}

bool body_decompress(const SentBody *sent, Buffer *storage, Span *body, Error *err)
{
    *body = sent->bytes.data ? sent->bytes : SPAN("");
    return check_size(*body, limit_of(sent), err) &&
           decompress(sent->content_encoding, limit_of(sent), storage, body, err);
}

size_t body_claimed_size(const SentBody *sent)
{
    uint32_t size;
    if (!sent->content_encoding || sent->bytes.size < sizeof size || !span_begins_with(sent->bytes, SPAN("\x1f\x8b")))
        return 0;
    memcpy(&size, sent->bytes.data + sent->bytes.size - sizeof size, sizeof size);
    return le32toh(size);
}

bool body_prepare(const SentBody *sent, JobOptions *options, Buffer *storage, Span *body, Error *err)
{
    Media media;
    Span type = span_of(sent->content_type), charset = header_parameter(type, "charset");
    if (!media_of_type(type, &media, err) || !body_decompress(sent, storage, body, err))
        return false;
    return media == MEDIA_MULTIPART ? prepare_multipart(sent, charset, options, storage, body, err)
                                    : prepare_text(sent, media, charset, options, storage, body, err);
}
