/* Many small allocations that never move and are freed together. Zero is empty. */
#pragma once

#include "util/memory.h"
#include "util/span.h"

typedef struct ArenaBlock ArenaBlock;

typedef struct {
    ArenaBlock *blocks;
    char *next;
    size_t left;
} Arena;

/* Not zeroed; aligned for pointers and 64-bit numbers. */
void *arena_alloc(Arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_zeroed(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
/* Copies have a NUL after them. */
Span arena_copy(Arena *arena, Span bytes);
const char *arena_strdup(Arena *arena, const char *text);
/* Forgets every allocation, and keeps one block for the next. */
void arena_reset(Arena *arena);
void arena_free(Arena *arena);
DEFINE_SCOPED(Arena, arena_free)
