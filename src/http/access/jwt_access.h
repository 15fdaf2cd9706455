/* Finds the [token] that a JWT is good for. */
#pragma once

#include "access.h"

/* For a token that is none of the secrets. Fails with ERROR_UNAUTHORIZED or ERROR_NO_KEYS. */
bool jwt_access_identify(const Config *config, const Caller *caller, Span text, Identity *identity, Error *err);
