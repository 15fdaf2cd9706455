/* Encodes waiting appends as blocks, and gives them the places that PostgreSQL has chosen. */
#include "append.h"

#include "lanes.h"

#include <inttypes.h>

/* What one spool may add, and all together, so that a small post does not wait long behind large ones. */
enum { SPOOL_BYTES = 4 * BLOCK_BYTES, CALL_BYTES = 16 * BLOCK_BYTES };

AppendCall append_call_open(const PostgresStore *store, Pg *pg)
{
    AppendCall appends = {.call = {pg, "store_append", .is_stable = true}};
    db_arg(&appends.call, "process_name", db_any_text(span_of(store->process)));
    db_arg(&appends.call, "has_workers", db_bool(store->has_workers));
    return appends;
}

void append_call_free(AppendCall *appends)
{
    VECTOR_EACH (sent, &appends->blocks)
        block_unref(sent->block);
    VECTOR_FREE(&appends->blocks);
    db_call_free(&appends->call);
    multi_queue_batch_free(&appends->multi_queue);
}

bool append_call_is_full(const AppendCall *appends)
{
    return appends->bytes >= CALL_BYTES;
}

/* Needs the lock. `chosen` is a copy of the spool's slots, in which `unborn` stands for each lane that is to be made.
 */
static void take_block(AppendCall *appends, Spool *spool, MessageList *waiting, Lane **chosen, Lane *unborn)
{
    size_t slot = spool_choose_slot(spool, chosen, spool_max_open(spool));
    Lane *lane = chosen[slot] = chosen[slot] ? chosen[slot] : unborn;
    lane->unsynced = true;
    AppendGroup group = spool_take_group(spool, waiting, BLOCK_BYTES);
    VECTOR_PUSH(&appends->blocks, (SentBlock){spool, slot, group.messages, block_new((LaneOffset){0})});
    buffer_room(&VECTOR_LAST(&appends->blocks)->block->records, group.bytes);
    appends->bytes += group.bytes;

    DbCall *call = &appends->call;
    db_append(call, "queues", db_text(spool->queue));
    db_append(call, "slots", (DbValue){DB_BIGINT, spool->limits.ordered, .number = (int64_t)slot});
    db_append(call, "ended_lanes", db_int(lane->advances >= LANE_MAX_ADVANCES ? lane->info.id : 0));
    db_append(call, "spare_lanes", db_int(lane_id_new()));
    db_append(call, "capacities", db_int(spool->limits.capacity));
}

static void take_blocks(AppendCall *appends, Spool *spool, MessageList *waiting, size_t max_bytes)
{
    LOCKED(&spool->lock);
    PostgresSpool *state = postgres_spool(spool);
    Lane *chosen[SPOOL_MAX_OPEN_LANES], unborn = {0};
    memcpy(chosen, state->slots, sizeof chosen);
    for (size_t before = appends->bytes; waiting->first && appends->bytes - before < max_bytes;)
        take_block(appends, spool, waiting, chosen, &unborn);
}

static void add_blocks(AppendCall *appends, Spool *spool, MessageList *waiting, size_t max_bytes)
{
    size_t first = appends->blocks.count;
    take_blocks(appends, spool, waiting, max_bytes);
    for (size_t i = first; i < appends->blocks.count; i++) {
        const SentBlock *sent = &appends->blocks.items[i];
        for (Message *message = sent->messages.first; message; message = message->next)
            block_add(sent->block, &append_of(message)->job);
        db_append(&appends->call, "job_counts", db_int((int64_t)sent->block->size.jobs));
        db_append(&appends->call, "row_counts", db_int((int64_t)sent->block->size.rows));
        db_append(&appends->call, "accepted_ats", db_time(sent->block->accepted_at));
        db_append(&appends->call, "blocks", db_bytes(buffer_span(&sent->block->records)));
    }
}

void append_call_add(AppendCall *appends, Spool *spool)
{
    add_blocks(appends, spool, &postgres_spool(spool)->waiting, SPOOL_BYTES);
}

void append_call_add_multi_queue(AppendCall *appends, MultiQueueBatch batch)
{
    appends->multi_queue = batch;
    db_arg(&appends->call, "all_or_none", db_bool(true));
    VECTOR_EACH (share, &batch.shares)
        add_blocks(appends, share->spool, &share->group.messages, SIZE_MAX);
}

/* These need the lock. */
static void clear_hint(const SentBlock *sent)
{
    Lane *lane = postgres_spool(sent->spool)->slots[sent->slot];
    if (lane)
        lane->unsynced = false;
}

static void acknowledge(SentBlock *sent, DbRow row)
{
    Spool *spool = sent->spool;
    Block *block = sent->block;
    block->start = db_get_offset(row, "jobs", "rows", "bytes");
    bool is_new = !spool_find(spool, db_get_int(row, "lane"));
    PostgresLane *lane = lanes_find_or_add(spool, db_get_int(row, "lane"), db_get_int(row, "epoch"), 0);
    lane->base.info.confirmed |= is_new && !block->start.jobs;
    postgres_spool(spool)->slots[sent->slot] = &lane->base;
    if (block_end(block).jobs > lane->base.info.tail.jobs)
        spool_set_tail(spool, &lane->base, block_end(block), block->accepted_at);
    lanes_keep_recent(spool, lane, block);
    for (Message *message = sent->messages.first; message; message = message->next) {
        Append *append = append_of(message);
        append->lane = lane->base.info.id;
        append->job.start = offset_add(block->start, append->job.start);
        append->job.end = offset_add(block->start, append->job.end);
    }
    spool->unacknowledged -= sent->messages.first ? (int64_t)block->size.bytes : 0;
    message_list_return(messages_take_all(&sent->messages));
    wakeup_signal(spool->work);
}

static Error note_full(const SentBlock *sent)
{
    Spool *spool = sent->spool;
    spool->refused = (int64_t)sent->block->size.bytes;
    Error full;
    error_set(&full, ERROR_FULL,
              "the queue %s is full: the jobs that wait in all processes have reached its capacity, which is %" PRId64
              " bytes; try again shortly",
              spool->queue, spool->limits.capacity);
    return full;
}

static void refuse_as_full(SentBlock *sent)
{
    Error full = note_full(sent);
    spool_fail_appends(sent->spool, messages_take_all(&sent->messages), &full);
}

bool append_call_finish(AppendCall *appends)
{
    bool is_done = true;
    DB_EACH_ROW (row, &appends->call) {
        SentBlock *sent = &appends->blocks.items[row.index];
        Span refusal = span_of(db_get_text(row, "refusal"));
        LOCKED(&sent->spool->lock);
        clear_hint(sent);
        if (!refusal.size) {
            acknowledge(sent, row);
        } else if (span_is(refusal, "claimed")) {
            for (Message *message; (message = message_list_take(&sent->messages));)
                message_list_add(&postgres_spool(sent->spool)->waiting, message);
            is_done = false;
        } else {
            refuse_as_full(sent);
        }
    }
    return is_done;
}

/* Refuses those that have a part for the block's spool. */
static void refuse_multi_queue_as_full(MultiQueueBatch *batch, const SentBlock *sent)
{
    Spool *spool = sent->spool;
    pthread_mutex_lock(&spool->lock);
    Error full = note_full(sent);
    pthread_mutex_unlock(&spool->lock);
    VECTOR_EACH (first, &batch->firsts) {
        const Append *part = *first;
        while (part && part->spool != spool)
            part = part->next_part;
        if (part)
            multi_queue_fail(TAKE(*first), &full);
    }
}

bool append_call_finish_multi_queue(AppendCall *appends, MessageList *again)
{
    bool is_refused = false, met_claim = false;
    DB_EACH_ROW (row, &appends->call)
        is_refused |= span_of(db_get_text(row, "refusal")).size > 0;
    if (!is_refused)
        return append_call_finish(appends);
    if (!appends->blocks.items->messages.first) /* the answer is late, and they have gone back */
        return true;
    DB_EACH_ROW (row, &appends->call) {
        const SentBlock *sent = &appends->blocks.items[row.index];
        Span refusal = span_of(db_get_text(row, "refusal"));
        met_claim |= span_is(refusal, "claimed");
        if (span_is(refusal, "full"))
            refuse_multi_queue_as_full(&appends->multi_queue, sent);
        LOCKED(&sent->spool->lock);
        clear_hint(sent);
    }
    VECTOR_EACH (first, &appends->multi_queue.firsts)
        if (*first)
            message_list_add(again, &(*first)->message);
    return !met_claim;
}

void append_call_fail(AppendCall *appends, const Error *err)
{
    VECTOR_EACH (sent, &appends->blocks) {
        LOCKED(&sent->spool->lock);
        clear_hint(sent);
        spool_fail_appends(sent->spool, messages_take_all(&sent->messages), err);
    }
}
