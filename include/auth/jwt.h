/* Reads a JSON Web Token (RFC 7519) and checks its claims. jwt_keys.h checks its signature. Any thread. */
#pragma once

#include "decode/decode.h"
#include "util/setting.h"

/* Nothing in it can be trusted until its signature is checked. */
typedef struct {
    Span text, signed_part;
    Span signature;
    Span algorithm, key_id;
    Span claims;  /* a JSON object on one line */
    Span subject; /* empty if there is none */
    Field issuer, audience, expires, not_before;
    uint64_t verified_by; /* the fingerprint of the keys that have last verified it, or 0 */
} Jwt;

/* The JWT points into the text and the arena. All three fail with ERROR_UNAUTHORIZED. */
bool jwt_parse(Span text, Arena *arena, Jwt *jwt, Error *err);
/* With a NULL issuer, any will do. With no audience, the JWT must have none. */
bool jwt_check_parties(const Jwt *jwt, const char *issuer, Names audience, Error *err);
bool jwt_check_times(const Jwt *jwt, Micros wall, Error *err);
