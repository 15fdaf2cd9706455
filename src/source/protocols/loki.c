/* Loki's push API. Its protobuf has another shape than its JSON, and is given that of the JSON. */
#include "protobuf.h"

#include "loki.pb-c.h"
#include "util/take.h"
#include "util/text.h"

#include <ctype.h>
#include <unistr.h>

static bool take_number(Span *text, size_t size, int base, uint32_t *value)
{
    char digits[9] = {0}, *end;
    if (text->size < size || !isxdigit((unsigned char)peek(*text)))
        return false;
    memcpy(digits, take_bytes(text, size).data, size);
    *value = (uint32_t)strtoul(digits, &end, base);
    return end == digits + size;
}

/* What follows a backslash in a string of Go. */
static bool take_escape(Span *text, Buffer *out)
{
    static const char LETTERS[] = "abfnrtv\\\"", MEANINGS[] = "\a\b\f\n\r\t\v\\\"";
    const char *letter = peek(*text) ? strchr(LETTERS, peek(*text)) : NULL;
    uint32_t code;
    if (letter && take_char(text, *letter)) {
        buffer_add_char(out, MEANINGS[letter - LETTERS]);
        return true;
    }
    size_t digits = take_char(text, 'u') ? 4 : take_char(text, 'U') ? 8 : 0;
    if (digits) {
        int size = take_number(text, digits, 16, &code) ? u8_uctomb((uint8_t *)buffer_room(out, 4), code, 4) : 0;
        out->size += (size_t)MAX(size, 0);
        return size > 0;
    }
    if (!(take_char(text, 'x') ? take_number(text, 2, 16, &code) : take_number(text, 3, 8, &code)) || code > UINT8_MAX)
        return false;
    buffer_add_char(out, (char)code);
    return true;
}

static bool take_punctuation(Span *text, char wanted)
{
    take_while(text, is_blank);
    return take_char(text, wanted);
}

static bool is_in_name(char c)
{
    return !is_blank(c) && !strchr("\"=,{}", c);
}

/* Takes a quoted string of Go, and adds it as JSON. */
static bool take_string(Span *text, Buffer *out)
{
    SCOPED(Buffer) plain = {0};
    if (!take_punctuation(text, '"'))
        return false;
    while (!take_char(text, '"')) {
        if (!text->size)
            return false;
        if (!take_char(text, '\\'))
            buffer_add(&plain, take_bytes(text, 1));
        else if (!take_escape(text, &plain))
            return false;
    }
    text_add_json(out, buffer_span(&plain));
    return true;
}

/* From {app="shop", "k8s.pod"="a"}. */
static bool add_labels(Span text, Buffer *out)
{
    if (!take_punctuation(&text, '{'))
        return false;
    buffer_add_char(out, '{');
    for (bool is_first = true; !take_punctuation(&text, '}'); is_first = false) {
        buffer_add_text(out, is_first ? "" : ",");
        Span name = take_while(&text, is_in_name);
        if (name.size)
            text_add_json(out, name);
        else if (!take_string(&text, out))
            return false;
        buffer_add_char(out, ':');
        if (!take_punctuation(&text, '=') || !take_string(&text, out) ||
            (!take_punctuation(&text, ',') && peek(text) != '}'))
            return false;
    }
    buffer_add_char(out, '}');
    return !span_trim(text).size;
}

/* Labels that cannot be read stay one string. Some clients escape nothing, and all drop a batch that is refused. */
static bool add_stream(Converter *converter, const void *message, Buffer *out)
{
    Span labels = protobuf_span(((const Loki__Stream *)message)->labels);
    buffer_add_text(out, "{\"stream\":");
    size_t start = out->size;
    if (!add_labels(labels.size ? labels : SPAN("{}"), out)) {
        out->size = start;
        text_add_json(out, labels);
    }
    buffer_add_text(out, ",\"values\":");
    bool added = protobuf_add_field(converter, message, 2);
    buffer_add_char(out, '}');
    return added;
}

static bool add_entry(Converter *converter, const void *message, Buffer *out)
{
    const Loki__Entry *entry = message;
    int64_t nanos;
    buffer_add_text(out, "[\"");
    if (entry->time && !__builtin_mul_overflow(entry->time->seconds, 1000000000, &nanos) &&
        !__builtin_add_overflow(nanos, entry->time->nanos, &nanos))
        protobuf_add_integer(out, nanos);
    else
        buffer_add_text(out, entry->time ? "a time out of range" : "no time");
    buffer_add_text(out, "\",");
    text_add_json(out, protobuf_span(entry->line));
    buffer_add_text(out, entry->n_metadata ? "," : "");
    bool added = !entry->n_metadata || protobuf_add_field(converter, message, 3);
    buffer_add_char(out, ']');
    return added;
}

bool loki_decode(const Decoding *decoding, Error *err)
{
    static const ProtobufForm FORMS[] = {{&loki__stream__descriptor, add_stream},
                                         {&loki__entry__descriptor, add_entry},
                                         {&loki__label__descriptor},
                                         {0}};
    const SentBody *sent = decoding->sent;
    /* As Loki does, take a body with no Content-Type for protobuf. */
    if (sent->content_type && !plain_is_protobuf(sent->content_type))
        return plain_decode_as(decoding, "application/json", err);
    return protobuf_decode(decoding, &(ProtobufBody){&loki__push__descriptor, FORMS, .is_snappy = true}, err);
}
