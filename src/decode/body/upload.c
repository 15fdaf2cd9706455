/* Turns the parts of a multipart form into a row. */
#include "upload.h"

#include "decode/charset.h"
#include "media.h"
#include "util/text.h"

#include <gnutls/gnutls.h>

bool upload_is_file_of_rows(const Parts *parts, const KnownColumns *columns)
{
    return parts->count == 1 && parts->items->file_name.data && !columns_have(columns, parts->items->name);
}

/* Refuses a form with a file in which nothing names a column. The file most likely holds the rows. */
static bool check_sets_a_column(const Parts *parts, const KnownColumns *columns, Error *err)
{
    const Part *file = NULL;
    VECTOR_EACH (part, parts) {
        if (!columns->has || columns_have(columns, part->name))
            return true;
        file = part->file_name.data ? part : file;
    }
    return !file ||
           error_invalid(err, "42703",
                         "the file \"%s\" is in a form with other fields, and none names a column; to load its "
                         "rows, send it as the only field",
                         text_excerpt(file->file_name).text);
}

/* Adds a file's bytes as a JSON string, in the notation that the job's `bytes` will read. */
static void add_bytes(Span content, BytesEncoding encoding, Buffer *out)
{
    gnutls_datum_t bytes = {(uint8_t *)content.data, (unsigned)content.size}, text = {0};
    if (content.size && (encoding == BYTES_BASE64 ? gnutls_base64_encode2 : gnutls_hex_encode2)(&bytes, &text) < 0)
        abort(); /* out of memory */
    buffer_add_text(out, encoding == BYTES_BASE64 ? "\"" : "\"\\\\x");
    buffer_add(out, (Span){(const char *)text.data, text.size});
    buffer_add_char(out, '"');
    gnutls_free(text.data);
}

static bool add_text(Span text, Span charset_name, Buffer *out, Error *err)
{
    SCOPED(Buffer) converted = {0};
    if (!charset_is_utf8(charset_name)) {
        AUTO(Charset) charset = charset_open(charset_name, err);
        if (!charset || !charset_convert(charset, &text, true, &converted, err))
            return false;
        text = buffer_span(&converted);
    }
    if (text_valid_prefix(text) < text.size)
        return error_set(err, ERROR_UNREADABLE,
                         "it is not UTF-8; declare its charset, or send a file to a bytea column");
    text_add_json(out, text);
    return true;
}

static bool add_part(const Part *part, const KnownColumns *columns, Span charset, BytesEncoding bytes, Buffer *out,
                     Error *err)
{
    if (!add_text(part->name, charset, out, err))
        return false;
    buffer_add_text(out, ": ");
    if (part->file_name.data && columns->takes_bytes && columns->takes_bytes(columns->context, part->name)) {
        add_bytes(part->content, bytes, out);
        return true;
    }
    Span own_charset = header_parameter(part->content_type, "charset");
    return add_text(part->content, own_charset.size ? own_charset : charset, out, err);
}

bool upload_to_row(const Parts *parts, const KnownColumns *columns, Span charset, BytesEncoding bytes, Buffer *out,
                   Error *err)
{
    if (!parts->count)
        return error_set(err, ERROR_UNREADABLE, "the form is empty; send a field or a file");
    if (!check_sets_a_column(parts, columns, err))
        return false;
    VECTOR_EACH (part, parts) {
        buffer_add_text(out, part == parts->items ? "{" : ", ");
        if (!add_part(part, columns, charset, bytes, out, err))
            return error_prefix(err, "the form field \"%s\"", text_excerpt(part->name).text);
    }
    buffer_add_char(out, '}');
    return true;
}
