/* Builds each report, and sends those that differ from the last. */
#include "heartbeat.h"

#include "metrics/refusals.h"
#include "queue/lanes.h"
#include "status/report.h"
#include "util/json.h"

/* A third of the time after which the SQL function live_processes takes a process for gone. */
#define MAX_SILENCE (5 * SECOND)
#define RESEND_INTERVAL MINUTE

static void add_workers(DbCall *call, Pool *pool)
{
    AUTO(cJSON) workers = pool ? pool_describe(pool) : cJSON_CreateArray();
    SCOPED(Buffer) text = {0};
    json_print(workers, &text);
    db_arg(call, "worker_list", db_any_text(buffer_span(&text)));
}

static void add_lane(DbCall *call, const LocalLane *lane)
{
    const LaneInfo *info = &lane->info;
    db_append(call, "lane_ids", db_int(info->id));
    db_append(call, "queues", db_text(queue_name(lane->queue)));
    db_append(call, "stores", db_text(STORE_NAMES[lane->store]));
    db_append(call, "servers", db_text(*info->server ? info->server : NULL));
    db_append(call, "job_counts", db_int((int64_t)info->tail.jobs));
    db_append(call, "row_counts", db_int((int64_t)info->tail.rows));
    db_append(call, "are_sealed", db_bool(info->sealed));
    db_append(call, "waiting_sinces", db_time(info->waiting_since ? info->waiting_since : NEVER));
}

static void add_ordered_lanes(DbCall *call, const LocalLanes *lanes)
{
    VECTOR_EACH (lane, lanes) {
        AUTO(QueueView) view = queue_view(lane->queue);
        if (view->needs_one_order && !store_traits(lane->store).shared)
            db_append(call, "lane_ids", db_int(lane->info.id));
    }
}

static void add_stores(DbCall *call)
{
    for (StoreKind kind = 0; kind < STORE_KINDS; kind++) {
        db_append(call, "names", db_text(STORE_NAMES[kind]));
        db_append(call, "are_shared", db_bool(store_traits(kind).shared));
        db_append(call, "are_durable", db_bool(store_traits(kind).durable));
    }
}

static bool has_shared_lane(const LocalLanes *lanes)
{
    VECTOR_EACH (lane, lanes)
        if (store_traits(lane->store).shared)
            return true;
    return false;
}

static void add_queue(DbCall *call, const Process *process, Queue *queue)
{
    AUTO(QueueView) view = queue_view(queue);
    if (!view->settings) {
        db_append(call, "retired", db_text(queue_name(queue)));
        return;
    }
    SCOPED(Arena) arena = {0};
    ProcessQueue local = status_local_queue(process, queue, view, &arena);
    db_append(call, "queues", db_text(queue_name(queue)));
    db_append(call, "targets", db_any_text(span_of(local.target)));
    db_append(call, "sql_names", db_text(local.sql_name));
    db_append(call, "are_described", db_bool(view->settings->target.is_described));
    db_append(call, "are_functions", db_bool(view->settings->target.is_function));
    db_append(call, "modes", db_text(local.mode));
    db_append(call, "may_deletes", db_bool(view->settings->mode == MODE_DELETE || view->settings->delete_when));
    db_append(call, "are_ordered", db_bool(local.ordered));
    db_append(call, "share_orders", db_bool(view->needs_one_order && process->roles.takes_posts));
    db_append(call, "stores", db_text(local.store));
    db_append(call, "categories", db_text(local.category));
    db_append(call, "windows", db_interval(local.idempotency_window));
    db_append(call, "reasons", db_any_text(span_of(local.reason)));
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(LaneId));
}

/* A lane that was written to its end and is no longer listed has been deleted by its store. */
static void add_closed_lanes(DbCall *call, const LaneIds *finished, const LocalLanes *lanes)
{
    LaneIds listed = {0};
    VECTOR_PUSH(&listed, 0);
    VECTOR_EACH (lane, lanes)
        VECTOR_PUSH(&listed, lane->info.id);
    qsort(listed.items, listed.count, sizeof(LaneId), compare_ids);
    VECTOR_EACH (id, finished)
        if (!bsearch(id, listed.items, listed.count, sizeof(LaneId), compare_ids))
            db_append(call, "lane_ids", db_int(*id));
    VECTOR_FREE(&listed);
}

static void remember_finished(LaneIds *finished, const LocalLanes *lanes)
{
    finished->count = 0;
    VECTOR_EACH (lane, lanes)
        if (lane->info.position.start.jobs >= lane->info.tail.jobs)
            VECTOR_PUSH(finished, lane->info.id);
}

/* Notes in `totals` how many rows each queue has dropped so far. */
static void add_dropped_rows(DbCall *call, Heartbeat *heartbeat, const Queues *queues, int64_t *totals)
{
    for (size_t i = 0; i < heartbeat->dropped.count; i++) {
        totals[i] = queue_dropped(queues_at(queues, i));
        if (totals[i] == heartbeat->dropped.items[i])
            continue;
        db_append(call, "queues", db_text(queue_name(queues_at(queues, i))));
        db_append(call, "count_names", db_text(COUNTS[COUNT_DROPPED].name));
        db_append(call, "amounts", db_int(totals[i] - heartbeat->dropped.items[i]));
    }
}

/* Adds those that have changed since the version, and returns the latest version. */
static uint64_t add_refusals(DbCall *call, uint64_t version)
{
    RefusalTallies tallies = {0};
    refusals_list(version, &tallies);
    VECTOR_EACH (tally, &tallies) {
        SCOPED(Buffer) counts = {0};
        for (size_t i = 0; i < REFUSAL_SECONDS; i++)
            buffer_printf(&counts, "%c%d", i ? ',' : '{', tally->counts[i]);
        buffer_add_char(&counts, '}');
        db_append(call, "queues", db_text(tally->queue));
        db_append(call, "sources", db_text(tally->source));
        db_append(call, "statuses", db_int(tally->status));
        db_append(call, "ages", db_interval(clock_monotonic() - tally->last_at));
        db_append(call, "count_lists", db_text(buffer_text(&counts)));
        db_append(call, "details", db_any_text(span_of(tally->detail)));
        version = MAX(version, tally->version);
    }
    VECTOR_FREE(&tallies);
    return version;
}

static DbCall link_key_call(Pg *pg, const LinkKey *key)
{
    DbCall call = db_call(pg, "report_link_key");
    db_arg(&call, "key_id", db_int(key->id));
    db_arg(&call, "key_secret", db_bytes((Span){key->secret, sizeof key->secret}));
    return call;
}

static bool send_heartbeat(Heartbeat *heartbeat, const Context *context, bool is_leaving, Error *err)
{
    const Process *process = context->process;
    Pg *pg = context_pg(context, err);
    if (!pg)
        return false;
    Micros now = clock_monotonic();
    if (now >= heartbeat->resend_at) {
        heartbeat->lanes_hash = heartbeat->ordered_hash = heartbeat->queues_hash = heartbeat->refusals_version = 0;
        heartbeat->has_sent_link_key = false;
    }
    while (heartbeat->dropped.count < queues_count(process->queues))
        VECTOR_PUSH(&heartbeat->dropped, 0);

    SCOPED(LocalLanes) local_lanes = {0};
    local_lanes_add_all(&local_lanes, process->queues);
    SCOPED(DbCall) predecessor = db_process_call(pg, "succeed_process", process->name);
    db_arg(&predecessor, "predecessor", db_any_text(span_of(heartbeat->predecessor)));
    SCOPED(DbCall) workers = db_process_call(pg, "report_process", process->name);
    add_workers(&workers, context->pool);
    SCOPED(DbCall) stores = db_call(pg, "report_stores");
    add_stores(&stores);
    SCOPED(DbCall) lanes = db_process_call(pg, "report_lanes", process->name);
    VECTOR_EACH (lane, &local_lanes)
        add_lane(&lanes, lane);
    SCOPED(DbCall) ordered = db_process_call(pg, "place_lanes", process->name);
    add_ordered_lanes(&ordered, &local_lanes);
    SCOPED(DbCall) queues = db_process_call(pg, "report_queues", process->name);
    for (size_t i = 0; i < queues_count(process->queues); i++)
        add_queue(&queues, process, queues_at(process->queues, i));
    SCOPED(DbCall) closed = db_call(pg, "close_lanes");
    add_closed_lanes(&closed, &heartbeat->finished, &local_lanes);
    SCOPED(Arena) arena = {0};
    int64_t *dropped_totals = arena_zeroed(&arena, heartbeat->dropped.count + 1, sizeof(int64_t));
    SCOPED(DbCall) dropped = db_call(pg, "add_counts");
    add_dropped_rows(&dropped, heartbeat, process->queues, dropped_totals);
    SCOPED(DbCall) refusals = db_process_call(pg, "report_refusals", process->name);
    uint64_t refusals_version = add_refusals(&refusals, heartbeat->refusals_version);
    SCOPED(DbCall) link_key = link_key_call(pg, &process->link_key);
    bool sends_link_key = process->link_key.is_used && !heartbeat->has_sent_link_key;
    SCOPED(DbCall) leave = db_process_call(pg, "remove_process", process->name);

    bool is_due = now >= heartbeat->alive_at;
    /* A shared lane whose owner has gone gets a new one only by being reported again. */
    bool sends_lanes = db_call_hash(&lanes) != heartbeat->lanes_hash || (is_due && has_shared_lane(&local_lanes));
    DbCall *calls[] = {
        heartbeat->predecessor ? &predecessor : NULL,
        is_due || db_call_hash(&workers) != heartbeat->workers_hash ? &workers : NULL,
        now >= heartbeat->resend_at ? &stores : NULL,
        sends_lanes && local_lanes.count ? &lanes : NULL,
        db_appended(&ordered) && db_call_hash(&ordered) != heartbeat->ordered_hash ? &ordered : NULL,
        db_call_hash(&queues) != heartbeat->queues_hash ? &queues : NULL,
        db_appended(&closed) ? &closed : NULL,
        db_appended(&dropped) ? &dropped : NULL,
        db_appended(&refusals) ? &refusals : NULL,
        sends_link_key ? &link_key : NULL,
        is_leaving ? &leave : NULL,
    };
    if (!db_run_all(calls, COUNT_OF(calls), err))
        return false;

    heartbeat->predecessor = NULL;
    heartbeat->workers_hash = db_call_hash(&workers);
    heartbeat->lanes_hash = db_call_hash(&lanes);
    heartbeat->ordered_hash = db_call_hash(&ordered);
    heartbeat->queues_hash = db_call_hash(&queues);
    heartbeat->refusals_version = refusals_version;
    heartbeat->has_sent_link_key |= sends_link_key;
    remember_finished(&heartbeat->finished, &local_lanes);
    for (size_t i = 0; i < heartbeat->dropped.count; i++)
        heartbeat->dropped.items[i] = dropped_totals[i];
    if (is_due)
        heartbeat->alive_at = now + MAX_SILENCE;
    if (now >= heartbeat->resend_at)
        heartbeat->resend_at = now + RESEND_INTERVAL;
    return true;
}

bool heartbeat_send(Heartbeat *heartbeat, const Context *context, Error *err)
{
    return send_heartbeat(heartbeat, context, false, err);
}

void heartbeat_resend(Heartbeat *heartbeat)
{
    heartbeat->alive_at = heartbeat->resend_at = 0;
}

void heartbeat_leave(Heartbeat *heartbeat, const Context *context)
{
    Error ignored; /* the others then learn it from the silence */
    send_heartbeat(heartbeat, context, true, &ignored);
}

void heartbeat_free(Heartbeat *heartbeat)
{
    VECTOR_FREE(&heartbeat->finished);
    VECTOR_FREE(&heartbeat->dropped);
}
