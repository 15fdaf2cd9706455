/* Replaces each byte that is not UTF-8 by a mark that makes its row fail. */
#include "decode/charset.h"

#include "util/text.h"

static bool ends_in_open_escape(Span text)
{
    size_t count = 0;
    while (count < text.size && text.data[text.size - 1 - count] == '\\')
        count++;
    return count % 2;
}

void charset_mark_bad_bytes(Span bytes, bool is_json, Buffer *out)
{
    while (bytes.size) {
        Span valid = {bytes.data, text_valid_prefix(bytes)};
        buffer_add(out, valid);
        if (valid.size == bytes.size)
            return;
        if (ends_in_open_escape(valid) && is_json)
            buffer_add_char(out, '\\');
        buffer_add(out, is_json ? SPAN("\\u0000") : SPAN("\0"));
        buffer_printf(out, "x%02X", (unsigned char)bytes.data[valid.size]);
        bytes = span_from(bytes, valid.size + 1);
    }
}
