/* JSON Pointers (RFC 6901) to places in a text. */
#pragma once

#include "util/arena.h"

typedef struct {
    const char *at;      /* a byte of a value; or NULL */
    const char *pointer; /* to the innermost value that has the byte; NULL if there is none, or it is too long to use */
} JsonPlace;

/* Sets the pointers of sorted places, in one walk. It sets none unless the text is one JSON array or object. */
void json_find_pointers(Span text, JsonPlace **places, size_t count, Arena *arena);
/* Sorts them by their addresses. */
void json_places_sort(JsonPlace **places, size_t count);

/* Traces places in mapped rows back to the original body. The body is mapped again, and each copy is reported. */
typedef struct {
    JsonPlace **places;
    size_t *offsets; /* of each, in the made text */
    size_t count;
    Arena *arena;
} JsonTrace;

/* Takes sorted places. The trace and its pointers live in the arena. */
JsonTrace json_trace_begin(Span made, JsonPlace **places, size_t count, Arena *arena);
/* `part` has been copied to `offset` of the made text, perhaps over an earlier one. */
void json_trace_copy(JsonTrace *trace, size_t offset, Span part);
/* Sets the pointers of the places that came from `original`. */
void json_trace_end(JsonTrace *trace, Span original);
