/* Gives each kind of error its HTTP status and its problem+json. */
#include "problem.h"

#include "metrics/metrics.h"
#include "util/text.h"

#include <microhttpd.h>

static const ProblemKind KINDS[] = {
    [ERROR_NONE] = {500, "internal"},
    [ERROR_USAGE] = {400, "bad_request"},
    [ERROR_UNREADABLE] = {400, "unreadable"},
    [ERROR_UNAUTHORIZED] = {401, "unauthorized"},
    [ERROR_FORBIDDEN] = {403, "forbidden"},
    [ERROR_NOT_FOUND] = {404, "not_found"},
    [ERROR_METHOD] = {405, "method_not_allowed"},
    [ERROR_CONFLICT] = {409, "conflict"},
    [ERROR_GONE] = {410, "gone"},
    [ERROR_TOO_LARGE] = {413, "too_large"},
    [ERROR_MEDIA_TYPE] = {415, "unsupported_media_type"},
    [ERROR_INVALID] = {422, "invalid"},
    [ERROR_RATE_LIMITED] = {429, "rate_limited"},
    [ERROR_NO_KEYS] = {503, "keys_unavailable"},
    [ERROR_FULL] = {503, "full"},
    [ERROR_STILL_RUNNING] = {503, "still_running"},
    [ERROR_STOPPING] = {503, "stopping"},
    [ERROR_SYSTEM] = {503, "store_failed"},
    [ERROR_DATABASE] = {503, "database_unavailable"},
};

ProblemKind problem_kind(ErrorKind kind)
{
    return KINDS[kind];
}

void problem_print(ProblemKind kind, const char *detail, Span row_errors, Buffer *out)
{
    buffer_printf(out, "{\"title\":\"%s\",\"status\":%d,\"code\":\"%s\",\"detail\":",
                  MHD_get_reason_phrase_for((unsigned)kind.status), kind.status, kind.code);
    text_add_json(out, span_of(detail));
    if (row_errors.size) {
        buffer_add_text(out, ",\"errors\":[");
        buffer_add(out, row_errors);
        buffer_add_char(out, ']');
    }
    buffer_add_char(out, '}');
}

void problem_print_reply(ProblemKind kind, const char *detail, Buffer *out)
{
    SCOPED(Buffer) body = {0};
    problem_print(kind, detail, (Span){0}, &body);
    buffer_printf(out, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: %s\r\nContent-Length: %zu\r\n%s\r\n",
                  kind.status, MHD_get_reason_phrase_for((unsigned)kind.status), PROBLEM_TYPE, body.size,
                  kind.status == 503 ? "Retry-After: " PROBLEM_RETRY_SECONDS "\r\n" : "");
    buffer_add(out, buffer_span(&body));
    metrics_count_refusal(kind.status);
}
