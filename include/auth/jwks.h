/* Keeps the JWK Sets at some URLs. Any thread, and only jwks_fetch waits. */
#pragma once

#include "auth/jwt_keys.h"
#include "util/mailbox.h"

typedef struct Jwks Jwks;

Jwks *jwks_new(void);
/* No message may be waiting. */
void jwks_free(Jwks *jwks);

/* Fetches these now and every few minutes, and no others. */
void jwks_set_urls(Jwks *jwks, Names urls);
/* Starts the fetches whose time has come. Call it at least once a second. */
void jwks_fetch_due(Jwks *jwks);
/* A reference to the last set that could be fetched. Fails with ERROR_NO_KEYS if none could. */
JwtKeys *jwks_keys(Jwks *jwks, const char *url, Error *err);

/* Anyone can send a JWT with an unknown key id, so such refreshes have a limited rate. */
bool jwks_may_refresh(Jwks *jwks, const char *url);
/* Returns the message to its `reply_to` after the next fetch or, if there may be none now, at once. */
void jwks_refresh(Jwks *jwks, const char *url, Message *message);

/* Whether the URL has https or is on loopback, so that nobody can forge its reply. */
bool jwks_url_is_safe(const char *url);
/* Fetches once, to tell whether that works. */
bool jwks_fetch(const char *url, Error *err);
