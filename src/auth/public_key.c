/* Turns keys and signatures from the forms of JOSE into those of GnuTLS. */
#include "public_key.h"

#include "decode/json.h"
#include "util/encoding.h"

#include <gnutls/abstract.h>
#include <gnutls/crypto.h>

typedef struct {
    const char *name;
    gnutls_pk_algorithm_t key_type;
    gnutls_sign_algorithm_t signature;
    gnutls_ecc_curve_t curve;
    const char *curve_name; /* a JWK's crv */
} Algorithm;

static const Algorithm ALGORITHMS[] = {
    {"RS256", GNUTLS_PK_RSA, GNUTLS_SIGN_RSA_SHA256},
    {"PS256", GNUTLS_PK_RSA, GNUTLS_SIGN_RSA_PSS_RSAE_SHA256},
    {"PS256", GNUTLS_PK_RSA_PSS, GNUTLS_SIGN_RSA_PSS_SHA256},
    {"ES256", GNUTLS_PK_ECDSA, GNUTLS_SIGN_ECDSA_SHA256, GNUTLS_ECC_CURVE_SECP256R1, "P-256"},
    {"ES384", GNUTLS_PK_ECDSA, GNUTLS_SIGN_ECDSA_SHA384, GNUTLS_ECC_CURVE_SECP384R1, "P-384"},
    {"EdDSA", GNUTLS_PK_EDDSA_ED25519, GNUTLS_SIGN_EDDSA_ED25519, GNUTLS_ECC_CURVE_ED25519, "Ed25519"},
    /* RFC 9864's name for the same. */
    {"Ed25519", GNUTLS_PK_EDDSA_ED25519, GNUTLS_SIGN_EDDSA_ED25519, GNUTLS_ECC_CURVE_ED25519, "Ed25519"},
};

struct PublicKey {
    gnutls_pubkey_t key;
    bool is_for[COUNT_OF(ALGORITHMS)];
};

static gnutls_datum_t datum_of(Span bytes)
{
    return (gnutls_datum_t){(unsigned char *)bytes.data, (unsigned)bytes.size};
}

static PublicKey *key_new(void)
{
    PublicKey *key = NEW(PublicKey);
    if (gnutls_pubkey_init(&key->key) < 0)
        abort(); /* out of memory */
    return key;
}

void public_key_free(PublicKey *key)
{
    if (key)
        gnutls_pubkey_deinit(key->key);
    free(key);
}

static bool fits(gnutls_pubkey_t key, const Algorithm *algorithm)
{
    unsigned bits = 0;
    gnutls_ecc_curve_t curve;
    if (gnutls_pubkey_get_pk_algorithm(key, &bits) != (int)algorithm->key_type)
        return false;
    if (!algorithm->curve)
        return bits >= PUBLIC_KEY_MIN_RSA_BITS;
    return gnutls_pubkey_export_ecc_raw(key, &curve, NULL, NULL) == 0 && curve == algorithm->curve;
}

/* Finds the key's algorithms, of which `only`, unless it is empty, names the one to keep. Frees a key that has none. */
static PublicKey *finish(PublicKey *key, bool imported, Span only)
{
    bool usable = false;
    for (size_t i = 0; imported && i < COUNT_OF(ALGORITHMS); i++) {
        key->is_for[i] = (!only.size || span_is(only, ALGORITHMS[i].name)) && fits(key->key, &ALGORITHMS[i]);
        usable |= key->is_for[i];
    }
    if (usable)
        return key;
    public_key_free(key);
    return NULL;
}

PublicKey *public_key_of_pem(Span key_or_certificate)
{
    PublicKey *key = key_new();
    const gnutls_datum_t pem = datum_of(key_or_certificate);
    int result = span_begins_with(span_trim(key_or_certificate), SPAN("-----BEGIN CERTIFICATE"))
                     ? gnutls_pubkey_import_x509_raw(key->key, &pem, GNUTLS_X509_FMT_PEM, 0)
                     : gnutls_pubkey_import(key->key, &pem, GNUTLS_X509_FMT_PEM);
    return finish(key, result == 0, (Span){0});
}

/* Empty unless the member is a string. */
static Span text_of(Span jwk, const char *name, Arena *arena)
{
    Field member = json_member(jwk, name, arena);
    return member.kind == VALUE_STRING ? json_unescape(&member, arena) : SPAN("");
}

static gnutls_datum_t bytes_of(Span jwk, const char *name, Arena *arena)
{
    return datum_of(base64_decode(text_of(jwk, name, arena), arena));
}

static bool import_point(gnutls_pubkey_t key, Span jwk, Arena *arena)
{
    const gnutls_datum_t x = bytes_of(jwk, "x", arena), y = bytes_of(jwk, "y", arena);
    const Span curve = text_of(jwk, "crv", arena);
    for (const Algorithm *each = ALGORITHMS; each < ALGORITHMS + COUNT_OF(ALGORITHMS); each++)
        if (each->curve && span_is(curve, each->curve_name))
            return x.size && (y.size || each->key_type != GNUTLS_PK_ECDSA) &&
                   gnutls_pubkey_import_ecc_raw(key, each->curve, &x, &y) == 0;
    return false;
}

static bool import_rsa(gnutls_pubkey_t key, Span jwk, Arena *arena)
{
    const gnutls_datum_t modulus = bytes_of(jwk, "n", arena), exponent = bytes_of(jwk, "e", arena);
    return modulus.size && exponent.size && gnutls_pubkey_import_rsa_raw(key, &modulus, &exponent) == 0;
}

/* The first certificate of x5c has the key. */
static bool import_chain(gnutls_pubkey_t key, Span jwk, Arena *arena)
{
    Field chain = json_member(jwk, "x5c", arena), first;
    if (chain.kind != VALUE_ARRAY)
        return false;
    JsonElements elements = json_elements(&chain);
    if (!json_next_element(&elements, &first) || first.kind != VALUE_STRING)
        return false;
    const gnutls_datum_t der = datum_of(base64_decode(json_unescape(&first, arena), arena));
    return der.size && gnutls_pubkey_import_x509_raw(key, &der, GNUTLS_X509_FMT_DER, 0) == 0;
}

PublicKey *public_key_of_jwk(Span jwk)
{
    SCOPED(Arena) arena = {0};
    const bool is_private = text_of(jwk, "d", &arena).size;
    if (is_private || span_is(text_of(jwk, "use", &arena), "enc"))
        return NULL;
    PublicKey *key = key_new();
    bool imported = text_of(jwk, "n", &arena).size   ? import_rsa(key->key, jwk, &arena)
                    : text_of(jwk, "x", &arena).size ? import_point(key->key, jwk, &arena)
                                                     : import_chain(key->key, jwk, &arena);
    return finish(key, imported, text_of(jwk, "alg", &arena));
}

static const Algorithm *find_algorithm(const PublicKey *key, Span name)
{
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); i++)
        if (key->is_for[i] && span_is(name, ALGORITHMS[i].name))
            return &ALGORITHMS[i];
    return NULL;
}

bool public_key_is_for(const PublicKey *key, Span algorithm)
{
    return find_algorithm(key, algorithm) != NULL;
}

/* JOSE has ECDSA's two numbers side by side, each of the curve's size. GnuTLS wants them in DER. */
static bool ecdsa_to_der(Span signature, gnutls_ecc_curve_t curve, gnutls_datum_t *der)
{
    const size_t size = (size_t)gnutls_ecc_curve_get_size(curve);
    if (signature.size != 2 * size)
        return false;
    const gnutls_datum_t r = datum_of((Span){signature.data, size}), s = datum_of(span_from(signature, size));
    return gnutls_encode_rs_value(der, &r, &s) == 0;
}

bool public_key_verifies(const PublicKey *key, Span algorithm, Span text, Span signature)
{
    const Algorithm *found = find_algorithm(key, algorithm);
    const gnutls_datum_t data = datum_of(text), raw = datum_of(signature);
    gnutls_datum_t der = {0};
    if (!found || (found->key_type == GNUTLS_PK_ECDSA && !ecdsa_to_der(signature, found->curve, &der)))
        return false;
    int result = gnutls_pubkey_verify_data2(key->key, found->signature, 0, &data, der.data ? &der : &raw);
    gnutls_free(der.data);
    return result >= 0;
}
