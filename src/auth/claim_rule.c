/* Finds a JWT's claims by name, and compares them with the values that a token lists. */
#include "auth/claim_rule.h"

#include "decode/json.h"
#include "decode/path_tree.h"
#include "util/take.h"
#include "util/text.h"

static bool is_name_character(char c)
{
    return !is_blank(c) && !strchr(".[\"'", c);
}

static bool is_url_character(char c)
{
    return c == '.' || is_name_character(c);
}

bool claim_path_parse(const char *name, Arena *arena, JsonPath *path, Error *err)
{
    Span copy = arena_copy(arena, span_of(name)), rest = copy;
    Span first = take_while(&rest, strstr(name, "://") ? is_url_character : is_name_character);
    bool valid = json_path_take_steps(&rest, first, arena, path) && !rest.size && path->count;
    for (size_t i = 0; valid && i < path->count; i++)
        valid = path->steps[i].kind != STEP_EACH;
    path->text = copy.data;
    return valid || error_set(err, ERROR_USAGE,
                              "\"%s\" names no claim; write it as in claim.role, claim.app_metadata.role or "
                              "claim.['a.name']",
                              text_excerpt(copy).text);
}

Field claim_find(Span claims, const JsonPath *path, Arena *arena)
{
    return json_path_get(path, (Field){.value = claims, .kind = VALUE_OBJECT}, arena);
}

static bool is_listed(const Field *claim, Names values)
{
    SCOPED(Arena) arena = {0};
    const bool is_scalar = claim->kind == VALUE_STRING || claim->kind == VALUE_NUMBER || claim->kind == VALUE_BOOL;
    const Span text = json_unescape(claim, &arena);
    for (size_t i = 0; is_scalar && i < values.count; i++)
        if (span_is(text, values.items[i]))
            return true;
    return false;
}

bool claim_has_one_of(const Field *claim, Names values)
{
    if (claim->kind != VALUE_ARRAY)
        return is_listed(claim, values);
    JsonElements elements = json_elements(claim);
    for (Field element; json_next_element(&elements, &element);)
        if (is_listed(&element, values))
            return true;
    return false;
}

bool claim_rules_check(ClaimRules rules, Span claims, Error *err)
{
    SCOPED(Arena) arena = {0};
    for (const ClaimRule *rule = rules.items; rules.count--; rule++) {
        Field claim = claim_find(claims, &rule->path, &arena);
        if (!claim_has_one_of(&claim, rule->values))
            return error_set(err, ERROR_UNAUTHORIZED, "the JWT's %s, \"%s\", is not one of those in claim.%s",
                             rule->path.text, text_excerpt(claim.value).text, rule->path.text);
    }
    return true;
}
