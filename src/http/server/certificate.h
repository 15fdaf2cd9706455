/* A certificate chain with its key. Each connection keeps the one that it began with. Any thread. */
#pragma once

#include "util/error.h"

#include <gnutls/gnutls.h>

typedef struct Certificate Certificate;

/* Reads two PEM files. Fails with ERROR_USAGE. */
Certificate *certificate_load(const char *chain_path, const char *key_path, Error *err);
/* Both take NULL. */
Certificate *certificate_ref(Certificate *certificate);
void certificate_unref(Certificate *certificate);
/* Before the handshake. */
void certificate_present(const Certificate *certificate, gnutls_session_t session);
