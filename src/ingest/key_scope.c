/*
 * Each public token and each signed-in user has keys of their own, and so has each source. Such a key is a hash of who
 * sent it and of what was sent. It holds a tab, which no Idempotency-Key can.
 */
#include "key_scope.h"

#include "decode/json.h"
#include "util/encoding.h"
#include "util/text.h"

#include <gnutls/crypto.h>

static void add_claim(Buffer *caller, Field claim, Arena *arena)
{
    buffer_add_char(caller, ' ');
    text_add_json(caller, claim.value.data ? json_unescape(&claim, arena) : SPAN(""));
}

static bool is_subject(const JsonPath *claim)
{
    return claim->count == 1 && span_is(claim->steps->name, "sub");
}

static void add_user(Buffer *caller, const TokenConfig *token, const SourceRequest *request, Arena *arena)
{
    add_claim(caller, json_member(request->claims, "sub", arena), arena);
    if (!token->issuer)
        add_claim(caller, json_member(request->claims, "iss", arena), arena);
    VECTOR_EACH (claim, &request->source->claims)
        if (!is_subject(claim))
            add_claim(caller, claim_find(request->claims, claim, arena), arena);
}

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
    SCOPED(Buffer) caller = {0};
    bool is_user = post->source && post->source->claims.size;
    if (is_user || (post->token && post->token->public))
        buffer_add_text(&caller, post->token->name);
    if (is_user)
        add_user(&caller, post->token, post->source, &post->arena);
    if (options->key && (caller.size || post->source))
        options->key =
            scoped(post->source ? post->source->source->name : "", buffer_span(&caller), options->key, &post->arena);
    if (options->unique && caller.size)
        options->unique = scoped("", buffer_span(&caller), options->unique, &post->arena);
}
