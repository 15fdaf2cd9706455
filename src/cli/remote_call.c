/* Makes a command's request, and prints its answer. */
#include "remote_call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

const Setting REMOTE_PLAIN_SETTINGS[] = {REMOTE_SETTINGS, {0}};
const Setting REMOTE_LIST_SETTINGS[] = {
    REMOTE_SETTINGS,
    {REMOTE_FIELD(limit, SETTING_COUNT), .help = "show no more than this many", .min = 1},
    {0},
};

RemoteRequest remote_new(const Invocation *invocation, const char *route)
{
    RemoteRequest call = {.options = invocation->options};
    if (invocation->operands.count)
        target_of_queue(&call.target, call.queue = invocation->operands.items[0], route);
    else
        buffer_add_text(&call.target, route);
    return call;
}

void remote_free(RemoteRequest *call)
{
    if (call->client)
        client_free(call->client);
    buffer_free(&call->target);
    buffer_free(&call->body);
    reply_free(&call->reply);
}

bool remote_add_flags(RemoteRequest *call, const Invocation *invocation, const Setting *flags)
{
    size_t before = call->target.size;
    VECTOR_EACH (flag, &invocation->flags)
        if (setting_find(flags, span_of(flag->key)))
            target_add_parameter(&call->target, flag->key, flag->value);
    return call->target.size > before;
}

bool remote_make(RemoteRequest *call, const char *method)
{
    if (!call->client && !(call->client = client_new(&call->options->client, &call->error)))
        return false;
    ApiRequest request = {method, buffer_text(&call->target), .wait = call->wait};
    if (call->body.size) {
        request.body = buffer_span(&call->body);
        request.content_type = "application/json";
    }
    bool done = client_call(call->client, &request, &call->reply, &call->error);
    if (call->options->json && call->reply.json) {
        Span text = span_trim(buffer_span(&call->reply.text));
        printf("%.*s\n", (int)text.size, text.data);
    }
    return done;
}

void remote_say(const RemoteRequest *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!call->options->json)
        vprintf(format, arguments);
    va_end(arguments);
}

ExitStatus remote_list(RemoteRequest *call, void (*add_item)(Buffer *out, const cJSON *item), const char *none)
{
    enum { PAGE_ITEMS = 500 };
    size_t first_page = call->target.size;
    int64_t shown = 0, limit = call->options->limit ? call->options->limit : INT64_MAX;
    for (const char *next = ""; next && shown < limit; next = json_text(call->reply.json, "next")) {
        char page_size[24];
        snprintf(page_size, sizeof page_size, "%" PRId64, MIN(limit - shown, PAGE_ITEMS));
        call->target.size = first_page;
        target_add_parameter(&call->target, "limit", page_size);
        if (*next)
            target_add_parameter(&call->target, "cursor", next);
        if (!remote_make(call, "GET"))
            return command_fail(&call->error);

        SCOPED(Buffer) page = {0};
        const cJSON *items = json_get(call->reply.json, "items");
        for (const cJSON *item = items ? items->child : NULL; item; item = item->next, shown++)
            add_item(&page, item);
        remote_say(call, "%s", buffer_text(&page));
        if (fflush(stdout) != 0)
            return EXIT_FAILED; /* the reader has closed the pipe */
    }
    if (!shown)
        remote_say(call, "%s", none);
    return EXIT_DONE;
}

void add_member(Buffer *out, const char *before, const cJSON *object, const char *name)
{
    if (!json_text(object, name))
        return;
    buffer_add_text(out, before);
    add_printable(out, json_text(object, name));
}
