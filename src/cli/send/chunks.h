/*
 * Splits a file into chunks to post. A chunk's bounds and its idempotency key depend only on the text up to its end, so
 * a second run makes the same chunks for as far as the file is unchanged.
 */
#pragma once

#include "input.h"
#include "util/vector.h"

typedef struct {
    char text[33];
} InputDigest;

InputDigest digest_of(Span bytes, const InputDigest *before);

typedef VECTOR(uint64_t) Lines;

/* The chunk numbers at which the chunk size was halved, because weir refused a chunk as too large. */
typedef VECTOR(uint64_t) Halvings;

typedef struct {
    uint64_t number; /* from 0 */
    Span body;
    const uint64_t *lines; /* where each row begins in the file */
    size_t rows;
    InputDigest key;     /* the idempotency key: a hash of the seed and of every chunk up to this one */
    const Error *defect; /* the error of the first unreadable line, or NULL */
} InputChunk;

typedef struct {
    InputDigest seed;
    uint64_t from_line;
    bool whole;       /* the whole file must be one chunk, or fail with ERROR_TOO_LARGE */
    bool keeps_shape; /* for a source, to which an array of JSON values is another document than each of them */
    const Halvings *halvings;
} ChunkPlan;

typedef struct Chunker Chunker;

Chunker *chunker_open(const InputSpec *spec, const ChunkPlan *plan, Error *err);
void chunker_close(Chunker *chunker);
DEFINE_AUTO(Chunker, chunker_close)

const Input *chunker_input(const Chunker *chunker);
/* Gives the next chunk, and the same rows again until chunker_advance. A file with no rows has one empty chunk. */
Decoded chunker_peek(Chunker *chunker, InputChunk *chunk, Error *err);
void chunker_advance(Chunker *chunker, const InputChunk *chunk);
