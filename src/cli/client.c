/* Makes requests to a running weir with libcurl. */
#include "client.h"

#include "util/text.h"

#include <curl/curl.h>

#define DEFAULT_URL "http://127.0.0.1:8080"

enum { CONNECT_SECONDS = 10, SILENCE_SECONDS = 120 };

typedef struct curl_slist Headers;
DEFINE_AUTO(Headers, curl_slist_free_all)
DEFINE_AUTO(CURLU, curl_url_cleanup)

struct ApiClient {
    CURL *curl;
    Buffer url, shown_url;
    const char *token;
    char problem[CURL_ERROR_SIZE];
};

static const char *first_given(const char *flag, const char *variable, const char *otherwise)
{
    const char *value = flag ? flag : getenv(variable);
    return value && *value ? value : otherwise;
}

static bool add_url(CURLU *url, Buffer *out)
{
    char *text = NULL;
    if (curl_url_get(url, CURLUPART_URL, &text, 0) != CURLUE_OK)
        return false;
    buffer_add_text(out, text);
    curl_free(text);
    while (out->data[out->size - 1] == '/')
        out->size--;
    return true;
}

static bool read_url(ApiClient *client, const char *text, Error *err)
{
    AUTO(CURLU) url = curl_url();
    bool valid = !strpbrk(text, "?#") && curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME) == CURLUE_OK &&
                 add_url(url, &client->url) && curl_url_set(url, CURLUPART_PASSWORD, NULL, 0) == CURLUE_OK &&
                 add_url(url, &client->shown_url) && strncmp(buffer_text(&client->url), "http", 4) == 0;
    return valid || error_set(err, ERROR_USAGE, "--url or WEIR_URL must be an address such as " DEFAULT_URL);
}

static size_t collect(char *bytes, size_t size, size_t count, void *text)
{
    buffer_add(text, (Span){bytes, size * count});
    return size * count;
}

ApiClient *client_new(const ClientOptions *options, Error *err)
{
    AUTO(ApiClient) client = NEW(ApiClient);
    client->token = first_given(options->token, "WEIR_TOKEN", NULL);
    if (client->token && strpbrk(client->token, "\r\n")) {
        error_set(err, ERROR_USAGE, "the token holds a line break");
        return NULL;
    }
    if (!read_url(client, first_given(options->url, "WEIR_URL", DEFAULT_URL), err))
        return NULL;
    if (!(client->curl = curl_easy_init())) {
        error_set(err, ERROR_SYSTEM, "libcurl could not start");
        return NULL;
    }
    /* By default libcurl allows any protocol, has no timeouts and prints the reply. */
    curl_easy_setopt(client->curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(client->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(client->curl, CURLOPT_ERRORBUFFER, client->problem);
    curl_easy_setopt(client->curl, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    if (options->ca_file)
        curl_easy_setopt(client->curl, CURLOPT_CAINFO, options->ca_file);
    buffer_text(&client->shown_url);
    return TAKE(client);
}

void client_free(ApiClient *client)
{
    curl_easy_cleanup(client->curl);
    buffer_free(&client->url);
    buffer_free(&client->shown_url);
    free(client);
}

const char *client_url(const ApiClient *client)
{
    return client->shown_url.data;
}

void reply_free(ApiReply *reply)
{
    buffer_free(&reply->text);
    cJSON_Delete(reply->json);
    *reply = (ApiReply){0};
}

static Headers *add_header(Headers *headers, const char *start, const char *value)
{
    if (!value)
        return headers;
    SCOPED(Buffer) line = {0};
    buffer_printf(&line, "%s%s", start, value);
    return curl_slist_append(headers, buffer_text(&line));
}

static CURLcode perform(ApiClient *client, const ApiRequest *request, ApiReply *reply)
{
    CURL *curl = client->curl;
    SCOPED(Buffer) url = {0};
    buffer_printf(&url, "%s%s", buffer_text(&client->url), request->target);
    AUTO(Headers) headers = add_header(NULL, "Expect:", "");
    headers = add_header(headers, "Authorization: Bearer ", client->token);
    headers = add_header(headers, "Content-Type: ", request->content_type);
    headers = add_header(headers, "Idempotency-Key: ", request->idempotency_key);
    for (const Parameter *header = request->headers.items;
         header && header < request->headers.items + request->headers.count; header++) {
        SCOPED(Buffer) line = {0};
        buffer_printf(&line, "%.*s: %.*s", (int)header->name.size, header->name.data, (int)header->value.size,
                      header->value.data);
        headers = curl_slist_append(headers, buffer_text(&line));
    }

    if (strcmp(request->method, "POST") == 0) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data ? request->body.data : "");
    } else {
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_URL, buffer_text(&url));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)(SILENCE_SECONDS + request->wait / SECOND));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply->text);
    client->problem[0] = '\0';
    return curl_easy_perform(curl);
}

static bool set_reply_error(const ApiClient *client, const ApiReply *reply, Error *err)
{
    const char *detail = json_text(reply->json, "detail");
    if (!detail)
        return error_set(err, ERROR_SYSTEM, "%s answered with status %ld, and not as weir would; check --url",
                         client_url(client), reply->status);
    SCOPED(Buffer) shown = {0};
    add_printable(&shown, detail);
    return error_set(err, ERROR_SYSTEM, "%s%s", buffer_text(&shown),
                     reply->status == 401 ? " (give --token, or set WEIR_TOKEN)" : "");
}

bool client_call(ApiClient *client, const ApiRequest *request, ApiReply *reply, Error *err)
{
    reply_free(reply);
    CURLcode code = perform(client, request, reply);
    if (code != CURLE_OK) {
        long sent = 0;
        curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent);
        reply->maybe_sent = sent > 0;
        return error_set(err, ERROR_SYSTEM, "no answer from weir at %s: %s", client_url(client),
                         client->problem[0] ? client->problem : curl_easy_strerror(code));
    }
    curl_off_t retry_after = 0;
    struct curl_header *header = NULL;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after);
    reply->retry_after = MIN(retry_after, 60) * SECOND;
    reply->replayed = curl_easy_header(client->curl, "Idempotent-Replayed", 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
    reply->json = cJSON_Parse(buffer_text(&reply->text));
    return (reply->status / 100 == 2 && reply->json) || set_reply_error(client, reply, err);
}

static void add_escaped(Buffer *target, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    buffer_add_text(target, escaped);
    curl_free(escaped);
}

void target_of_queue(Buffer *target, const char *queue, const char *rest)
{
    target->size = 0;
    buffer_add_text(target, "/v1/queues/");
    add_escaped(target, queue);
    buffer_add_text(target, rest);
}

void target_add_parameter(Buffer *target, const char *name, const char *value)
{
    buffer_printf(target, "%c%s=", strchr(buffer_text(target), '?') ? '&' : '?', name);
    add_escaped(target, value);
}

void add_printable(Buffer *out, const char *text)
{
    for (; text && *text; text++)
        buffer_add_char(out, (char)((unsigned char)*text < ' ' || *text == '\x7f' ? ' ' : *text));
}
