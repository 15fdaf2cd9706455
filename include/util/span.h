/* A view of bytes that someone else owns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *data;
    size_t size;
} Span;

#define SPAN(literal) ((Span){(literal), sizeof(literal) - 1})

static inline Span span_of(const char *text)
{
    return (Span){text, text ? strlen(text) : 0};
}

static inline Span span_between(const char *start, const char *end)
{
    return (Span){start, (size_t)(end - start)};
}

/* Empty for an offset past the end, as a damaged record may give. */
static inline Span span_from(Span span, size_t offset)
{
    offset = offset < span.size ? offset : span.size;
    return (Span){span.data + offset, span.size - offset};
}

static inline bool span_equal(Span a, Span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool span_is(Span span, const char *text)
{
    return span_equal(span, span_of(text));
}

static inline bool span_begins_with(Span span, Span start)
{
    return span.size >= start.size && span_equal((Span){span.data, start.size}, start);
}

/* Ignores ASCII letter case. */
static inline bool span_is_like(Span span, const char *text)
{
    return span.size == strlen(text) && (span.size == 0 || strncasecmp(span.data, text, span.size) == 0);
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static inline Span span_trim(Span span)
{
    while (span.size && is_blank(span.data[0]))
        span = span_from(span, 1);
    while (span.size && is_blank(span.data[span.size - 1]))
        span.size--;
    return span;
}

/* Returns the text before the first separator, or all of it if there is none. Leaves what follows in `rest`. */
static inline Span span_cut(Span *rest, char separator)
{
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    Span head = found ? span_between(rest->data, found) : *rest;
    if (rest->size)
        *rest = span_from(*rest, head.size + (found ? 1 : 0));
    return head;
}
