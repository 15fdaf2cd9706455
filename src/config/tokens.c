/* Fills in a token's defaults, and refuses what cannot work. */
#include "tokens.h"

#include "rules.h"
#include "util/take.h"
#include "util/text.h"

static bool check_length(const char *secrets, const char *section, const char *name, const char *key, Error *err)
{
    enum { MIN_BYTES = 16 };
    size_t shortest = MIN_BYTES;
    for (Span rest = span_of(secrets); rest.size;) {
        Span secret = span_cut(&rest, '\n');
        shortest = MIN(shortest, secret.size);
    }
    return shortest == MIN_BYTES ||
           error_set(
               err, ERROR_USAGE,
               "weir listens beyond loopback, and the %s of [%s%s] has fewer than %d bytes, so it can be guessed; "
               "make the line with: echo %s = $(openssl rand -hex 16)",
               key, section, name, MIN_BYTES, key);
}

bool config_check_token_lengths(const Config *config, Error *err)
{
    VECTOR_EACH (token, &config->tokens)
        if (!token->public && !check_length(token->secret, "token ", token->name, "secret", err))
            return false;
    return check_length(config->server.admin_token, "server", "", "admin_token", err);
}

/* Whether the key is there, even with an empty value. */
static bool is_written(const Section *section, const char *key)
{
    VECTOR_EACH (entry, &section->entries)
        if (strcmp(entry->setting->name, key) == 0)
            return true;
    return false;
}

static bool check_names(Names names, const char *key, const Section *section, Error *err)
{
    for (size_t i = 0; i < names.count; i++) {
        Span name = span_of(names.items[i]);
        if (!span_is(name, "*") && !config_name_is_valid(name))
            return REFUSE(key, "%s takes * or names with commas between them, not \"%s\"", key,
                          text_excerpt(name).text);
    }
    return true;
}

static bool complete_may(TokenConfig *token, const Section *section, Error *err)
{
    static const struct {
        const char *word;
        unsigned permissions;
    } WORDS[] = {{"post", MAY_POST}, {"metrics", MAY_METRICS}, {"read", MAY_READ}, {"control", MAY_CONTROL | MAY_READ}};
    if (is_written(section, "may") && !section_entry(section, "may"))
        return REFUSE("may", "may is empty; list post, metrics, read or control, or leave it out");
    for (size_t i = 0; i < token->may.count; i++) {
        size_t known = 0;
        while (known < COUNT_OF(WORDS) && strcmp(WORDS[known].word, token->may.items[i]) != 0)
            known++;
        if (known == COUNT_OF(WORDS))
            return REFUSE("may", "may takes post, metrics, read and control, with commas between them, not \"%s\"",
                          text_excerpt(span_of(token->may.items[i])).text);
        token->permissions |= WORDS[known].permissions;
    }
    return token->permissions == MAY_POST || (token->secret && !token->public) ||
           REFUSE("may", "%s can only post, so leave out may", token->public ? "a public token" : "a JWT");
}

/* Anyone has a public token, so it gets none of the parameters that start other work or touch other jobs. */
static Names default_parameters(bool is_public)
{
    static const char *ALL[] = {"*"};
    static const char *HARMLESS[] = {"bytes",  "column_names", "date_order", "decimal",   "delimiter",    "epoch_unit",
                                     "header", "null",         "quote",      "time_zone", "unknown_keys", "wait"};
    return is_public ? (Names){HARMLESS, COUNT_OF(HARMLESS)} : (Names){ALL, COUNT_OF(ALL)};
}

static bool complete_parameters(TokenConfig *token, const Section *section, Error *err)
{
    if (!is_written(section, "parameters"))
        token->parameters = default_parameters(token->public);
    if (token->parameters.count == 1 && names_contain(token->parameters, "none"))
        token->parameters.count = 0;
    for (size_t i = 0; i < token->parameters.count; i++) {
        Span name = span_of(token->parameters.items[i]);
        if (!span_is(name, "*") && !span_is(name, "wait") && !span_is(name, "dry_run") && !span_is(name, "source") &&
            !setting_find(JOB_DEFAULT_SETTINGS, name) && !setting_find(JOB_PARAMETER_SETTINGS, name))
            return REFUSE("parameters", "parameters takes *, none, or parameters of a request, and \"%s\" is not one",
                          text_excerpt(name).text);
    }
    return true;
}

static bool share_a_secret(const char *some, const char *others)
{
    for (Span left = span_of(some); left.size;) {
        Span secret = span_cut(&left, '\n');
        for (Span right = span_of(others); right.size;)
            if (span_equal(secret, span_cut(&right, '\n')))
                return true;
    }
    return false;
}

static bool check_secret(const TokenConfig *token, const Section *section, const Config *config, Error *err)
{
    if (token->issuer || token->audience.count)
        return REFUSE(token->issuer ? "issuer" : "audience", "issuer and audience are for JWTs, not for a secret");
    if (token->claims.count)
        return REFUSE("secret", "claim.%s is for JWTs, not for a secret", token->claims.items[0].path.text);
    if (token->rate_by == RATE_BY_SUBJECT)
        return REFUSE("rate_by", "rate_by = subject is for JWTs; with a secret, use token or ip");
    if (share_a_secret(config->server.admin_token, token->secret))
        return REFUSE("secret", "[token %s] needs a secret other than admin_token", token->name);
    VECTOR_EACH (other, &config->tokens)
        if (share_a_secret(other->secret, token->secret))
            return REFUSE("secret", "[token %s] needs a secret other than that of [token %s]", token->name,
                          other->name);
    return true;
}

static bool load_key_file(TokenConfig *token, const Section *section, Error *err)
{
    SCOPED(Buffer) bytes = {0};
    Span text;
    if (text_file_load(token->jwt_key_file, &bytes, &text, err) && (token->jwt_keys = jwt_keys_parse(text, err)))
        return true;
    error_prefix(err, "jwt_key_file");
    return prefix_origin(section, "jwt_key_file", err);
}

static bool read_claim_rule(const Entry *entry, Arena *arena, ClaimRule *rule, Error *err)
{
    if (strcmp(entry->subkey, "aud") == 0)
        return error_set(err, ERROR_USAGE, "for a JWT's aud, write audience = ... in place of claim.aud");
    return claim_path_parse(entry->subkey, arena, &rule->path, err) &&
           setting_parse(entry->setting, &rule->values, entry->value, arena, err) &&
           (rule->values.count ||
            error_set(err, ERROR_USAGE, "claim.%s is empty; list its values, or leave it out", entry->subkey));
}

static bool complete_claims(TokenConfig *token, const Section *section, Arena *arena, Error *err)
{
    ClaimRule *rules = arena_zeroed(arena, section->entries.count, sizeof *rules);
    token->claims.items = rules;
    VECTOR_EACH (entry, &section->entries)
        if (entry->subkey && !read_claim_rule(entry, arena, &rules[token->claims.count++], err))
            return error_prefix(err, "%s", entry->origin);
    return true;
}

static bool complete_jwt(TokenConfig *token, const Section *section, Error *err)
{
    if (!token->sources.count)
        return REFUSE("sources", "[token %s] takes JWTs, so it needs `sources`", token->name);
    if (section_entry(section, "queues") || section_entry(section, "parameters"))
        return REFUSE(section_entry(section, "queues") ? "queues" : "parameters",
                      "a JWT can only post to sources, so its token cannot have queues or parameters");
    /* An empty variable must not turn a check off. */
    if ((is_written(section, "issuer") && !token->issuer) ||
        (is_written(section, "audience") && !token->audience.count))
        return REFUSE("issuer", "[token %s] has an empty issuer or audience; give it, or leave it out", token->name);
    if (token->jwks_url && !token->audience.count && !token->claims.count)
        return REFUSE(
            "jwks_url",
            "[token %s] would take the JWTs that its provider makes for other applications; add "
            "audience = YOUR_APP or, for JWTs with no aud, a line such as claim.client_id = YOUR_APP (Cognito) "
            "or claim.azp = https://YOUR_SITE (Clerk)",
            token->name);
    if (token->jwt_secret)
        token->jwt_keys = jwt_keys_of_secret(span_of(token->jwt_secret));
    return !token->jwt_key_file || load_key_file(token, section, err);
}

static bool complete_rate(TokenConfig *token, const Section *section, Error *err)
{
    if (!token->rate.count && (token->burst || token->rate_by))
        return REFUSE(token->burst ? "burst" : "rate_by", "burst and rate_by need a rate, such as 20/s");
    if (!token->burst)
        token->burst = token->rate.count;
    return true;
}

bool token_complete(TokenConfig *token, const Section *section, Config *config, Error *err)
{
    if (is_written(section, "sources") && !token->sources.count)
        return REFUSE("sources", "sources is empty; name the sources that the token may post to, or leave it out");
    if (is_written(section, "queues") && !section_entry(section, "queues") && !token->sources.count)
        return REFUSE("queues", "[token %s] has an empty `queues`; name them, or write queues = * for all",
                      token->name);
    if (token->sources.count && !section_entry(section, "queues"))
        token->queues.count = 0;
    if (!!token->secret + !!token->jwt_secret + !!token->jwt_key_file + !!token->jwks_url != 1)
        return REFUSE("secret",
                      "[token %s] needs a secret or a secret_file or, for JWTs, one of jwt_secret, jwt_secret_file, "
                      "jwt_key_file and jwks_url",
                      token->name);
    return check_names(token->queues, "queues", section, err) && check_names(token->sources, "sources", section, err) &&
           complete_may(token, section, err) && complete_parameters(token, section, err) &&
           complete_rate(token, section, err) && complete_claims(token, section, &config->arena, err) &&
           (token->secret ? check_secret(token, section, config, err) : complete_jwt(token, section, err));
}
