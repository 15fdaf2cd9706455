/* Tries a JWT against each [token] that takes JWTs. */
#include "jwt_access.h"

#include "decode/json.h"
#include "util/take.h"
#include "util/text.h"

/* How far a JWT has come with a token. The error of the furthest is the one that helps its sender. */
typedef enum { NOT_TRIED, WRONG_PARTY, WRONG_KEY, WRONG_TIME, NO_USER, ACCEPTED } Stage;

/* These differ between the JWTs of one user. */
static const char PER_JWT_CLAIMS[] = "exp iat jti nbf";
/* These are the same for many users. Supabase's public key has no claims but those of the two lists. */
static const char COMMON_CLAIMS[] = "aud azp iss ref role scope";

static bool is_claim(const JsonPath *path, const char *names)
{
    return path->count == 1 && is_one_of(path->steps[0].name, names);
}

static void add_if_personal(const JsonPath *path, const Jwt *jwt, Arena *arena, Buffer *user)
{
    if (is_claim(path, PER_JWT_CLAIMS) || is_claim(path, COMMON_CLAIMS))
        return;
    Field claim = claim_find(jwt->claims, path, arena);
    bool is_container = claim.kind == VALUE_OBJECT || claim.kind == VALUE_ARRAY;
    Span content = is_container ? span_trim((Span){claim.value.data + 1, claim.value.size - 2}) : claim.value;
    if (claim.kind == VALUE_NULL || claim.kind == VALUE_BOOL || !content.size)
        return;
    Span name = path->steps[path->count - 1].name;
    buffer_printf(user, "\n%.*s ", (int)name.size, name.size ? name.data : "");
    buffer_add(user, json_value_text(&claim));
}

/* For rate_by = subject: the JWT's sub or, without one, the personal claims that fill the source's columns. */
static bool find_subject(const Jwt *jwt, const Caller *caller, Span *subject, Error *err)
{
    SCOPED(Buffer) mapped = {0};
    if (!jwt->subject.size)
        VECTOR_EACH (claim, &caller->source->claims)
            add_if_personal(claim, jwt, caller->arena, &mapped);
    *subject = arena_copy(caller->arena, mapped.size ? buffer_span(&mapped) : jwt->subject);
    return subject->size ||
           error_set(err, ERROR_UNAUTHORIZED,
                     "the JWT names no user: it has no sub, and no claim such as email that the source "
                     "puts in a column");
}

static void add_claim(Buffer *user, Field claim, Arena *arena)
{
    buffer_add_char(user, ' ');
    text_add_json(user, claim.value.data ? json_unescape(&claim, arena) : SPAN(""));
}

/* Makes Identity.user. Stored keys are hashes of this text (ingest/key_scope.c), so its form must not change. */
static Span identify_user(const TokenConfig *token, const Jwt *jwt, const Caller *caller)
{
    SCOPED(Buffer) user = {0};
    buffer_add_text(&user, token->name);
    add_claim(&user, (Field){.value = jwt->subject}, caller->arena);
    if (!token->issuer)
        add_claim(&user, jwt->issuer, caller->arena);
    VECTOR_EACH (path, &caller->source->claims)
        if (!is_claim(path, PER_JWT_CLAIMS) && !(jwt->subject.size && is_claim(path, "sub")))
            add_claim(&user, claim_find(jwt->claims, path, caller->arena), caller->arena);
    return arena_copy(caller->arena, buffer_span(&user));
}

static Stage try_token(const TokenConfig *token, Jwt *jwt, const Caller *caller, bool *lacks_key, Error *err)
{
    if (!jwt_check_parties(jwt, token->issuer, token->audience, err) ||
        !claim_rules_check(token->claims, jwt->claims, err))
        return WRONG_PARTY;
    AUTO(JwtKeys) fetched = token->jwks_url ? jwks_keys(caller->jwks, token->jwks_url, err) : NULL;
    const JwtKeys *keys = token->jwks_url ? fetched : token->jwt_keys;
    if (keys && jwt_keys_verify(keys, jwt, err))
        return jwt_check_times(jwt, clock_wall(), err) ? ACCEPTED : WRONG_TIME;
    *lacks_key = token->jwks_url && (!keys || !jwt_keys_have(keys, jwt));
    return WRONG_KEY;
}

/* Tries the tokens that may post to the caller's source, or else all the others. Returns the furthest stage. */
static Stage try_tokens(const Config *config, const Caller *caller, Jwt *jwt, bool of_source, Identity *identity,
                        Error *err)
{
    Stage furthest = NOT_TRIED;
    VECTOR_EACH (token, &config->tokens) {
        if (token->secret || of_source != (caller->source && token_may_use_source(token, caller->source)))
            continue;
        Error failure;
        bool lacks_key = false;
        Stage stage = try_token(token, jwt, caller, &lacks_key, &failure);
        Span subject = {0};
        if (stage == ACCEPTED && of_source && !find_subject(jwt, caller, &subject, &failure))
            stage = NO_USER;
        if (stage == ACCEPTED) {
            *identity =
                (Identity){.token = token, .claims = arena_copy(caller->arena, jwt->claims), .subject = subject};
            identity->user = of_source ? identify_user(token, jwt, caller) : (Span){0};
            return stage;
        }
        if (of_source && lacks_key && jwks_may_refresh(caller->jwks, token->jwks_url))
            identity->stale_jwks_url = token->jwks_url;
        if (of_source && stage > furthest)
            *err = failure;
        furthest = MAX(furthest, stage);
    }
    return furthest;
}

static bool takes_jwts(const Config *config)
{
    VECTOR_EACH (token, &config->tokens)
        if (!token->secret)
            return true;
    return false;
}

bool jwt_access_identify(const Config *config, const Caller *caller, Span text, Identity *identity, Error *err)
{
    static const char UNKNOWN[] = "the token is not one of those configured";
    if (!takes_jwts(config))
        return error_set(err, ERROR_UNAUTHORIZED, UNKNOWN);
    Jwt parsed, *cached = jwt_cache_find(caller->jwt_cache, text), *jwt = cached ? cached : &parsed;
    if (!cached && !jwt_parse(text, caller->arena, jwt, err))
        return false;
    Stage stage = try_tokens(config, caller, jwt, true, identity, err);
    if (!cached && stage == ACCEPTED)
        jwt_cache_add(caller->jwt_cache, jwt);
    /* A JWT that is good elsewhere is identified too, to be told that it may not come here. */
    if (stage == ACCEPTED || (stage != NO_USER && !identity->stale_jwks_url &&
                              try_tokens(config, caller, jwt, false, identity, err) == ACCEPTED))
        return true;
    return stage == NOT_TRIED && error_set(err, ERROR_UNAUTHORIZED, UNKNOWN);
}
