#include "courier.h"

#include "ledger/calls.h"
#include "sink/webhook.h"

/* For each callback, so that a slow receiver keeps no other waiting. */
enum { MOST_UNDER_WAY = 16 };

typedef struct {
    Webhook webhook;
    Call call; /* without its texts */
    Config *config;
    Buffer body;
    bool ended;
} Delivery;

struct Courier {
    Queues *queues;
    Webhooks *webhooks; /* started for the first delivery */
    Mailbox results;
    VECTOR(Delivery *) deliveries;
    atomic_bool busy;
};

Courier *courier_new(Queues *queues)
{
    Courier *courier = NEW(Courier);
    courier->queues = queues;
    mailbox_open(&courier->results);
    return courier;
}

static void delivery_free(Delivery *delivery)
{
    config_unref(delivery->config);
    buffer_free(&delivery->body);
    free(delivery);
}

void courier_free(Courier *courier)
{
    if (courier->webhooks)
        webhooks_stop(courier->webhooks);
    VECTOR_EACH (delivery, &courier->deliveries)
        delivery_free(*delivery);
    VECTOR_FREE(&courier->deliveries);
    mailbox_close(&courier->results);
    free(courier);
}

bool courier_is_idle(const Courier *courier)
{
    return !courier->busy;
}

static void send_call(Courier *courier, Config *config, const CallbackConfig *callback, const Call *call)
{
    Delivery *delivery = NEW(Delivery);
    delivery->call = (Call){call->id, call->attempts};
    delivery->config = config_ref(config);
    buffer_printf(&delivery->body, "{\"type\":\"%s\",\"timestamp\":\"%s\",\"data\":{\"info\":%s,\"rows\":", call->type,
                  clock_format(call->created_at).text, call->info.data);
    buffer_add(&delivery->body, call->rows);
    buffer_add_text(&delivery->body, "}}");
    delivery->webhook = (Webhook){{.reply_to = &courier->results, .sender = delivery},
                                  callback,
                                  delivery->call.id.text,
                                  buffer_span(&delivery->body)};
    if (!courier->webhooks)
        courier->webhooks = webhooks_start(queues_progress_bell(courier->queues));
    VECTOR_PUSH(&courier->deliveries, delivery);
    courier->busy = true;
    webhooks_send(courier->webhooks, &delivery->webhook);
}

bool courier_dispatch(Courier *courier, Pg *pg, Config *config, const DueWork *work, Error *err)
{
    CallChoice choice = {config_callback(config, work->name), work->category, queues_process(courier->queues),
                         MOST_UNDER_WAY};
    VECTOR_EACH (delivery, &courier->deliveries)
        choice.most -= strcmp((*delivery)->webhook.callback->name, work->name) == 0;
    SCOPED(Arena) arena = {0};
    Calls calls = {0};
    bool leased = ledger_begin_calls(pg, err) && ledger_unhold_groups(pg, &choice, &arena, &calls, err);
    size_t first = calls.count;
    leased = leased && ledger_lease_calls(pg, &choice, &arena, &calls, err) && ledger_commit_calls(pg, &calls, err);
    for (size_t i = first; leased && i < calls.count; i++)
        send_call(courier, config, choice.callback, &calls.items[i]);
    pg_rollback(pg);
    VECTOR_FREE(&calls);
    return leased;
}

static bool record(Pg *pg, const Delivery *delivery, Error *err)
{
    const Webhook *webhook = &delivery->webhook;
    if (webhook->delivered)
        return ledger_drop_call(pg, &delivery->call, err);
    log_debug("callback %s: %s", webhook->callback->name, webhook->failure.message);
    return ledger_fail_call(pg, webhook->callback, &delivery->call, webhook->failure.message, err);
}

bool courier_collect(Courier *courier, Pg *pg, Error *err)
{
    Letters letters = mailbox_collect(&courier->results);
    for (const Letter *letter; (letter = letters_take(&letters));)
        ((Delivery *)letter->sender)->ended = true;

    bool recorded = true;
    VECTOR_EACH (delivery, &courier->deliveries)
        if ((*delivery)->ended)
            recorded = recorded && (pg_in_transaction(pg) || ledger_begin_calls(pg, err)) && record(pg, *delivery, err);
    recorded = recorded && (!pg_in_transaction(pg) || pg_commit(pg, err));
    pg_rollback(pg);
    for (size_t i = courier->deliveries.count; recorded && i-- > 0;)
        if (courier->deliveries.items[i]->ended) {
            delivery_free(courier->deliveries.items[i]);
            VECTOR_REMOVE(&courier->deliveries, i);
        }
    courier->busy = courier->deliveries.count;
    return recorded;
}
