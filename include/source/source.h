/* Turns a request to a source into the rows of a plain post. Any thread. */
#pragma once

#include "config/config.h"
#include "decode/body.h"
#include "decode/pointer.h"
#include "table/binder.h"

/* A body as one source has decoded it, so that the others of a shared path need not. Zero is empty. */
typedef struct {
    Span json; /* no data until there is one */
    Format format;
    bool keeps_bad_bytes;
    Buffer storage;
    Buffer arrays; /* of ArrayPlace */
} DecodedBody;
void decoded_body_free(DecodedBody *decoded);

/* What a source can read of a request, beside its body. */
typedef struct {
    const SourceConfig *source;
    Parameters headers, query;
    const char *client_ip;
    Span claims;          /* a JSON object on one line; empty without a JWT */
    Span user;            /* tells the JWT's user from all others; empty without a JWT, and in a trial */
    DecodedBody *decoded; /* NULL unless several sources read the body */
    /* Only in a trial: */
    bool lacks_token;        /* the sender needs one, and none was given to check */
    const char *token_error; /* why the one that was given is refused */
} SourceRequest;

/* Where the rows go. */
typedef struct {
    const QueueConfig *queue;
    Binder *binder;       /* NULL while no table or function is known */
    bool compares_bodies; /* hash the body even if the source's `key` gives the key */
    uint32_t *filtered;   /* NULL, or gets the number of rows that `when` leaves out */
    JsonTrace *trace;     /* optional: finds where in a JSON body the errors of an earlier read lie */
} SourceTarget;

/* Mapped rows may be this many times as large as the limit for a body, since each may repeat a part of the document. */
enum { SOURCE_MAX_GROWTH = 4 };

/* Sets the parameters of a post that the source has. Their texts live in the arena. */
bool source_set_options(const SourceConfig *source, JobOptions *options, Arena *arena, Error *err);

/*
 * As body_prepare, but `storage` gets the mapped rows as JSON. It also sets the options' `key` and `body_hash`, in the
 * arena. A missing claim fails with ERROR_FORBIDDEN.
 */
bool source_read(const SourceRequest *request, const SourceTarget *target, const SentBody *sent, JobOptions *options,
                 Arena *arena, Buffer *storage, Error *err);

/* The text that the source's `token` finds, in the arena, and where. It is empty if there is none. */
typedef struct {
    Span secret;
    bool is_in_url;
} SentToken;
/* Fails as body_prepare does. Of a body, only the first document counts. */
bool source_find_token(const SourceRequest *request, const SentBody *sent, Arena *arena, SentToken *token, Error *err);

/*
 * Adds a JSON object that tells what the source would make of the body: its signature's state, its rows and their
 * errors. `options` has the source's parameters. Fails, as source_read does, if no rows can be found.
 */
bool source_try(const SourceRequest *request, const SourceTarget *target, const SentBody *sent, JobOptions options,
                Buffer *report, Error *err);
/* Gives a trial the claims that a JWT would have: a JSON object, or no text. Fails with ERROR_USAGE. */
bool source_assume_claims(SourceRequest *request, Span json, Arena *arena, Error *err);

/* Checks that rows can set each mapped column, and that the source can give those that a row needs. Fails with
 * ERROR_USAGE. */
bool source_check_columns(const SourceConfig *source, const Table *table, const QueueConfig *queue, Error *err);
