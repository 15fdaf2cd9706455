/* Loads a TLS certificate, and counts its users. */
#include "certificate.h"

#include "util/memory.h"

struct Certificate {
    gnutls_certificate_credentials_t credentials;
    _Atomic int references;
};

Certificate *certificate_load(const char *chain_path, const char *key_path, Error *err)
{
    if (!chain_path || !key_path) {
        error_set(err, ERROR_USAGE, "TLS needs both tls_cert and tls_key");
        return NULL;
    }
    Certificate *certificate = certificate_ref(NEW(Certificate));
    int status = gnutls_certificate_allocate_credentials(&certificate->credentials);
    if (status >= 0)
        status =
            gnutls_certificate_set_x509_key_file(certificate->credentials, chain_path, key_path, GNUTLS_X509_FMT_PEM);
    if (status >= 0)
        return certificate;
    error_set(err, ERROR_USAGE, "cannot use tls_cert %s with tls_key %s: %s", chain_path, key_path,
              gnutls_strerror(status));
    certificate_unref(certificate);
    return NULL;
}

Certificate *certificate_ref(Certificate *certificate)
{
    if (certificate)
        certificate->references++;
    return certificate;
}

void certificate_unref(Certificate *certificate)
{
    if (!certificate || --certificate->references)
        return;
    if (certificate->credentials)
        gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate);
}

void certificate_present(const Certificate *certificate, gnutls_session_t session)
{
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, certificate->credentials);
}
