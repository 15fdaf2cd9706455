/* Gives libcurl a request's options and body, and reads its reply. */
#include "transfer.h"

#include <stdio.h>

static size_t send_body(char *out, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    if (!transfer->unsent.size && transfer->next_part) {
        transfer->part.size = 0;
        transfer->next_part = transfer->request->add_part(transfer->request, transfer->next_part, &transfer->part);
        transfer->unsent = buffer_span(&transfer->part);
    }
    size_t bytes = MIN(transfer->unsent.size, size * count);
    memcpy(out, transfer->unsent.data, bytes);
    transfer->unsent = span_from(transfer->unsent, bytes);
    return bytes;
}

/* libcurl starts again when a connection that it had kept turns out to be closed. */
static int rewind_body(void *context, curl_off_t offset, int origin)
{
    Transfer *transfer = context;
    if (offset || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    transfer->unsent = transfer->request->body;
    transfer->next_part = transfer->request->next_part;
    return CURL_SEEKFUNC_OK;
}

/* Here and in keep_reply, returning 0 makes libcurl end the transfer. */
static size_t count_header(const char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes;
    Transfer *transfer = context;
    transfer->header_bytes += size * count;
    return transfer->header_bytes > transfer->request->max_reply ? 0 : size * count;
}

static size_t keep_reply(const char *bytes, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    buffer_add(&transfer->reply, (Span){bytes, size * count});
    return transfer->reply.size > transfer->request->max_reply ? 0 : size * count;
}

Transfer *transfer_new(void)
{
    Transfer *transfer = NEW(Transfer);
    CURL *handle = transfer->handle = curl_easy_init();
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_PROXY, ""); /* whatever the environment says */
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    /* Or ending a transfer would wait for its name look-up. The look-up's thread cleans up after itself. */
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, count_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, send_body);
    curl_easy_setopt(handle, CURLOPT_READDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, transfer);
    return transfer;
}

void transfer_free(Transfer *transfer)
{
    curl_easy_cleanup(transfer->handle);
    free(transfer);
}

Transfer *transfer_of(CURL *handle)
{
    void *transfer = NULL;
    curl_easy_getinfo(handle, CURLINFO_PRIVATE, &transfer);
    return transfer;
}

void transfer_prepare(Transfer *transfer, HttpRequest *request)
{
    CURL *handle = transfer->handle;
    *transfer = (Transfer){handle, request, NULL, clock_monotonic(), request->body, request->next_part};
    AUTO(char) lines = request->headers ? memory_strdup(request->headers) : NULL;
    for (char *rest = lines; rest;)
        transfer->headers = curl_slist_append(transfer->headers, strsep(&rest, "\n"));
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(request->timeout / MILLISECOND));
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(handle, CURLOPT_CONNECT_ONLY, (long)(request->method == HTTP_CONNECT_ONLY));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
    /* With NULL, libcurl calls send_body. */
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->next_part ? NULL : request->body.data);
    if (request->method != HTTP_POST)
        curl_easy_setopt(handle, CURLOPT_HTTPGET, 1L);
}

HttpReply transfer_reply(const Transfer *transfer, CURLcode code)
{
    long status = 0, sent_bytes = 0;
    curl_off_t seconds = 0; /* may be negative, for a date in the past */
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->handle, CURLINFO_REQUEST_SIZE, &sent_bytes);
    curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &seconds);
    return (HttpReply){
        .status = status >= 200 && status < 1000 ? (int)status : 0,
        .failure = code == CURLE_OK ? NULL : curl_easy_strerror(code),
        /* libcurl first tries a connection that it has kept, which the server may have closed. */
        .was_sent = status || (sent_bytes && code != CURLE_COULDNT_CONNECT && code != CURLE_COULDNT_RESOLVE_HOST),
        .is_bad_url = code == CURLE_URL_MALFORMAT,
        .is_too_large = MAX(transfer->header_bytes, transfer->reply.size) > transfer->request->max_reply,
        .retry_after = MIN(MAX(seconds, 0), DAY / SECOND) * SECOND,
        .took = clock_monotonic() - transfer->began,
        .body = buffer_span(&transfer->reply),
    };
}

void transfer_clear(Transfer *transfer)
{
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->part);
    buffer_free(&transfer->reply);
    *transfer = (Transfer){transfer->handle};
}
