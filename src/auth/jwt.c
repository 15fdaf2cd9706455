/* Splits a JWT, and finds its claims with weir's own scanner, so that selectors get every digit of them. */
#include "auth/jwt.h"

#include "auth/claim_rule.h"
#include "decode/json.h"
#include "util/encoding.h"
#include "util/text.h"

/* The issuer's clock may be a little ahead, so a new JWT is taken this long before its nbf. */
enum { EARLY_SECONDS = 30 };

static bool decode_object(Span encoded, Arena *arena, Span *object)
{
    Span bytes = base64_decode(encoded, arena);
    return bytes.size && json_object_on_one_line(bytes, arena, object);
}

static bool read_header(Span header, Arena *arena, Jwt *jwt, Error *err)
{
    JsonElements members = {span_from(header, 1)};
    for (Field member; json_next_member(&members, arena, &member);) {
        if (span_is(member.name, "alg"))
            jwt->algorithm = json_unescape(&member, arena);
        else if (span_is(member.name, "kid") && member.kind == VALUE_STRING)
            jwt->key_id = json_unescape(&member, arena);
        else if (span_is(member.name, "crit") || span_is(member.name, "zip"))
            return error_set(err, ERROR_UNAUTHORIZED, "the JWT's header has crit or zip, which weir does not support");
    }
    return true;
}

static void read_claims(Arena *arena, Jwt *jwt)
{
    JsonElements members = {span_from(jwt->claims, 1)};
    for (Field member; json_next_member(&members, arena, &member);) {
        if (span_is(member.name, "sub"))
            jwt->subject =
                member.kind == VALUE_STRING || member.kind == VALUE_NUMBER ? json_unescape(&member, arena) : (Span){0};
        else if (span_is(member.name, "iss"))
            jwt->issuer = member;
        else if (span_is(member.name, "aud"))
            jwt->audience = member;
        else if (span_is(member.name, "exp"))
            jwt->expires = member;
        else if (span_is(member.name, "nbf"))
            jwt->not_before = member;
    }
}

bool jwt_parse(Span text, Arena *arena, Jwt *jwt, Error *err)
{
    Span rest = text, header = span_cut(&rest, '.'), claims = span_cut(&rest, '.');
    *jwt = (Jwt){text, {text.data, header.size + 1 + claims.size}, base64_decode(rest, arena)};
    if (!jwt->signature.size || !decode_object(header, arena, &header) || !decode_object(claims, arena, &jwt->claims))
        return error_set(err, ERROR_UNAUTHORIZED, "the token is neither one of those configured nor a signed JWT");
    read_claims(arena, jwt);
    return read_header(header, arena, jwt, err);
}

bool jwt_check_parties(const Jwt *jwt, const char *issuer, Names audience, Error *err)
{
    if (issuer && (jwt->issuer.kind != VALUE_STRING || !claim_has_one_of(&jwt->issuer, (Names){&issuer, 1})))
        return error_set(err, ERROR_UNAUTHORIZED, "the JWT's iss, \"%s\", is not the configured issuer",
                         text_excerpt(jwt->issuer.value).text);
    if (!audience.count)
        return jwt->audience.kind == VALUE_NULL ||
               error_set(err, ERROR_UNAUTHORIZED,
                         "the JWT has an aud, \"%s\", and the token has no audience; if that is your application, add "
                         "it as audience",
                         text_excerpt(jwt->audience.value).text);
    return claim_has_one_of(&jwt->audience, audience) ||
           error_set(err, ERROR_UNAUTHORIZED, "the JWT's aud, \"%s\", is not the configured audience",
                     text_excerpt(jwt->audience.value).text);
}

/* Leaves `seconds` alone if the claim is absent. */
static bool read_time(const Field *claim, double *seconds)
{
    if (claim->kind == VALUE_NUMBER)
        *seconds = strtod(claim->value.data, NULL); /* the claims' text goes on after the number */
    return claim->kind == VALUE_NUMBER || !claim->value.data;
}

bool jwt_check_times(const Jwt *jwt, Micros wall, Error *err)
{
    double now = (double)wall / SECOND, expires = 0, not_before = now;
    if (!jwt->expires.value.data)
        return error_set(err, ERROR_UNAUTHORIZED, "the JWT has no exp, and weir takes none that never expires");
    if (!read_time(&jwt->expires, &expires) || !read_time(&jwt->not_before, &not_before))
        return error_set(err, ERROR_UNAUTHORIZED, "the JWT's exp and nbf must be numbers of seconds since 1970");
    if (expires <= now)
        return error_set(err, ERROR_UNAUTHORIZED, "the JWT has expired; get a new one");
    return not_before <= now + EARLY_SECONDS ||
           error_set(err, ERROR_UNAUTHORIZED, "the JWT is not valid yet, by its nbf. Are both clocks right?");
}
