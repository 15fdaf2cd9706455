/* Collects rows from the input into request bodies, and computes their keys. */
#include "chunks.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

enum { CHUNK_BYTES = 1 << 20, CHUNK_ROWS = 50000 };

struct Chunker {
    Input *input;
    ChunkPlan plan;
    uint64_t number;
    InputDigest key; /* of the chunk before */
    /* The rows that have been read but not yet sent: their texts, where each ends, and their line numbers. */
    Buffer texts;
    VECTOR(size_t) ends;
    Lines lines;
    bool ended;
    Error defect;
    uint64_t defect_line; /* 0 for none */
    Buffer body;
};

InputDigest digest_of(Span bytes, const InputDigest *before)
{
    XXH64_hash_t seed = before ? XXH3_64bits(before->text, strlen(before->text)) : 0;
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data, bytes.size, seed);
    InputDigest digest;
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return digest;
}

Chunker *chunker_open(const InputSpec *spec, const ChunkPlan *plan, Error *err)
{
    Input *input = input_open(spec, err);
    if (!input)
        return NULL;
    Chunker *chunker = NEW(Chunker);
    *chunker = (Chunker){.input = input, .plan = *plan, .key = plan->seed};
    return chunker;
}

void chunker_close(Chunker *chunker)
{
    input_close(chunker->input);
    buffer_free(&chunker->texts);
    buffer_free(&chunker->body);
    VECTOR_FREE(&chunker->ends);
    VECTOR_FREE(&chunker->lines);
    free(chunker);
}

const Input *chunker_input(const Chunker *chunker)
{
    return chunker->input;
}

static bool read_row(Chunker *chunker, Error *err)
{
    Row row;
    uint64_t line = 0;
    Decoded decoded = input_next(chunker->input, &row, &line, err);
    chunker->ended = decoded == DECODED_END;
    if (decoded != DECODED_ROW || line < chunker->plan.from_line)
        return decoded != DECODED_ERROR;
    if (row.defect && row.defect->kind == ERROR_UNREADABLE && !chunker->defect_line) {
        chunker->defect = *row.defect;
        chunker->defect_line = line;
    }
    buffer_add(&chunker->texts, row.text);
    VECTOR_PUSH(&chunker->ends, chunker->texts.size);
    VECTOR_PUSH(&chunker->lines, line);
    return true;
}

static size_t chunk_bytes(const Chunker *chunker)
{
    size_t bytes = chunker->plan.whole ? INPUT_MAX_BYTES : CHUNK_BYTES;
    for (size_t i = 0; i < chunker->plan.halvings->count; i++)
        bytes /= chunker->plan.halvings->items[i] <= chunker->number ? 2 : 1;
    return bytes;
}

static void build_body(Chunker *chunker, size_t rows)
{
    Format format = input_options(chunker->input)->format;
    Buffer *body = &chunker->body;
    body->size = 0;
    bool is_array = format == FORMAT_JSON && (!chunker->plan.keeps_shape || input_is_array(chunker->input) || !rows);
    if (is_array || format == FORMAT_CSV)
        buffer_add(body, is_array ? SPAN("[") : input_preamble(chunker->input));
    for (size_t row = 0, start = 0; row < rows; start = chunker->ends.items[row++]) {
        buffer_add(body, span_between(chunker->texts.data + start, chunker->texts.data + chunker->ends.items[row]));
        buffer_add_text(body, is_array && row + 1 < rows ? ",\n" : "\n");
    }
    if (is_array)
        buffer_add_char(body, ']');
}

Decoded chunker_peek(Chunker *chunker, InputChunk *chunk, Error *err)
{
    size_t bytes = chunk_bytes(chunker), rows = 0;
    while (!rows || (chunker->ends.items[rows - 1] < bytes && (rows < CHUNK_ROWS || chunker->plan.whole))) {
        if (rows < chunker->ends.count)
            rows++;
        else if (chunker->ended)
            break;
        else if (!read_row(chunker, err))
            return DECODED_ERROR;
    }
    if (chunker->plan.whole && !chunker->ended) {
        error_set(err, ERROR_TOO_LARGE, "--atomic makes one job of the whole file, and this one has more than 64 MiB");
        return DECODED_ERROR;
    }
    if (!rows && chunker->number)
        return DECODED_END;
    build_body(chunker, rows);
    bool has_defect = rows && chunker->defect_line && chunker->defect_line <= chunker->lines.items[rows - 1];
    *chunk = (InputChunk){.number = chunker->number,
                          .body = buffer_span(&chunker->body),
                          .lines = chunker->lines.items,
                          .rows = rows,
                          .key = digest_of(buffer_span(&chunker->body), &chunker->key),
                          .defect = has_defect ? &chunker->defect : NULL};
    return DECODED_ROW;
}

void chunker_advance(Chunker *chunker, const InputChunk *chunk)
{
    assert(chunk->number == chunker->number && chunk->rows <= chunker->ends.count);
    chunker->number++;
    chunker->key = chunk->key;
    if (chunk->defect)
        chunker->defect_line = 0;
    if (!chunk->rows)
        return;
    size_t passed = chunker->ends.items[chunk->rows - 1];
    memmove(chunker->texts.data, chunker->texts.data + passed, chunker->texts.size -= passed);
    chunker->lines.count = chunker->ends.count -= chunk->rows;
    for (size_t i = 0; i < chunker->ends.count; i++) {
        chunker->ends.items[i] = chunker->ends.items[chunk->rows + i] - passed;
        chunker->lines.items[i] = chunker->lines.items[chunk->rows + i];
    }
}
