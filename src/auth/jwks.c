/* Fetches JWK Sets. A set is replaced only by one that has a usable key. */
#include "auth/jwks.h"

#include "auth/network.h"
#include "http_client/http_client.h"
#include "util/log.h"

#include <curl/curl.h>

#define FETCH_TIMEOUT (5 * SECOND)
#define REFRESH_INTERVAL (5 * MINUTE)
/* After a failure, and after a fetch that a request has asked for. */
#define MIN_INTERVAL (5 * SECOND)
enum { MAX_SET_BYTES = 1 << 20 };

typedef struct {
    HttpRequest request;
    Jwks *jwks;
    char *url;
    JwtKeys *keys; /* or NULL */
    Error failure; /* of the last fetch */
    bool is_configured, was_asked, is_fetching;
    Micros due, next_allowed;
    MessageList waiting;
} KeySet;

struct Jwks {
    pthread_mutex_t lock;
    HttpChannel *channel;  /* under lock; opened for the first fetch */
    VECTOR(KeySet *) sets; /* under lock, with their fields. It only grows */
};

static KeySet *set_of(Jwks *jwks, const char *url)
{
    VECTOR_EACH (set, &jwks->sets)
        if (strcmp((*set)->url, url) == 0)
            return *set;
    KeySet *set = NEW(KeySet);
    *set = (KeySet){.jwks = jwks, .url = memory_strdup(url), .due = NEVER};
    error_set(&set->failure, ERROR_NO_KEYS, "no answer yet");
    VECTOR_PUSH(&jwks->sets, set);
    return set;
}

static HttpRequest keys_request(const char *url, void (*on_end)(HttpRequest *, const HttpReply *))
{
    return (HttpRequest){.url = url, .timeout = FETCH_TIMEOUT, .max_reply = MAX_SET_BYTES, .on_end = on_end};
}

static JwtKeys *read_reply(const HttpReply *reply, Error *err)
{
    if (reply->is_too_large)
        error_set(err, ERROR_NO_KEYS, "the reply is larger than 1MiB");
    else if (reply->failure)
        error_set(err, ERROR_NO_KEYS, "%s", reply->failure);
    else if (reply->status != 200)
        error_set(err, ERROR_NO_KEYS, "the server answered %d%s", reply->status,
                  reply->status / 100 == 3 ? ", and weir follows no redirect" : "");
    else
        return jwt_keys_parse(reply->body, err);
    return NULL;
}

bool jwks_url_is_safe(const char *url)
{
    CURLU *parts = curl_url();
    char *scheme = NULL, *host = NULL;
    bool is_safe = curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
                   curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                   curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                   (strcmp(scheme, "https") == 0 || host_is_loopback(span_of(host)));
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(parts);
    return is_safe;
}

bool jwks_fetch(const char *url, Error *err)
{
    SCOPED(Arena) arena = {0};
    HttpReply reply = http_client_run(keys_request(url, NULL), &arena);
    AUTO(JwtKeys) keys = read_reply(&reply, err);
    return keys != NULL;
}

/* Takes over the keys, which are NULL after a failure. Returns whether that failure is a new one. */
static bool publish(Jwks *jwks, KeySet *set, JwtKeys *keys, const Error *failure, MessageList *waiting)
{
    LOCKED(&jwks->lock);
    Micros now = clock_monotonic();
    bool is_news = !keys && strcmp(failure->message, set->failure.message) != 0;
    set->failure = *failure;
    if (keys) {
        jwt_keys_unref(set->keys);
        set->keys = keys;
    }
    set->due = now + (keys ? REFRESH_INTERVAL : MIN_INTERVAL);
    /* Requests that only waited for the first fetch do not count against the limit on refreshes. */
    if (set->was_asked || !keys)
        set->next_allowed = now + MIN_INTERVAL;
    set->was_asked = set->is_fetching = false;
    *waiting = set->waiting;
    set->waiting = (MessageList){0};
    return is_news;
}

static void end_fetch(HttpRequest *request, const HttpReply *reply)
{
    KeySet *set = (KeySet *)request;
    Error failure = {0};
    MessageList waiting;
    JwtKeys *keys = read_reply(reply, &failure);
    if (publish(set->jwks, set, keys, keys ? &(Error){0} : &failure, &waiting))
        log_warning("cannot fetch a jwks_url, so its keys stay as they are; `weir check` says which: %s",
                    error_for_log(&failure).text);
    message_list_return(waiting);
}

/* Under lock. */
static void fetch(KeySet *set)
{
    Jwks *jwks = set->jwks;
    if (set->is_fetching)
        return;
    set->is_fetching = true;
    set->request = keys_request(set->url, end_fetch);
    jwks->channel = jwks->channel ? jwks->channel : http_channel_open();
    http_channel_send(jwks->channel, &set->request);
}

Jwks *jwks_new(void)
{
    Jwks *jwks = NEW(Jwks);
    pthread_mutex_init(&jwks->lock, NULL);
    return jwks;
}

void jwks_free(Jwks *jwks)
{
    if (jwks->channel)
        http_channel_close(jwks->channel);
    VECTOR_EACH (set, &jwks->sets) {
        jwt_keys_unref((*set)->keys);
        free((*set)->url);
        free(*set);
    }
    VECTOR_FREE(&jwks->sets);
    free(jwks);
}

void jwks_fetch_due(Jwks *jwks)
{
    LOCKED(&jwks->lock);
    VECTOR_EACH (set, &jwks->sets)
        if ((*set)->is_configured && (*set)->due <= clock_monotonic())
            fetch(*set);
}

void jwks_set_urls(Jwks *jwks, Names urls)
{
    LOCKED(&jwks->lock);
    VECTOR_EACH (set, &jwks->sets)
        (*set)->is_configured = false;
    for (size_t i = 0; i < urls.count; i++) {
        KeySet *set = set_of(jwks, urls.items[i]);
        set->is_configured = true;
        fetch(set);
    }
}

JwtKeys *jwks_keys(Jwks *jwks, const char *url, Error *err)
{
    LOCKED(&jwks->lock);
    const KeySet *set = set_of(jwks, url);
    if (set->keys)
        return jwt_keys_ref(set->keys);
    error_set(err, ERROR_NO_KEYS, "weir has no keys from jwks_url to verify the JWT with: %s", set->failure.message);
    return NULL;
}

bool jwks_may_refresh(Jwks *jwks, const char *url)
{
    LOCKED(&jwks->lock);
    return clock_monotonic() >= set_of(jwks, url)->next_allowed;
}

void jwks_refresh(Jwks *jwks, const char *url, Message *message)
{
    LOCKED(&jwks->lock);
    KeySet *set = set_of(jwks, url);
    if (clock_monotonic() < set->next_allowed) {
        message_return(message);
        return;
    }
    set->was_asked = set->keys != NULL;
    message_list_add(&set->waiting, message);
    fetch(set);
}
