/* Leases due calls, hands them to the webhook thread, and records how each attempt ended. */
#include "dispatcher.h"

#include "call_payload.h"
#include "metrics/attempts.h"
#include "target/webhook.h"

/* For each callback, so that a slow receiver keeps no other waiting. */
enum { MAX_UNDER_WAY = 16 };
#define LEASE_MARGIN (2 * SECOND)
#define BODY_END "}}"

typedef struct {
    HttpRequest http;
    WebhookResult result;
    WebhookDispatcher *dispatcher;
    const CallbackConfig *callback;
    Call call; /* without its texts, except the options and body of rows that take several parts */
    Arena arena;
    Config *config;
    Buffer body;
    atomic_bool ended;
} Delivery;

struct WebhookDispatcher {
    Process *process;
    HttpChannel *channel; /* opened for the first delivery */
    VECTOR(Delivery *) deliveries;
    atomic_bool busy;
};

WebhookDispatcher *dispatcher_new(Process *process)
{
    WebhookDispatcher *dispatcher = NEW(WebhookDispatcher);
    dispatcher->process = process;
    return dispatcher;
}

static void delivery_free(Delivery *delivery)
{
    config_unref(delivery->config);
    arena_free(&delivery->arena);
    buffer_free(&delivery->body);
    free(delivery);
}

void dispatcher_free(WebhookDispatcher *dispatcher)
{
    if (dispatcher->channel)
        http_channel_close(dispatcher->channel);
    VECTOR_EACH (delivery, &dispatcher->deliveries)
        delivery_free(*delivery);
    VECTOR_FREE(&dispatcher->deliveries);
    free(dispatcher);
}

bool dispatcher_is_idle(const WebhookDispatcher *dispatcher)
{
    return !dispatcher->busy;
}

static void on_end(HttpRequest *webhook, const HttpReply *reply)
{
    Delivery *delivery = (Delivery *)webhook;
    Process *process = delivery->dispatcher->process;
    delivery->result = webhook_result(reply);
    const WebhookResult *result = &delivery->result;
    metrics_end_attempt(ATTEMPT_OF_CALLBACK, delivery->callback->name,
                        attempt_result(webhook_is_delivered(result), result->was_sent), reply->took);
    delivery->ended = true; /* the admin thread may now free it */
    wakeup_signal(&process->progress);
}

static uint32_t add_part(const HttpRequest *webhook, uint32_t position, Buffer *out)
{
    uint32_t next = call_add_rows(&((const Delivery *)webhook)->call, position, out);
    buffer_add_text(out, next ? "" : BODY_END);
    return next;
}

static void send_call(WebhookDispatcher *dispatcher, Config *config, const CallbackConfig *callback, const Call *call)
{
    Delivery *delivery = NEW(Delivery);
    delivery->dispatcher = dispatcher;
    delivery->callback = callback;
    delivery->call = (Call){call->id, call->attempts};
    delivery->config = config_ref(config);
    buffer_printf(&delivery->body,
                  "{\"type\":\"%s.%s\",\"timestamp\":\"%s\",\"data\":{\"info\":", *call->job.text ? "job" : "group",
                  job_state_name(job_final_state(call->totals)), clock_format(call->created_at).text);
    call_add_info(call, dispatcher->process->name, &delivery->body);
    buffer_add_text(&delivery->body, ",\"rows\":");
    uint32_t next_part = call_add_rows(call, 0, &delivery->body);
    if (next_part) {
        delivery->call.options = arena_copy(&delivery->arena, call->options);
        delivery->call.body = arena_copy(&delivery->arena, call->body);
    } else {
        buffer_add_text(&delivery->body, BODY_END);
    }
    delivery->http = (HttpRequest){.url = callback->url,
                                   .timeout = callback->timeout,
                                   .body = buffer_span(&delivery->body),
                                   .next_part = next_part,
                                   .add_part = add_part,
                                   .on_end = on_end};
    Error err;
    if (!webhook_sign(&delivery->http, call->id.text, callback->secret, &delivery->arena, &err)) {
        log_warning("callback %s: %s", callback->name, error_for_log(&err).text);
        delivery_free(delivery);
        return;
    }
    if (!dispatcher->channel)
        dispatcher->channel = http_channel_open();
    VECTOR_PUSH(&dispatcher->deliveries, delivery);
    dispatcher->busy = true;
    metrics_begin_attempt(ATTEMPT_OF_CALLBACK, callback->name);
    http_channel_send(dispatcher->channel, &delivery->http);
}

bool dispatcher_dispatch(WebhookDispatcher *dispatcher, Pg *pg, Config *config, const DueWork *work, Error *err)
{
    const CallbackConfig *callback = config_callback(config, work->name);
    CallChoice choice = {work->name, work->category, MAX_UNDER_WAY, callback->timeout + LEASE_MARGIN};
    VECTOR_EACH (delivery, &dispatcher->deliveries)
        choice.limit -= strcmp((*delivery)->callback->name, work->name) == 0;
    SCOPED(Arena) arena = {0};
    Calls calls = {0};
    bool leased = db_take_calls(pg, &choice, &arena, &calls, err);
    VECTOR_EACH (call, &calls)
        send_call(dispatcher, config, callback, call);
    VECTOR_FREE(&calls);
    return leased;
}

static bool record(Pg *pg, const Delivery *delivery, Error *err)
{
    const WebhookResult *result = &delivery->result;
    if (webhook_is_delivered(result))
        return db_drop_call(pg, delivery->call.id, err);
    log_debug("callback %s: an attempt at call %s has failed", delivery->callback->name, delivery->call.id.text);
    return call_record_failure(pg, delivery->callback, &delivery->call, result->detail,
                               result->status == 410 ? NEVER : result->retry_after, err);
}

bool dispatcher_collect(WebhookDispatcher *dispatcher, Pg *pg, Error *err)
{
    bool recorded = true;
    for (size_t i = dispatcher->deliveries.count; recorded && i-- > 0;)
        if (dispatcher->deliveries.items[i]->ended && (recorded = record(pg, dispatcher->deliveries.items[i], err))) {
            delivery_free(dispatcher->deliveries.items[i]);
            VECTOR_REMOVE(&dispatcher->deliveries, i);
        }
    dispatcher->busy = dispatcher->deliveries.count;
    return recorded;
}
