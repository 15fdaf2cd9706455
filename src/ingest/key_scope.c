/*
 * Each public token and each signed-in user has keys of their own, and so has each source. Such a key is a hash of who
 * sent it and of what was sent. It holds a tab, which no Idempotency-Key can.
 */
#include "key_scope.h"

#include "util/encoding.h"

#include <gnutls/crypto.h>

static const char *scoped(const char *source, Span caller, const char *key, Arena *arena)
{
    const char *text = arena_printf(arena, "%.*s\n%s", (int)caller.size, caller.data, key);
    char digest[32];
    gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), digest);
    return arena_printf(arena, "%s\t%s", source, hex_encode((Span){digest, sizeof digest}, arena).data);
}

void scope_keys(Post *post)
{
    JobOptions *options = &post->options;
    if (!options->key && !options->unique)
        return;
    Span caller = post->source ? post->source->user : (Span){0};
    if (!caller.size)
        caller = post->token && post->token->public ? span_of(post->token->name) : SPAN("");
    if (options->key && (caller.size || post->source))
        options->key = scoped(post->source ? post->source->source->name : "", caller, options->key, &post->arena);
    if (options->unique && caller.size)
        options->unique = scoped("", caller, options->unique, &post->arena);
}
