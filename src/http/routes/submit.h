/* The one way from a request to a job. A route that takes rows describes itself with an Endpoint, and calls these. */
#pragma once

#include "../server/request.h"

/* What became of a request that was not refused. */
typedef struct {
    const char *id;    /* of its job; NULL after a dry run, or if a full queue dropped it */
    const char *state; /* as replies name it */
    uint32_t rows;
    bool is_repeat; /* by its idempotency key: the job is the first request's */
    Task *awaited;  /* with `wait`: how the job ended. NULL if that was not asked for, or could not be learnt */
} Accepted;

struct Endpoint {
    /*
     * Finds the rows: sets the options of `request->post`, which has been begun, and ends with post_check. It fails
     * with the post's error. It is called again if the table turns out to have changed and, on another thread, if the
     * body is large. So it must use `intake`, and nothing of the request's loop or client.
     */
    bool (*read_rows)(Request *request, Intake *intake);
    /*
     * Gets the post once it has passed every check, also a dry run or a repeat. Stores it if need be, and ends with
     * `answer`. For a request that makes one post, this is submit_finish.
     */
    Step *finish;
    /* Makes the reply. */
    void (*answer)(Request *request, const Accepted *accepted);
};

/* Before the body, once the route knows that the caller may post: whether the queue can take it. */
bool submit_admit(Request *request, const Endpoint *endpoint, Span queue, Error *err);
/* Once the body has come. */
void submit_begin(Request *request);

/* An Endpoint's `finish`: stores `request->post`, waits for its job if asked to, and answers. */
void submit_finish(Request *request);

/*
 * Stores the posts, all or none, and goes on with `next`. If the stores refused them, `next` finds the first post
 * without a lane, and with the error. If they may not be stored at all, it refuses the request itself.
 */
void submit_store(Request *request, Post *const *posts, size_t count, Step *next);
/* For a post that was stored: remembers its key and its job, sets `job`, and returns the job's state. */
JobState submit_note_stored(const Request *request, const Post *post, FirstJob *job);
/* Has the endpoint answer about `request->job`. */
void submit_answer(Request *request, JobState state, Task *awaited);

/* The reply to a plain post, which other endpoints may give too. */
void rows_answer(Request *request, const Accepted *accepted);
