/* Who may ask for what. */
#pragma once

#include "../server/head.h"
#include "auth/jwks.h"
#include "auth/jwt_cache.h"
#include "config/config.h"
#include "source/source.h"

/* Who may use a route, besides admin_token. */
typedef enum {
    ACCESS_ANYONE,
    ACCESS_POSTER,         /* may = post; also a public token or a JWT */
    ACCESS_PRIVATE_POSTER, /* may = post */
    ACCESS_FOLLOWER,       /* may = post or read */
    ACCESS_METRICS,
    ACCESS_READER,
    ACCESS_CONTROLLER,
    ACCESS_ADMIN, /* nobody else: it changes what all queues share */
} Access;

typedef struct {
    const Head *head;
    Span query_token;           /* ?token= */
    const char *queue;          /* that the request names, if any */
    const SourceConfig *source; /* that it posts to or, for a link to a job, that the job came through */
    Jwks *jwks;
    JwtCache *jwt_cache;
    Arena *arena; /* for the Identity */
    SentToken sent_token;
} Caller;

typedef struct {
    const TokenConfig *token;   /* NULL: the caller is not confined */
    Span claims, subject;       /* of a JWT */
    const char *stale_jwks_url; /* after a failure: it may have the key for the JWT by now */
    bool is_admin;
    Span user; /* of a JWT: whose keys and whose jobs. It stays the same when the user's JWT is renewed */
} Identity;

/* Whether no token of any kind is configured. */
bool access_is_open(const Config *config);
/* Whether the origin, which may be NULL, is in cors_origins. */
bool access_lists_origin(const Config *config, const char *origin);
/* Returns false, with the error for an origin that is not. */
bool access_refuse_origin(const char *origin, Error *err);
/* Fails with ERROR_UNAUTHORIZED, ERROR_FORBIDDEN or ERROR_NO_KEYS. */
bool access_check(const Config *config, Access needed, const Caller *caller, Identity *identity, Error *err);
