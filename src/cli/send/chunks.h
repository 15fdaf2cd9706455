/*
 * Cuts a file into bodies to post. Where a chunk ends, and its key, depend on nothing that comes after it, so that a
 * second run makes the same chunks for as far as the file is the same.
 */
#pragma once

#include "input.h"
#include "util/vector.h"

typedef struct {
    char text[33];
} Digest;

Digest digest_of(Span bytes, const Digest *before);

typedef VECTOR(uint64_t) Lines;

/* The numbers of the chunks from which on they are cut half as large, because weir found one too large. */
typedef VECTOR(uint64_t) Halvings;

typedef struct {
    uint64_t number; /* from 0 */
    Span body;
    const uint64_t *lines; /* where each row begins in the file */
    size_t rows;
    Digest key;          /* of the seed and of every chunk up to this one */
    const Error *defect; /* the first of a line that cannot be read, or NULL */
} Chunk;

typedef struct {
    Digest seed;
    uint64_t from_line;
    bool whole; /* one chunk, or ERROR_TOO_LARGE */
    const Halvings *halvings;
} ChunkPlan;

typedef struct Chunker Chunker;

Chunker *chunker_open(const InputSource *source, const ChunkPlan *plan, Error *err);
void chunker_close(Chunker *chunker);
DEFINE_AUTO(Chunker, chunker_close)

const Input *chunker_input(const Chunker *chunker);
/* Gives the next chunk, and the same rows again until chunker_advance. A file with no rows has one empty chunk. */
Decoded chunker_peek(Chunker *chunker, Chunk *chunk, Error *err);
void chunker_advance(Chunker *chunker, const Chunk *chunk);
