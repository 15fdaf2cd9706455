/* Checks that sources with one path agree on access, format, reply and store, since they share each request. */
#include "shared_paths.h"

#include "rules.h"

static bool same_text(const char *a, const char *b)
{
    return span_equal(span_of(a), span_of(b));
}

static bool has_all(Names names, Names wanted)
{
    for (size_t i = 0; i < wanted.count; i++)
        if (!names_contain(names, wanted.items[i]))
            return false;
    return true;
}

static bool same_headers(Parameters a, Parameters b)
{
    for (size_t i = 0; i < a.count; i++)
        if (!span_equal(header_find(b, a.items[i].name), a.items[i].value))
            return false;
    return a.count == b.count;
}

static const char *differing_key(const SourceConfig *a, const SourceConfig *b)
{
    const struct {
        const char *key;
        bool is_same;
    } keys[] = {
        {"verify", a->verify == b->verify},
        {"signature_header", same_text(a->signature_header, b->signature_header)},
        {"secret", has_all(a->secret, b->secret) && has_all(b->secret, a->secret)},
        {"token", same_text(a->token, b->token)},
        {"format", a->format == b->format},
        {"max_body", a->max_body == b->max_body},
        {"reply", a->reply == b->reply},
        {"reply_body", same_text(a->reply_body, b->reply_body)},
        {"reply_type", same_text(a->reply_type, b->reply_type)},
        {"reply_header", same_headers(a->reply_headers, b->reply_headers)},
        {"redirect", same_text(a->redirect, b->redirect)},
        {"wait", a->wait == b->wait},
        {"dry_run", a->dry_run == b->dry_run},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!keys[i].is_same)
            return keys[i].key;
    return NULL;
}

static bool check_tokens(const SourceConfig *a, const SourceConfig *b, const Config *config, Error *err)
{
    VECTOR_EACH (token, &config->tokens) {
        if (a->verify || !(token->permissions & MAY_POST) ||
            token_may_use_source(token, a) == token_may_use_source(token, b))
            continue;
        const SourceConfig *lacking = token_may_use_source(token, a) ? b : a;
        return error_set(err, ERROR_USAGE, "[token %s] must be for both or for neither; add %s to its %s", token->name,
                         token->sources.count ? lacking->name : lacking->queue,
                         token->sources.count ? "sources" : "queues");
    }
    return true;
}

static bool check_stores(const QueueConfig *a, const QueueConfig *b, Error *err)
{
    if (a->store == b->store && (a->store == STORE_JOURNAL || a->store == STORE_POSTGRES))
        return true;
    return error_set(err, ERROR_USAGE,
                     "a request must be stored for both or for neither, which cannot be promised with %s (queue %s) "
                     "and %s (queue %s); give both store = journal, or both store = postgres",
                     STORE_NAMES[a->store], a->name, STORE_NAMES[b->store], b->name);
}

static bool check_pair(const SourceConfig *a, const SourceConfig *b, const Config *config, Error *err)
{
    const char *key = differing_key(a, b);
    if (key)
        return error_set(err, ERROR_USAGE, "both need the same %s; give them that, or different paths", key);
    return check_tokens(a, b, config, err) &&
           check_stores(config_queue(config, a->queue), config_queue(config, b->queue), err);
}

bool shared_paths_check(const SourceConfig *source, const Section *section, const Config *config, Error *err)
{
    VECTOR_EACH (other, &config->sources)
        for (size_t i = 0; i < source->path.count; i++)
            if (names_contain(other->path, source->path.items[i]) && !check_pair(other, source, config, err)) {
                error_prefix(err, "[source %s] has the path %s too", other->name, source->path.items[i]);
                return prefix_origin(section, "path", err);
            }
    return true;
}
