/* Signs webhooks and sends them with libcurl, many at a time on one thread. */
#include "target/webhook.h"

#include "util/system.h"
#include "util/text.h"

#include <curl/curl.h>
#include <gnutls/crypto.h>
#include <stdio.h>

enum { SHA256_SIZE = 32, MAX_IDLE_CONNECTIONS = 1024 };
/* A reply, with its headers, is read only this far, and its start is kept. */
enum { MAX_REPLY_BYTES = 64 * 1024, KEPT_REPLY_BYTES = 200 };

/* Reads a webhook's body, and holds one part of it at a time. */
typedef struct {
    const Webhook *webhook;
    Span unread;
    uint32_t next_part;
    Buffer part;
} BodyReader;

/* Used again and again, because libcurl's handles are costly to make. */
typedef struct {
    CURL *request;
    Webhook *webhook; /* NULL while it is idle */
    struct curl_slist *headers;
    Micros began; /* steady */
    BodyReader body;
    size_t received, kept;
    char reply[KEPT_REPLY_BYTES];
} Transfer;

struct Webhooks {
    Mailbox inbox;
    atomic_bool stopping;
    pthread_t thread;
    CURLM *multi;
    VECTOR(Transfer *) transfers, idle;
};

static BodyReader body_reader(const Webhook *webhook)
{
    return (BodyReader){webhook, webhook->body, webhook->next_part};
}

/* At most `limit` bytes, valid until the next read. Empty at the end. */
static Span read_body(BodyReader *reader, size_t limit)
{
    if (!reader->unread.size && reader->next_part) {
        reader->part.size = 0;
        reader->next_part = reader->webhook->add_part(reader->webhook, reader->next_part, &reader->part);
        reader->unread = buffer_span(&reader->part);
    }
    Span bytes = {reader->unread.data, MIN(reader->unread.size, limit)};
    reader->unread = (Span){bytes.data + bytes.size, reader->unread.size - bytes.size};
    return bytes;
}

/* Returns the body's size, and adds the body to `hmac` unless that is NULL. */
static size_t scan_body(const Webhook *webhook, gnutls_hmac_hd_t hmac)
{
    BodyReader reader = body_reader(webhook);
    size_t size = 0;
    for (Span bytes; (bytes = read_body(&reader, SIZE_MAX)).size; size += bytes.size)
        if (hmac)
            gnutls_hmac(hmac, bytes.data, bytes.size);
    buffer_free(&reader.part);
    return size;
}

static bool add_signature(Buffer *out, const Webhook *webhook, long long second, size_t *body_size)
{
    const char *secret = webhook->secret + strlen("whsec_");
    gnutls_datum_t key = {0}, signature = {0};
    gnutls_hmac_hd_t hmac = NULL;
    bool made = gnutls_base64_decode2(&(gnutls_datum_t){(unsigned char *)secret, strlen(secret)}, &key) == 0 &&
                gnutls_hmac_init(&hmac, GNUTLS_MAC_SHA256, key.data, key.size) == 0;
    gnutls_free(key.data);
    if (!made)
        return false;

    SCOPED(Buffer) prefix = {0};
    buffer_printf(&prefix, "%s.%lld.", webhook->id, second);
    gnutls_hmac(hmac, prefix.data, prefix.size);
    *body_size = scan_body(webhook, hmac);
    unsigned char digest[SHA256_SIZE];
    gnutls_hmac_deinit(hmac, digest);
    made = gnutls_base64_encode2(&(gnutls_datum_t){digest, sizeof digest}, &signature) == 0;
    buffer_add(out, (Span){(const char *)signature.data, signature.size});
    gnutls_free(signature.data);
    return made;
}

/* NULL if the secret cannot sign. Also measures the body, so that one pass serves both. */
static struct curl_slist *make_headers(const Webhook *webhook, size_t *body_size)
{
    long long second = clock_wall() / SECOND;
    SCOPED(Buffer) lines = {0};
    buffer_printf(&lines, "Content-Type: application/json\nExpect:\nwebhook-id: %s\nwebhook-timestamp: %lld",
                  webhook->id, second);
    if (webhook->secret) {
        buffer_add_text(&lines, "\nwebhook-signature: v1,");
        if (!add_signature(&lines, webhook, second, body_size))
            return NULL;
    } else {
        *body_size = scan_body(webhook, NULL);
    }
    struct curl_slist *headers = NULL;
    buffer_text(&lines);
    for (char *rest = lines.data; rest;)
        headers = curl_slist_append(headers, strsep(&rest, "\n"));
    return headers;
}

static size_t send_body(char *out, size_t size, size_t count, void *reader)
{
    Span bytes = read_body(reader, size * count);
    memcpy(out, bytes.data, bytes.size);
    return bytes.size;
}

/* libcurl starts again when a connection that it had kept turns out to be closed. */
static int rewind_body(void *context, curl_off_t offset, int origin)
{
    BodyReader *reader = context;
    if (offset || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    buffer_free(&reader->part);
    *reader = body_reader(reader->webhook);
    return CURL_SEEKFUNC_OK;
}

/* Returning 0 makes libcurl end the transfer. */
static size_t count_reply(const char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes;
    Transfer *transfer = context;
    transfer->received += size * count;
    return transfer->received > MAX_REPLY_BYTES ? 0 : size * count;
}

static size_t keep_reply(const char *bytes, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    for (size_t i = 0; i < size * count && transfer->kept < KEPT_REPLY_BYTES; i++)
        transfer->reply[transfer->kept++] = (char)((unsigned char)bytes[i] < ' ' ? ' ' : bytes[i]);
    return count_reply(bytes, size, count, context);
}

static CURL *new_request(void)
{
    CURL *request = curl_easy_init();
    curl_easy_setopt(request, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(request, CURLOPT_FOLLOWLOCATION, 0L);
    curl_easy_setopt(request, CURLOPT_PROXY, ""); /* only to the configured URL, whatever the environment says */
    curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
    return request;
}

static Transfer *take_transfer(Webhooks *webhooks)
{
    if (webhooks->idle.count)
        return webhooks->idle.items[--webhooks->idle.count];
    Transfer *transfer = NEW(Transfer);
    CURL *request = transfer->request = new_request();
    curl_easy_setopt(request, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(request, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    curl_easy_setopt(request, CURLOPT_HEADERFUNCTION, count_reply);
    curl_easy_setopt(request, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(request, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(request, CURLOPT_READFUNCTION, send_body);
    curl_easy_setopt(request, CURLOPT_READDATA, &transfer->body);
    curl_easy_setopt(request, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(request, CURLOPT_SEEKDATA, &transfer->body);
    VECTOR_PUSH(&webhooks->transfers, transfer);
    return transfer;
}

static void begin(Webhooks *webhooks, Webhook *webhook)
{
    size_t body_size = 0;
    struct curl_slist *headers = make_headers(webhook, &body_size);
    if (!headers) {
        webhook->result = (WebhookResult){.detail = "cannot sign: the secret must be whsec_ and then base64"};
        webhook->on_end(webhook);
        return;
    }
    Transfer *transfer = take_transfer(webhooks);
    CURL *request = transfer->request;
    *transfer = (Transfer){request, webhook, headers, clock_steady(), body_reader(webhook)};
    curl_easy_setopt(request, CURLOPT_URL, webhook->url);
    curl_easy_setopt(request, CURLOPT_TIMEOUT_MS, (long)(webhook->timeout / MILLISECOND));
    curl_easy_setopt(request, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(request, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body_size);
    /* With NULL, libcurl calls send_body. */
    curl_easy_setopt(request, CURLOPT_POSTFIELDS, webhook->next_part ? NULL : webhook->body.data);
    curl_multi_add_handle(webhooks->multi, request);
}

static void explain(WebhookResult *result, const Transfer *transfer, CURLcode code)
{
    Span reply = span_trim((Span){transfer->reply, transfer->kept});
    if (result->status)
        snprintf(result->detail, sizeof result->detail, "the receiver answered %d%s%s%.*s", result->status,
                 result->status < 400 ? ", and weir follows no redirect" : "", reply.size ? ": " : "", (int)reply.size,
                 reply.data);
    else
        snprintf(result->detail, sizeof result->detail, "%s: %s",
                 result->was_sent ? "no answer from the receiver" : "the receiver cannot be reached",
                 curl_easy_strerror(code));
    text_replace_invalid(result->detail);
}

/* A status decides, even if the rest of the reply is cut off. */
static WebhookResult result_of(const Transfer *transfer, CURLcode code)
{
    long status = 0, sent_bytes = 0;
    curl_off_t seconds = 0; /* may be negative, for a date in the past */
    curl_easy_getinfo(transfer->request, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->request, CURLINFO_REQUEST_SIZE, &sent_bytes);
    curl_easy_getinfo(transfer->request, CURLINFO_RETRY_AFTER, &seconds);
    WebhookResult result = {
        .status = status >= 200 && status < 1000 ? (int)status : 0,
        /* libcurl first tries a connection that it has kept, which the receiver may have closed. */
        .was_sent = status || (sent_bytes && code != CURLE_COULDNT_CONNECT && code != CURLE_COULDNT_RESOLVE_HOST),
        .retry_after = MIN(MAX(seconds, 0), DAY / SECOND) * SECOND,
        .took = clock_steady() - transfer->began,
    };
    if (!webhook_is_delivered(&result))
        explain(&result, transfer, code);
    return result;
}

static void release(Webhooks *webhooks, Transfer *transfer)
{
    curl_multi_remove_handle(webhooks->multi, transfer->request);
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->body.part);
    transfer->webhook = NULL;
    VECTOR_PUSH(&webhooks->idle, transfer);
}

static void end_finished(Webhooks *webhooks)
{
    int left = 0;
    for (const CURLMsg *message; (message = curl_multi_info_read(webhooks->multi, &left));) {
        void *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        Transfer *transfer = owner;
        Webhook *webhook = transfer->webhook;
        webhook->result = result_of(transfer, message->data.result);
        release(webhooks, transfer);
        webhook->on_end(webhook);
    }
}

static void *run(void *argument)
{
    Webhooks *webhooks = argument;
    while (!webhooks->stopping) {
        struct curl_waitfd wakeup = {.fd = webhooks->inbox.wakeup.fd, .events = CURL_WAIT_POLLIN};
        curl_multi_poll(webhooks->multi, &wakeup, 1, (int)(HOUR / MILLISECOND), NULL);
        if (wakeup.revents)
            wakeup_clear(&webhooks->inbox.wakeup);
        MessageList messages = mailbox_collect(&webhooks->inbox);
        for (Message *message; (message = message_list_take(&messages));)
            begin(webhooks, (Webhook *)message);
        int running = 0;
        curl_multi_perform(webhooks->multi, &running);
        end_finished(webhooks);
    }
    return NULL;
}

Webhooks *webhooks_start(void)
{
    Webhooks *webhooks = NEW(Webhooks);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    webhooks->multi = curl_multi_init();
    curl_multi_setopt(webhooks->multi, CURLMOPT_MAXCONNECTS, (long)MAX_IDLE_CONNECTIONS);
    mailbox_open(&webhooks->inbox);
    webhooks->thread = system_thread("webhooks", run, webhooks);
    return webhooks;
}

void webhooks_stop(Webhooks *webhooks)
{
    webhooks->stopping = true;
    wakeup_signal(&webhooks->inbox.wakeup);
    pthread_join(webhooks->thread, NULL);
    VECTOR_EACH (transfer, &webhooks->transfers) {
        if ((*transfer)->webhook)
            release(webhooks, *transfer);
        curl_easy_cleanup((*transfer)->request);
        free(*transfer);
    }
    curl_multi_cleanup(webhooks->multi);
    curl_global_cleanup();
    mailbox_close(&webhooks->inbox);
    VECTOR_FREE(&webhooks->transfers);
    VECTOR_FREE(&webhooks->idle);
    free(webhooks);
}

void webhooks_send(Webhooks *webhooks, Webhook *webhook)
{
    mailbox_post(&webhooks->inbox, &webhook->message);
}

bool webhook_check_url(const char *url, Micros timeout, Error *err)
{
    CURL *request = new_request();
    curl_easy_setopt(request, CURLOPT_URL, url);
    curl_easy_setopt(request, CURLOPT_TIMEOUT_MS, (long)(timeout / MILLISECOND));
    curl_easy_setopt(request, CURLOPT_CONNECT_ONLY, 1L);
    CURLcode code = curl_easy_perform(request);
    curl_easy_cleanup(request);
    return code == CURLE_OK || error_set(err, code == CURLE_URL_MALFORMAT ? ERROR_USAGE : ERROR_SYSTEM,
                                         "the receiver cannot be reached: %s", curl_easy_strerror(code));
}
