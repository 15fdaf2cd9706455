/* Escapes cells for COPY's text format, 16 bytes at a time where SSE2 is available. */
#include "copy.h"

#include <assert.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static const char ESCAPES[256] = {['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};

static char *put_bytes(char *out, const char *at, const char *end)
{
    for (; at < end; at++) {
        char escape = ESCAPES[(unsigned char)*at];
        if (escape)
            *out++ = '\\';
        *out++ = (char)(escape ? escape : *at);
    }
    return out;
}

/* `out` must have room for twice the cell's size. */
static char *put_cell(char *out, Span cell)
{
    const char *at = cell.data, *end = cell.data + cell.size;
#ifdef __SSE2__
    while (end - at >= (ptrdiff_t)sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8('\r')), bytes);
        unsigned special =
            (unsigned)_mm_movemask_epi8(_mm_or_si128(control, _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
        size_t clean = special ? (size_t)__builtin_ctz(special) : sizeof bytes;
        _mm_storeu_si128((__m128i *)out, bytes);
        out += clean;
        at += clean;
        if (special) {
            out = put_bytes(out, at, at + 1);
            at++;
        }
    }
#endif
    return put_bytes(out, at, end);
}

void copy_add_row(Buffer *out, const Span *cells, size_t count)
{
    assert(count > 0);
    size_t limit = 0;
    for (size_t i = 0; i < count; i++)
        limit += 2 * cells[i].size + sizeof "\\N";
    char *start = buffer_room(out, limit), *at = start;
    for (size_t i = 0; i < count; i++) {
        at = cells[i].data ? put_cell(at, cells[i]) : mempcpy(at, "\\N", 2);
        *at++ = '\t';
    }
    at[-1] = '\n';
    out->size += (size_t)(at - start);
}
