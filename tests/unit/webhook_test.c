/* What a webhook reports about the receiver's reply. The receiver is a socket on loopback. */
#include "target/webhook.h"

#include "util/file.h"

#include "run.h"
#include <netinet/in.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static Wakeup ended;

static WebhookResult last_result;

static void on_end(HttpRequest *request, const HttpReply *reply)
{
    (void)request;
    last_result = webhook_result(reply);
    wakeup_signal(&ended);
}

static WebhookResult deliver(const char *status_and_headers)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    SCOPED(Fd) listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(listener >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
    ck_assert(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    char url[64];
    snprintf(url, sizeof url, "http://127.0.0.1:%d/", ntohs(address.sin_port));

    wakeup_open(&ended);
    SCOPED(Arena) arena = {0};
    HttpRequest request = {.url = url, .timeout = MINUTE, .body = SPAN("{}"), .on_end = on_end};
    ck_assert(webhook_sign(&request, "1", "whsec_aGVsbG8h", &arena, &(Error){0}));
    HttpChannel *channel = http_channel_open();
    http_channel_send(channel, &request);

    SCOPED(Fd) peer = accept(listener, NULL, NULL);
    char first;
    ck_assert_int_eq(read(peer, &first, 1), 1);
    dprintf(peer, "HTTP/1.1 %s\r\nContent-Length: 0\r\n\r\n", status_and_headers);
    wakeup_wait(&ended, NEVER);
    http_channel_close(channel);
    wakeup_close(&ended);
    return last_result;
}

static const struct {
    const char *reply;
    int status;
    Micros retry_after;
} REPLIES[] = {
    {"200 OK", 200},
    {"410 Gone", 410},
    {"429 Too Many Requests\r\nRetry-After: 90", 429, 90 * SECOND},
    {"503 Busy\r\nRetry-After: 9000000000000000000", 503, DAY},
    {"503 Busy\r\nRetry-After: Sun, 06 Nov 1994 08:49:37 GMT", 503},
    {"503 Busy\r\nRetry-After: -5", 503},
    {"503 Busy\r\nRetry-After: soon", 503},
};

START_TEST(the_status_and_retry_after_are_reported)
{
    WebhookResult result = deliver(REPLIES[_i].reply);
    ck_assert(result.was_sent);
    ck_assert_int_eq(result.status, REPLIES[_i].status);
    ck_assert_int_le(result.retry_after, REPLIES[_i].retry_after);
    ck_assert_int_ge(result.retry_after, MIN(REPLIES[_i].retry_after, 6 * HOUR)); /* where newer libcurl cuts it */
}

START_TEST(retry_after_may_be_a_date)
{
    char reply[80];
    time_t due = time(NULL) + HOUR / SECOND;
    strftime(reply, sizeof reply, "503 Busy\r\nRetry-After: %a, %d %b %Y %T GMT", gmtime_r(&due, &(struct tm){0}));
    Micros delay = deliver(reply).retry_after;
    ck_assert(delay > HOUR - MINUTE && delay <= HOUR);
}

int main(void)
{
    TCase *tests = tcase_create("webhook");
    tcase_set_timeout(tests, 30);
    tcase_add_loop_test(tests, the_status_and_retry_after_are_reported, 0, COUNT_OF(REPLIES));
    tcase_add_test(tests, retry_after_may_be_a_date);
    return run_tests("webhook", tests);
}
