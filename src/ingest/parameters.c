/* What a post says beside its body. */
#include "ingest/post.h"

#include "util/text.h"

enum { MAX_KEY = 255 };

/* The parameters that a post takes beside the tables of job/options.h. */
static const Setting POST_SETTINGS[] = {
    {"wait", SETTING_SECONDS, offsetof(Post, wait), .help = "answer once the job has ended", .max = HOUR},
    {"dry_run", SETTING_BOOL, offsetof(Post, dry_run), .help = "check the rows, and store nothing"},
    {0},
};

static bool refuse_unknown(Span name, Error *err)
{
    const char *nearest = NULL;
    setting_nearest(POST_SETTINGS, name, &nearest);
    setting_nearest(JOB_PARAMETER_SETTINGS, name, &nearest);
    setting_nearest(JOB_DEFAULT_SETTINGS, name, &nearest);
    return error_set(err, ERROR_USAGE, "a request has no parameter \"%s\"; the nearest is %s", text_excerpt(name).text,
                     nearest);
}

bool post_set_parameter(Post *post, Span name, Span value)
{
    const Setting *own = setting_find(POST_SETTINGS, name), *setting = own;
    if (!setting && !(setting = setting_find(JOB_PARAMETER_SETTINGS, name)))
        setting = setting_find(JOB_DEFAULT_SETTINGS, name);
    if (!setting)
        return refuse_unknown(name, &post->error);
    if (!value.size) /* most likely a script's variable that was never set */
        return error_set(&post->error, ERROR_USAGE, "%s has no value; give one, or leave it out", setting->name);
    post->has_own_options |= !own;
    return setting_parse(setting, own ? (void *)post : &post->options, value, &post->arena, &post->error);
}

bool post_set_source(Post *post, const SourceRequest *source)
{
    post->source = source;
    post->wait = source->source->wait;
    post->dry_run = source->source->dry_run;
    post->has_own_options |= source->source->parameters.count || source->source->owner.count;
    return source_set_options(source->source, &post->options, &post->arena, &post->error);
}

/* A quoted key is a string of RFC 8941, where a backslash stands before a quote or a backslash. */
static Span unquoted(Span text, Arena *arena)
{
    if (text.size < 2 || text.data[0] != '"' || text.data[text.size - 1] != '"')
        return arena_copy(arena, text);
    char *key = arena_alloc(arena, text.size);
    size_t size = 0;
    for (size_t at = 1; at + 1 < text.size; at++) {
        at += text.data[at] == '\\' && at + 2 < text.size && (text.data[at + 1] == '"' || text.data[at + 1] == '\\');
        key[size++] = text.data[at];
    }
    key[size] = '\0';
    return (Span){key, size};
}

bool post_set_key(Post *post, Span header)
{
    Span key = unquoted(span_trim(header), &post->arena);
    if (!key.size || key.size > MAX_KEY)
        return error_set(&post->error, ERROR_USAGE, "Idempotency-Key must have 1 to %d bytes, not %zu", MAX_KEY,
                         key.size);
    bool printable = text_valid_prefix(key) == key.size;
    for (size_t i = 0; i < key.size; i++)
        printable &= (unsigned char)key.data[i] >= ' ' && key.data[i] != '\x7f';
    if (!printable)
        return error_set(&post->error, ERROR_USAGE, "Idempotency-Key must be UTF-8 text without control characters");
    post->options.key = key.data;
    post->has_own_options = true;
    return true;
}
