/* What a URL or a callback is given: some facts, and a job's rows as a JSON array. */
#pragma once

#include "db/waiting.h"
#include "job/options.h"

typedef struct {
    const char *id;   /* the same for each attempt */
    const char *type; /* such as job.done */
    Span info;        /* a JSON object, with a NUL after it */
    Span body;
    uint32_t offset;           /* in the body, of the first row */
    const JobOptions *options; /* how to read the body. NULL: it is the array already */
    bool is_for_jsonb;         /* a row that jsonb could not hold becomes a string of its text */
} Payload;

/* A payload points into the arena, and into what it is made of. */
Payload payload_of_request(const WaitingJob *request, const JobOptions *options, const char *queue, const char *worker,
                           Arena *arena);
/* `row` is the one row of a call's job. Fails if the kept options cannot be read. */
bool payload_of_call(Span row, KeptBody kept, const char *worker, Arena *arena, Payload *payload, Error *err);

/*
 * Appends one part of the array, which for CSV can be many times the body's size. The first part is at position 0.
 * Returns the position of the next, or 0 after the last.
 */
uint32_t payload_add_rows(const Payload *payload, uint32_t position, Buffer *out);
