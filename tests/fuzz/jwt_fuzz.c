/* The first line is a JWT. The rest is its keys, as a file or a server has them; without any, the secret is "key". */
#include "fuzz.h"

#include "auth/claim_rule.h"
#include "auth/jwt_cache.h"
#include "auth/jwt_keys.h"

static bool has_good_claims(const Jwt *jwt, Error *err)
{
    return jwt_check_parties(jwt, "login", (Names){(const char *[]){"app"}, 1}, err) &&
           jwt_check_times(jwt, 1700000000 * SECOND, err);
}

/* A rule finds the claim by another way than jwt_parse does. */
static void check_claim_rule(const Jwt *jwt, Arena *arena)
{
    Error err;
    ClaimRule rule = {.values = {(const char *[]){"app"}, 1}};
    bool parsed = claim_path_parse("aud", arena, &rule.path, &err);
    assert(parsed && claim_rules_check((ClaimRules){&rule, 1}, jwt->claims, &err) ==
                         jwt_check_parties(jwt, NULL, rule.values, &err));
}

static void check_signature(const JwtKeys *keys, Jwt *jwt, Arena *arena)
{
    Error err = {0};
    bool verified = jwt_keys_verify(keys, jwt, &err);
    assert(verified ? jwt_keys_have(keys, jwt) : err.kind == ERROR_UNAUTHORIZED);
    if (!verified)
        return;
    JwtCache cache = {0};
    jwt_cache_add(&cache, jwt);
    Jwt *copy = jwt_cache_find(&cache, jwt->text);
    copy->verified_by = 0;
    assert(has_good_claims(copy, &err) && jwt_keys_verify(keys, copy, &err));
    jwt_cache_free(&cache);

    /* The same header and signature, around the claims {"sub":"other"}. */
    Span rest = jwt->text, header = span_cut(&rest, '.');
    span_cut(&rest, '.');
    Jwt changed;
    const char *text =
        arena_printf(arena, "%.*s.eyJzdWIiOiJvdGhlciJ9.%.*s", (int)header.size, header.data, (int)rest.size, rest.data);
    assert(jwt_parse(span_of(text), arena, &changed, &err) && !jwt_keys_verify(keys, &changed, &err));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(Arena) arena = {0};
    Span rest = {(const char *)data, size};
    Jwt jwt;
    Error err = {0};
    const bool parsed = jwt_parse(span_cut(&rest, '\n'), &arena, &jwt, &err);
    if (parsed)
        check_claim_rule(&jwt, &arena);
    if (!parsed || !has_good_claims(&jwt, &err)) {
        assert(err.kind == ERROR_UNAUTHORIZED && err.message[0]);
        return 0;
    }
    AUTO(JwtKeys) keys = rest.size ? jwt_keys_parse(rest, &err) : jwt_keys_of_secret(SPAN("key"));
    if (keys)
        check_signature(keys, &jwt, &arena);
    return 0;
}
