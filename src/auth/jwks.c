/* Fetches JWK Sets with libcurl, all on one thread. A set is replaced only by one that has a usable key. */
#include "auth/jwks.h"

#include "auth/network.h"
#include "util/log.h"
#include "util/system.h"

#include <curl/curl.h>

#define FETCH_TIMEOUT (5 * SECOND)
#define REFRESH_INTERVAL (5 * MINUTE)
/* After a failure, and after a fetch that a request has asked for. */
#define MIN_INTERVAL (5 * SECOND)
enum { MAX_SET_BYTES = 1 << 20 };

typedef struct {
    char *url;
    JwtKeys *keys; /* or NULL */
    Error failure; /* of the last fetch */
    bool is_configured, was_asked;
    Micros due, next_allowed;
    MessageList waiting;
    CURL *transfer; /* NULL between fetches */
    Buffer body;    /* not under the lock: only the thread has it */
} KeySet;

struct Jwks {
    pthread_t thread;
    CURLM *multi;
    atomic_bool stopping;
    pthread_mutex_t lock;
    VECTOR(KeySet *) sets; /* under lock, with their fields. It only grows */
};

static KeySet *set_of(Jwks *jwks, const char *url)
{
    VECTOR_EACH (set, &jwks->sets)
        if (strcmp((*set)->url, url) == 0)
            return *set;
    KeySet *set = NEW(KeySet);
    *set = (KeySet){memory_strdup(url), .due = NEVER};
    error_set(&set->failure, ERROR_NO_KEYS, "no answer yet");
    VECTOR_PUSH(&jwks->sets, set);
    return set;
}

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    Buffer *body = context;
    buffer_add(body, (Span){bytes, size * count});
    return body->size <= MAX_SET_BYTES ? size * count : 0;
}

static CURL *transfer_new(const char *url, Buffer *body)
{
    CURL *transfer = curl_easy_init();
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(transfer, CURLOPT_PROXY, ""); /* only from the configured URL, whatever the environment says */
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, (long)(FETCH_TIMEOUT / MILLISECOND));
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, body);
    return transfer;
}

static JwtKeys *read_reply(CURL *transfer, CURLcode result, Span body, Error *err)
{
    long status = 0;
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
    if (body.size > MAX_SET_BYTES)
        error_set(err, ERROR_NO_KEYS, "the reply is larger than 1MiB");
    else if (result != CURLE_OK)
        error_set(err, ERROR_NO_KEYS, "%s", curl_easy_strerror(result));
    else if (status != 200)
        error_set(err, ERROR_NO_KEYS, "the server answered %ld%s", status,
                  status / 100 == 3 ? ", and weir follows no redirect" : "");
    else
        return jwt_keys_parse(body, err);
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
    SCOPED(Buffer) body = {0};
    CURL *transfer = transfer_new(url, &body);
    CURLcode result = curl_easy_perform(transfer);
    AUTO(JwtKeys) keys = read_reply(transfer, result, buffer_span(&body), err);
    curl_easy_cleanup(transfer);
    return keys != NULL;
}

/* Returns when the next one is due. */
static Micros begin_due(Jwks *jwks)
{
    LOCKED(&jwks->lock);
    Micros now = clock_steady(), next = NEVER;
    VECTOR_EACH (item, &jwks->sets) {
        KeySet *set = *item;
        if (!set->transfer && set->due <= now) {
            set->transfer = transfer_new(set->url, &set->body);
            curl_easy_setopt(set->transfer, CURLOPT_PRIVATE, set);
            curl_multi_add_handle(jwks->multi, set->transfer);
        }
        next = set->transfer ? next : MIN(next, set->due);
    }
    return next;
}

/* Takes over the keys, which are NULL after a failure. Returns whether that failure is a new one. */
static bool publish(Jwks *jwks, KeySet *set, JwtKeys *keys, const Error *failure, MessageList *waiting)
{
    LOCKED(&jwks->lock);
    Micros now = clock_steady();
    bool is_news = !keys && strcmp(failure->message, set->failure.message) != 0;
    set->failure = *failure;
    if (keys) {
        jwt_keys_unref(set->keys);
        set->keys = keys;
    }
    set->due = set->is_configured ? now + (keys ? REFRESH_INTERVAL : MIN_INTERVAL) : NEVER;
    /* Those who came while the first set was on its way have asked for nothing more. */
    if (set->was_asked || !keys)
        set->next_allowed = now + MIN_INTERVAL;
    set->was_asked = false;
    set->transfer = NULL;
    *waiting = set->waiting;
    set->waiting = (MessageList){0};
    return is_news;
}

static void end(Jwks *jwks, CURL *transfer, CURLcode result)
{
    KeySet *set = NULL;
    Error failure = {0};
    MessageList waiting;
    curl_easy_getinfo(transfer, CURLINFO_PRIVATE, &set);
    JwtKeys *keys = read_reply(transfer, result, buffer_span(&set->body), &failure);
    if (publish(jwks, set, keys, keys ? &(Error){0} : &failure, &waiting))
        log_warning("cannot fetch a jwks_url, so its keys stay as they are; `weir check` says which: %s",
                    error_for_log(&failure).text);
    message_list_return(waiting);
    buffer_free(&set->body);
    curl_multi_remove_handle(jwks->multi, transfer);
    curl_easy_cleanup(transfer);
}

static void *run(void *argument)
{
    Jwks *jwks = argument;
    while (!jwks->stopping) {
        int count = 0;
        curl_multi_poll(jwks->multi, NULL, 0, clock_poll_timeout(begin_due(jwks)), NULL);
        curl_multi_perform(jwks->multi, &count);
        for (const CURLMsg *message; (message = curl_multi_info_read(jwks->multi, &count));)
            end(jwks, message->easy_handle, message->data.result);
    }
    return NULL;
}

Jwks *jwks_start(void)
{
    Jwks *jwks = NEW(Jwks);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    jwks->multi = curl_multi_init();
    pthread_mutex_init(&jwks->lock, NULL);
    jwks->thread = system_thread("jwks", run, jwks);
    return jwks;
}

void jwks_stop(Jwks *jwks)
{
    jwks->stopping = true;
    curl_multi_wakeup(jwks->multi);
    pthread_join(jwks->thread, NULL);
    VECTOR_EACH (item, &jwks->sets) {
        KeySet *set = *item;
        curl_easy_cleanup(set->transfer);
        jwt_keys_unref(set->keys);
        buffer_free(&set->body);
        free(set->url);
        free(set);
    }
    VECTOR_FREE(&jwks->sets);
    curl_multi_cleanup(jwks->multi);
    curl_global_cleanup();
    free(jwks);
}

void jwks_set_urls(Jwks *jwks, Names urls)
{
    LOCKED(&jwks->lock);
    VECTOR_EACH (set, &jwks->sets) {
        (*set)->is_configured = false;
        (*set)->due = (*set)->waiting.first ? 0 : NEVER;
    }
    for (size_t i = 0; i < urls.count; i++) {
        KeySet *set = set_of(jwks, urls.items[i]);
        set->is_configured = true;
        set->due = 0;
    }
    curl_multi_wakeup(jwks->multi);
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
    return clock_steady() >= set_of(jwks, url)->next_allowed;
}

void jwks_refresh(Jwks *jwks, const char *url, Message *message)
{
    LOCKED(&jwks->lock);
    KeySet *set = set_of(jwks, url);
    if (clock_steady() < set->next_allowed) {
        message_return(message);
        return;
    }
    set->was_asked = set->keys != NULL;
    set->due = 0;
    message_list_add(&set->waiting, message);
    curl_multi_wakeup(jwks->multi);
}
