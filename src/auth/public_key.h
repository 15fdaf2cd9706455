/* A public key that verifies the signatures of RFC 7518, over GnuTLS. It never changes: any thread. */
#pragma once

#include "util/span.h"

typedef struct PublicKey PublicKey;

enum { PUBLIC_KEY_MIN_RSA_BITS = 2048 };
#define PUBLIC_KEY_ALGORITHMS "RS256, PS256, ES256, ES384 or EdDSA"

/* These two return NULL for what is no public key, or is one for none of the algorithms. */
PublicKey *public_key_of_pem(Span key_or_certificate);
/* Takes the valid text of a JSON object. Nothing that it points to is fetched. */
PublicKey *public_key_of_jwk(Span jwk);
void public_key_free(PublicKey *key);

/* `algorithm` is a JWT's alg. */
bool public_key_is_for(const PublicKey *key, Span algorithm);
bool public_key_verifies(const PublicKey *key, Span algorithm, Span text, Span signature);
