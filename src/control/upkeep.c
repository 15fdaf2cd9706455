#include "upkeep.h"

#define SURVEY_PAUSE (500 * MILLISECOND)
#define FINGERPRINT_PAUSE (900 * MILLISECOND)
#define PRUNE_PAUSE (5 * SECOND)
/* Between steps of work that could go on without a break. */
#define BREATH (20 * MILLISECOND)

void upkeep_open(Upkeep *upkeep)
{
    upkeep->config_version = queues_config_version(upkeep->queues);
    upkeep->config = queues_config(upkeep->queues);
    upkeep->restarts_in_database = -1;
    recovery_load_note(upkeep);
}

void upkeep_close(Upkeep *upkeep)
{
    config_unref(upkeep->config);
    cJSON_Delete(upkeep->overrides);
    VECTOR_FREE(&upkeep->watches);
    VECTOR_FREE(&upkeep->lanes);
    VECTOR_FREE(&upkeep->closed);
    VECTOR_FREE(&upkeep->foreign);
    buffer_free(&upkeep->last_heartbeat);
    buffer_free(&upkeep->saved_note);
    free(upkeep->predecessor);
}

void upkeep_stir(Upkeep *upkeep)
{
    upkeep->look_pause = 0;
    upkeep->look_at = MIN(upkeep->look_at, upkeep->looked_at + upkeep->config->server.idle_step);
}

static void note_restarts(Upkeep *upkeep, int64_t restarts)
{
    if (upkeep->restarts_in_database >= 0 && restarts > upkeep->restarts_in_database && upkeep->pool)
        pool_restart(upkeep->pool);
    upkeep->restarts_in_database = restarts;
}

bool upkeep_look(Upkeep *upkeep)
{
    AUTO(cJSON) request = cJSON_CreateObject();
    Error err;
    AUTO(cJSON) seen = link_call(upkeep->link, "look", request, CALL_UPKEEP, &err);
    if (seen) {
        VECTOR_EACH (watch, &upkeep->watches)
            queue_set_paused(watch->queue, json_flag(json_get(seen, "paused"), queue_name(watch->queue)));
        note_restarts(upkeep, json_integer(seen, "restarts"));
        categories_apply(upkeep, json_get(seen, "categories"));
        if (json_integer(seen, "installation") != upkeep->installation)
            upkeep->survey_at = MIN(upkeep->survey_at, upkeep->round_ended + BREATH);
        if (upkeep->pool)
            link_tend_pool(upkeep->link, upkeep->pool);
    }
    const ServerConfig *server = &upkeep->config->server;
    upkeep->look_pause = MAX(MIN(upkeep->look_pause + server->idle_step, server->idle_max), MILLISECOND);
    upkeep->looked_at = clock_steady();
    upkeep->look_at = upkeep->looked_at + upkeep->look_pause;
    return seen;
}

static void start_afresh(Upkeep *upkeep)
{
    VECTOR_EACH (watch, &upkeep->watches)
        watch->described = NULL;
    cJSON_Delete(TAKE(upkeep->overrides));
    upkeep->look_at = upkeep->survey_at = upkeep->heartbeat_at = upkeep->books_at = 0;
}

static void follow_configuration(Upkeep *upkeep)
{
    uint64_t version = queues_config_version(upkeep->queues);
    if (version != upkeep->config_version) {
        config_unref(upkeep->config);
        upkeep->config = queues_config(upkeep->queues);
        upkeep->config_version = version;
        start_afresh(upkeep);
    }
    while (upkeep->watches.count < queues_count(upkeep->queues)) {
        Watch watch = {.queue = queues_at(upkeep->queues, upkeep->watches.count)};
        VECTOR_PUSH(&upkeep->watches, watch);
    }
}

static void read_books(Upkeep *upkeep)
{
    AUTO(cJSON) request = cJSON_CreateObject();
    Error err;
    Micros as_of = clock_wall();
    cJSON *books = link_call(upkeep->link, "books", request, CALL_UPKEEP, &err);
    if (books)
        desk_set_books(upkeep->desk, books, as_of);
    upkeep->books_at = clock_steady() + 2 * SECOND;
}

/* Brings everything up to date, and with it the answers of those who wait at the desk. */
static void make_round(Upkeep *upkeep)
{
    Wishes wishes = desk_take_wishes(upkeep->desk);
    Micros start = clock_steady();
    bool looked = upkeep_look(upkeep);
    if (wishes.tables || start >= upkeep->fingerprints_at) {
        targets_check_fingerprints(upkeep);
        upkeep->fingerprints_at = start + FINGERPRINT_PAUSE;
    }
    targets_describe(upkeep);
    if (looked && survey_run(upkeep))
        upkeep->has_looked = true;
    if (heartbeat_send(upkeep, false) || wishes.books || start >= upkeep->books_at)
        read_books(upkeep);
    upkeep->round_ended = clock_steady();
    upkeep->survey_at = upkeep->round_ended + SURVEY_PAUSE;
    desk_serve(upkeep->desk, wishes.ticket);
}

static void prune(Upkeep *upkeep)
{
    const ServerConfig *server = &upkeep->config->server;
    AUTO(cJSON) request = cJSON_CreateObject();
    json_add_integer(request, "history", server->history);
    json_add_integer(request, "retain", server->retain);
    cJSON *windows = cJSON_AddObjectToObject(request, "windows");
    VECTOR_EACH (queue, &upkeep->config->queues)
        json_add_integer(windows, queue->name, queue->idempotency_window);
    Error err;
    AUTO(cJSON) result = link_call(upkeep->link, "prune", request, CALL_UPKEEP, &err);
    Micros pause = MAX(MIN(PRUNE_PAUSE, server->history), SURVEY_PAUSE);
    upkeep->prune_at = clock_steady() + (json_flag(result, "more") ? BREATH : pause);
}

Micros upkeep_run(Upkeep *upkeep)
{
    follow_configuration(upkeep);
    if (link_take_new(upkeep->link)) {
        start_afresh(upkeep);
        /* After an outage, the other processes first get time to report what they accepted meanwhile. */
        upkeep->prune_at = clock_steady() + 2 * SECOND;
    }
    if (!link_is_up(upkeep->link)) {
        desk_serve(upkeep->desk, 0);
        return NEVER;
    }
    if (desk_wants_round(upkeep->desk))
        upkeep->survey_at = MIN(upkeep->survey_at, upkeep->round_ended + BREATH);
    if (clock_steady() >= upkeep->survey_at)
        make_round(upkeep);
    else if (clock_steady() >= upkeep->look_at)
        upkeep_look(upkeep);
    if (clock_steady() >= upkeep->prune_at)
        prune(upkeep);
    return MIN(MIN(upkeep->survey_at, upkeep->look_at), upkeep->prune_at);
}
