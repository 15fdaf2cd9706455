/* Places in a text, as an editor would show them. A line ends with LF, CR LF or a lone CR. */
#pragma once

#include "util/span.h"

#include <stdint.h>

typedef struct {
    size_t offset;
    uint64_t line, byte; /* from 1; the byte counts within the line */
} Place;

#define FIRST_PLACE ((Place){.line = 1, .byte = 1})

/* Moves forward to the offset, in the time that the distance takes. */
void place_advance(Place *place, Span text, size_t offset);
/* The offset at which the next line begins, or the size. */
size_t place_next_line(Span text, size_t offset);
