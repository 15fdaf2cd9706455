/* Parses a source's selectors, fills in its defaults, and refuses what cannot work. */
#include "sources.h"

#include "rules.h"
#include "shared_paths.h"
#include "util/take.h"
#include "util/text.h"

enum { MAX_REPLY_HEADER = 256 };

/* weir's routes are these and what lies below them. */
static const char *const OWN_PATHS[] = {"/v1/queues", "/v1/jobs",      "/v1/categories", "/v1/workers", "/v1/groups",
                                        "/v1/calls",  "/v1/sources",   "/v1/schedules",  "/metrics",    "/healthz",
                                        "/readyz",    "/openapi.json", "/dashboard"};

/* Where a sender can put whatever it likes. */
static const unsigned SENT_ORIGINS = 1U << FROM_BODY | 1U << FROM_HEADER | 1U << FROM_QUERY;

static Span without_last_slash(Span path)
{
    path.size -= path.size && path.data[path.size - 1] == '/';
    return path;
}

const SourceConfig *config_source_at(const Config *config, const char *path)
{
    Span wanted = without_last_slash(span_of(path));
    VECTOR_EACH (source, &config->sources)
        for (size_t i = 0; i < source->path.count; i++)
            if (span_is(wanted, source->path.items[i]))
                return source;
    return NULL;
}

static bool is_own_path(Span path)
{
    for (size_t i = 0; i < COUNT_OF(OWN_PATHS); i++) {
        Span own = span_of(OWN_PATHS[i]);
        if (span_begins_with(path, own) && (path.size == own.size || path.data[own.size] == '/'))
            return true;
    }
    return !path.size;
}

static bool complete_paths(SourceConfig *source, const Section *section, Config *config, Error *err)
{
    if (!source->path.count) {
        source->path = (Names){arena_alloc(&config->arena, sizeof(char *)), 1};
        source->path.items[0] = arena_printf(&config->arena, "/in/%s", source->name);
    }
    for (size_t i = 0; i < source->path.count; i++) {
        const char *given = source->path.items[i];
        Excerpt shown = text_excerpt(span_of(given));
        Span path = arena_copy(&config->arena, without_last_slash(span_of(given)));
        if (given[0] != '/' || strpbrk(given, "?#%{}* \t"))
            return REFUSE("path", "path takes plain paths such as /v1/batch, with commas between them, not \"%s\"",
                          shown.text);
        if (is_own_path(path))
            return REFUSE("path", "the path %s belongs to weir's own routes; choose another", shown.text);
        if (names_contain((Names){source->path.items, i}, path.data))
            return REFUSE("path", "path has %s twice; a last slash makes no difference", shown.text);
        source->path.items[i] = path.data;
    }
    return true;
}

static bool complete_key(SourceConfig *source, const Section *section, BodyPaths *paths, Arena *arena, Error *err)
{
    if (!selector_parse(span_of(source->key), paths, arena, &source->key_selector, err)) {
        error_prefix(err, "key");
        return prefix_origin(section, "key", err);
    }
    for (size_t i = 0; i < source->key_selector.count; i++) {
        const Term *term = &source->key_selector.terms[i];
        if (term->level > LEVEL_DOCUMENT || term->origin == FROM_TEXT || term->origin == FROM_CONDITION)
            return REFUSE("key", "key tells one request from another, so it takes a header or a $ path without [*]; to "
                                 "drop repeated rows, give the queue mode = skip_duplicates");
    }
    return true;
}

static bool complete_token(SourceConfig *source, const Section *section, Arena *arena, Error *err)
{
    if (source->verify)
        return REFUSE("token", "a source with verify takes no token; leave one of the two out");
    if (!selector_parse(span_of(source->token), source->paths, arena, &source->token_selector, err)) {
        error_prefix(err, "token");
        return prefix_origin(section, "token", err);
    }
    Scope scope = source->token_selector.scope;
    return (scope.level <= LEVEL_DOCUMENT && !(scope.origins & ~SENT_ORIGINS)) ||
           REFUSE("token", "token says where a sender puts its token: header:NAME, query:NAME or a $ path without [*]. "
                           "The secret itself belongs in a [token]");
}

static bool complete_condition(SourceConfig *source, const Section *section, Arena *arena, Error *err)
{
    if ((source->condition = condition_parse(span_of(source->when), source->paths, arena, err)))
        return true;
    error_prefix(err, "when");
    return prefix_origin(section, "when", err);
}

static void list_claims(SourceConfig *source)
{
    for (const MappedColumn *column = source->columns; column < source->columns + source->column_count; column++)
        for (const Term *term = column->selector.terms; term < column->selector.terms + column->selector.count; term++)
            if (term->origin == FROM_CLAIM)
                VECTOR_PUSH(&source->claims, term->claim);
}

static bool is_reply_header(const Entry *entry)
{
    return entry->subkey && entry->setting->offset == offsetof(SourceConfig, reply_headers);
}

static bool complete_selectors(SourceConfig *source, const Section *section, Arena *arena, Error *err)
{
    BodyPaths *paths = arena_alloc(arena, sizeof *paths);
    MappedColumn *columns = arena_zeroed(arena, section->entries.count, sizeof *columns);
    source->paths = paths;
    source->columns = columns;
    if (!body_paths_begin(paths, source->rows, arena, err))
        return prefix_origin(section, "rows", err);
    VECTOR_EACH (entry, &section->entries) {
        if (!entry->subkey || is_reply_header(entry))
            continue;
        MappedColumn *column = &columns[source->column_count++];
        *column = (MappedColumn){arena_strdup(arena, entry->subkey), .origin = arena_strdup(arena, entry->origin)};
        if (!selector_parse(entry->value, paths, arena, &column->selector, err))
            return error_prefix(err, "%s: column.%s", entry->origin, column->name);
    }
    list_claims(source);
    if ((source->when && !complete_condition(source, section, arena, err)) ||
        (source->token && !complete_token(source, section, arena, err)))
        return false;
    if (source->other_keys == OTHER_KEYS_DROP && !source->column_count)
        return REFUSE("other_keys", "other_keys = drop needs a column.NAME, or every row would be empty");
    if (source->verify && paths->reads_claims)
        return REFUSE("verify", "a source with verify takes no token, so its selectors cannot have claim:");
    return !source->key || complete_key(source, section, paths, arena, err);
}

/* A source that reads claims has senders who do not trust each other, so none may say whose a row is. */
static bool check_owner_is_not_sent(const SourceConfig *source, Error *err)
{
    for (const MappedColumn *column = source->columns; column < source->columns + source->column_count; column++) {
        if (names_contain(source->owner, column->name) && (column->selector.scope.origins & SENT_ORIGINS))
            return error_set(err, ERROR_USAGE,
                             "%s: column.%s says whose a row is, but a sender could set it to another user's value. "
                             "Fill it from claims alone, list other columns in owner, or add owner = none",
                             column->origin, column->name);
    }
    return true;
}

static bool complete_owner(SourceConfig *source, const Section *section, Config *config, Error *err)
{
    const QueueConfig *queue = config_queue(config, source->queue);
    bool has_table = queue->table;
    Names *owner = &source->owner;
    if (owner->count == 1 && names_contain(*owner, "none")) {
        owner->count = 0;
        return true;
    }
    if (owner->count && !has_table)
        return REFUSE("owner", "owner needs a queue with a table; a function or a url must check whose a row is");
    Names mapped = {arena_zeroed(&config->arena, source->column_count + 1, sizeof(char *))};
    for (const MappedColumn *column = source->columns; column < source->columns + source->column_count; column++)
        if (owner->count || (has_table && selector_has_term(&column->selector, FROM_CLAIM)))
            mapped.items[mapped.count++] = column->name;
    for (size_t i = 0; i < owner->count; i++)
        if (!names_contain(mapped, owner->items[i]))
            return REFUSE("owner",
                          "owner names \"%s\", which a sender could set to anything; add column.%s = claim:sub",
                          text_excerpt(span_of(owner->items[i])).text, text_excerpt(span_of(owner->items[i])).text);
    *owner = owner->count ? *owner : mapped;
    return !source->paths->reads_claims || !queue_changes_rows(queue) || check_owner_is_not_sent(source, err);
}

static bool complete_signature(SourceConfig *source, const Section *section, Arena *arena, Error *err)
{
    if (source->verify && !source->secret.count)
        return REFUSE("verify", "verify needs a secret or a secret_file");
    if (!source->verify && source->secret.count)
        return REFUSE("secret", "secret needs verify, which says how the sender signs");
    if ((source->verify == SIGNED_BY_HMAC) != (source->signature_header != NULL))
        return REFUSE(source->signature_header ? "signature_header" : "verify",
                      "verify = hmac and signature_header need each other");
    source->signature = (SignatureRule){source->verify, source->signature_header};
    return signature_set_secrets(&source->signature, source->secret, arena, err) ||
           prefix_origin(section, "secret", err);
}

static bool complete_reply(SourceConfig *source, const Section *section, Error *err)
{
    if (source->redirect && (source->reply || source->reply_body))
        return REFUSE("redirect", "redirect answers 303, so it cannot have reply or reply_body");
    if (source->reply_type && !source->reply_body)
        return REFUSE("reply_type", "reply_type needs a reply_body");
    if (source->reply_body && (source->reply == 204 || source->reply == 205))
        return REFUSE("reply_body", "a reply with status %d has no body", (int)source->reply);
    Field value;
    if (source->reply_body && !source->reply_type)
        source->reply_type = json_read_value(span_of(source->reply_body), &value, err) ? "application/json"
                                                                                       : "text/plain; charset=utf-8";
    return true;
}

static bool check_reply_header(const SourceConfig *source, Span name, Span value, Error *err)
{
    static const char OWN[] = "Allow Connection Content-Length Content-Type Idempotent-Replayed Location "
                              "Transfer-Encoding Access-Control-Allow-Origin Access-Control-Allow-Credentials";
    for (size_t i = 0; i < name.size; i++)
        if (!is_letter(name.data[i]) && !is_digit(name.data[i]) && !strchr("-_.", name.data[i]))
            return error_set(err, ERROR_USAGE, "a header's name has letters, digits and hyphens");
    for (size_t i = 0; i < value.size; i++)
        if ((unsigned char)value.data[i] < ' ' || value.data[i] == '\x7f')
            return error_set(err, ERROR_USAGE, "a header cannot have a line break or another control character");
    if (is_one_of(name, OWN))
        return error_set(err, ERROR_USAGE, "weir sets this header itself; see reply_type, redirect and cors_origins");
    if (header_find(source->reply_headers, name).data)
        return error_set(err, ERROR_USAGE, "this header is already given; keep one");
    return (source->reply_headers.count < SOURCE_MAX_REPLY_HEADERS && name.size + value.size <= MAX_REPLY_HEADER) ||
           error_set(err, ERROR_USAGE, "a source can have %d headers, of %d bytes each", SOURCE_MAX_REPLY_HEADERS,
                     MAX_REPLY_HEADER);
}

static bool complete_reply_headers(SourceConfig *source, const Section *section, Arena *arena, Error *err)
{
    Parameter *items = arena_zeroed(arena, section->entries.count, sizeof *items);
    source->reply_headers.items = items;
    VECTOR_EACH (entry, &section->entries) {
        if (!is_reply_header(entry) || !entry->value.size)
            continue;
        Span name = arena_copy(arena, span_of(entry->subkey));
        if (!check_reply_header(source, name, entry->value, err))
            return error_prefix(err, "%s: reply_header.%s", entry->origin, text_excerpt(name).text);
        items[source->reply_headers.count++] = (Parameter){name, arena_copy(arena, entry->value)};
    }
    return true;
}

static bool complete_max_body(SourceConfig *source, const Section *section, const ServerConfig *server, Error *err)
{
    source->max_body = source->max_body ? source->max_body : server->max_body;
    return source->max_body <= server->body_budget ||
           REFUSE("max_body", "max_body is more than body_budget; raise that in [server], or lower this");
}

static bool complete_parameters(SourceConfig *source, const Section *section, Config *config, Error *err)
{
    Parameter *items = arena_zeroed(&config->arena, section->entries.count, sizeof *items);
    source->parameters.items = items;
    VECTOR_EACH (entry, &section->entries)
        if (entry->value.size && entry->base == offsetof(SourceConfig, job))
            items[source->parameters.count++] =
                (Parameter){span_of(entry->setting->name), arena_copy(&config->arena, entry->value)};
    return !source->job.callback || config_callback(config, source->job.callback) ||
           REFUSE("callback", "callback needs a section [callback %s]", source->job.callback);
}

bool source_complete(SourceConfig *source, const Section *section, Config *config, Error *err)
{
    if (!source->queue)
        source->queue = source->name;
    if (!config_queue(config, source->queue))
        return REFUSE("queue", "[source %s] needs a section [queue %s], or `queue` with the name of another",
                      source->name, text_excerpt(span_of(source->queue)).text);
    return complete_paths(source, section, config, err) && complete_selectors(source, section, &config->arena, err) &&
           complete_owner(source, section, config, err) && complete_signature(source, section, &config->arena, err) &&
           complete_reply(source, section, err) && complete_reply_headers(source, section, &config->arena, err) &&
           complete_max_body(source, section, &config->server, err) &&
           complete_parameters(source, section, config, err) && shared_paths_check(source, section, config, err);
}
