/* A posted body on its way to becoming a job. Nothing here waits: the caller does any look-ups. */
#pragma once

#include "decode/body.h"
#include "job/request_ids.h"
#include "queue/process.h"
#include "source/source.h"

/* What one thread keeps so that a post costs no lock and no allocation: each queue's view and binder, and a decoder. */
typedef struct Intake Intake;

/* It checks no body of more than `max_check` bytes, before or after decompression. */
Intake *intake_new(Process *process, size_t max_check);
void intake_free(Intake *intake);
/* Submitted jobs may wait for this, so that all those that arrive together share a sync. Call it before waiting for
 * anything. */
void intake_flush(Intake *intake);
/* How large a body it checks, where `max_body` is allowed. */
size_t intake_limit(const Intake *intake, size_t max_body);
/* Fails with ERROR_NOT_FOUND, also for a queue that has left the configuration. */
Queue *intake_find(Intake *intake, Span name, Error *err);
/* Whether the queue would now take a post, or drop it as its settings allow. */
bool intake_has_room(Intake *intake, Queue *queue, Error *err);

/* Zero is empty. It can be begun again and again. */
typedef struct {
    Queue *queue;
    const TokenConfig *token; /* NULL for admin_token, a signature, or a server with no tokens */
    RequestIds ids;           /* set by the caller, before post_begin */
    JobOptions options;
    bool has_own_options;
    Micros wait;                 /* 0: answer once it is stored */
    bool dry_run;                /* check it, and store nothing */
    const SourceRequest *source; /* NULL for a plain post */
    uint32_t filtered;           /* the rows that the source's `when` has left out */
    Append append;

    bool is_too_long_to_check; /* by this intake: post_check has failed for no other reason */
    Error error;
    Buffer row_errors;     /* JSON objects with commas between them, for an ERROR_INVALID */
    uint64_t checked_with; /* the queue's version */

    Buffer converted; /* the body, where it had to be decompressed or recoded */
    Buffer stored_options;
    Arena arena;
} Post;

void post_free(Post *post);

/* Call these four in order, without a pause between them. Each fails with `post->error`. */
bool post_begin(Post *post, Intake *intake, Queue *queue, const TokenConfig *token);
bool post_set_parameter(Post *post, Span name, Span value);
/* Takes the value of an Idempotency-Key header. */
bool post_set_key(Post *post, Span header);
/* Reads every row, and makes `append.job`, which may point into `bytes`. */
bool post_check(Post *post, Intake *intake, Span bytes, const char *content_type, const char *content_encoding);

/* After post_begin: gives the post its source's parameters, and makes post_check map the body. */
bool post_set_source(Post *post, const SourceRequest *source);
/* For other slow work on a body. Fails, with `is_too_long_to_check`, if this intake would not check one so large. */
bool post_fits(Post *post, const Intake *intake, size_t size);
/* In place of post_check, for a post with a source: makes it a dry run, and puts source_try's report in `converted`. */
bool post_try(Post *post, Intake *intake, Span bytes, const char *content_type, const char *content_encoding);

/*
 * Hands checked posts to their stores, all or none. The caller has addressed each `append.message`. They all come back,
 * unless it fails, which it does with the first post's error.
 */
bool posts_submit(Post *const *posts, size_t count, Intake *intake);
/* For a post that its store has refused, at once or later. Counts it as dropped, if when_full says so. */
bool post_drop_if_full(const Post *post);
