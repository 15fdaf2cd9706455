/* A [token]'s claim.NAME = A, B. */
#pragma once

#include "decode/decode.h"
#include "decode/path.h"
#include "util/setting.h"

typedef struct {
    JsonPath path; /* its text is the NAME */
    Names values;
} ClaimRule;

typedef struct {
    const ClaimRule *items;
    size_t count;
} ClaimRules;

/* Reads NAME as a selector reads claim:NAME, but a URL is one name. It lives in the arena. Fails with ERROR_USAGE. */
bool claim_path_parse(const char *name, Arena *arena, JsonPath *path, Error *err);
/* The claim, in the text of a JSON object. It has no data if there is none. */
Field claim_find(Span claims, const JsonPath *path, Arena *arena);
/* Whether a string, a number or a boolean is written as one of the values, or an array has one that is. */
bool claim_has_one_of(const Field *claim, Names values);
/* Fails with ERROR_UNAUTHORIZED. */
bool claim_rules_check(ClaimRules rules, Span claims, Error *err);
