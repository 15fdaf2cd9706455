/* A request's body in any format. The first byte picks the headers and the options. */
#include "fuzz.h"

#include "decode/body.h"
#include "util/text.h"

static const char *const TYPES[] = {
    "text/csv",
    "text/tab-separated-values",
    "application/x-www-form-urlencoded",
    "application/x-ndjson",
    "text/csv; charset=utf-16",
    "text/csv; charset=windows-1252",
    "application/x-www-form-urlencoded; charset=shift_jis",
    NULL,
};

static bool is_column(void *context, Span name)
{
    (void)context;
    return name.size == 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    unsigned choice = data[0];
    SentBody sent = {.bytes = {(const char *)data + 1, size - 1},
                     .content_type = TYPES[choice & 7],
                     .content_encoding = choice & 8 ? "gzip" : NULL,
                     .limit = 8192,
                     .is_column = choice & 16 ? is_column : NULL};
    JobOptions options = {.header = choice & 64 ? 2 : 0, .delimiter = choice & 128 ? ";" : NULL};
    SCOPED(Buffer) storage = {0};
    Span body;
    Error err;
    if (body_prepare(&sent, &options, &storage, &body, &err)) {
        assert(body.size <= sent.limit && text_valid_prefix(body) == body.size);
        check_rows(body, &options);
    }
    return 0;
}
