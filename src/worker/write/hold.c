/* Gives refused rows their outcomes and, in an ordered queue, holds back the rows behind those that wait (order.h). */
#include "writer.h"

#include "util/system.h"

/* A row without a usable key shares it with no other. */
static Uuid key_of_its_own(void)
{
    return job_id_format((JobId){lane_id_new(), (uint32_t)system_random()});
}

/* A key that is no value of its type fails the whole statement, so it is found by halving. Its row will fail too. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of `count` */
static bool hash_keys(Writer *writer, const TargetRow *rows, size_t count, Uuid *hashes)
{
    const BatchContext *batch = writer->batch;
    Error err;
    if (target_hash_keys(batch->target, batch->pg, rows, count, hashes, &err))
        return true;
    if (!fault_may_be_bad_value(err.sqlstate) || !writer_undo(writer, &err))
        return writer_give_up(writer, &err);
    return count == 1 || (hash_keys(writer, rows, count / 2, hashes) &&
                          hash_keys(writer, rows + count / 2, count - count / 2, hashes + count / 2));
}

bool writer_find_keys(Writer *writer)
{
    if (writer->written.keys)
        return true;
    const BatchContext *batch = writer->batch;
    const TargetRow *rows = writer->rows + writer->at;
    size_t count = writer->chunk->candidates.count - writer->at;
    bool has_key = target_traits(batch->target)->has_key && !job_has_more_chunks(job_of(&rows[count - 1]));
    Uuid *hashes = arena_zeroed(batch->arena, count, sizeof *hashes);
    if (has_key && !hash_keys(writer, rows, count, hashes))
        return false;
    Uuid *keys = arena_zeroed(batch->arena, writer->chunk->rows.count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[row_index(&rows[i])] = !has_key ? (Uuid){EVERY_KEY} : *hashes[i].text ? hashes[i] : key_of_its_own();
    writer->written.keys = keys;
    return true;
}

static const Uuid *key_at(const Writer *writer, size_t at)
{
    return &writer->written.keys[row_index(&writer->rows[at])];
}

static void set_outcome(Writer *writer, size_t from, size_t end, const RowOutcome *outcome)
{
    const TargetRow *row = &writer->rows[from];
    if (row->job->options->atomic)
        job_of(row)->outcome = outcome;
    else
        writer->chunk->rows.items[row_index(row)].outcome = outcome;
    for (size_t at = from; outcome->keeps_place && at < end; at++)
        held_keys_add(&writer->held, key_at(writer, at), row_index(&writer->rows[at]));
}

static bool is_held(const Writer *writer, size_t from, size_t end)
{
    for (size_t at = from; at < end; at++)
        if (held_keys_stop(&writer->held, key_at(writer, at), job_of(&writer->rows[at])->rank,
                           row_index(&writer->rows[at])))
            return true;
    return false;
}

void writer_hold_back(Writer *writer)
{
    size_t count = writer->chunk->candidates.count, kept = writer->at, kept_before_end = writer->at;
    for (size_t from = writer->at, end; writer->held.count && from < count; from = end) {
        end = unit_end(writer, from + 1);
        if (is_held(writer, from, end)) {
            Try try = try_of(writer, writer->rows[from].job);
            set_outcome(writer, from, end, outcome_held(&try, writer->batch->arena));
        } else {
            memmove(writer->rows + kept, writer->rows + from, (end - from) * sizeof *writer->rows);
            kept += end - from;
        }
        kept_before_end = end <= writer->end ? kept : kept_before_end;
    }
    if (!writer->held.count || kept == count)
        return;
    writer->chunk->candidates.count = kept;
    writer->end = kept_before_end;
    writer->suspect_end = writer->bad_end = 0;
}

bool writer_apply_stored_holds(Writer *writer, const WaitingJobs *taken)
{
    if (!writer_find_keys(writer))
        return false;
    const BatchContext *batch = writer->batch;
    size_t count = writer->chunk->candidates.count;
    Uuid *keys = arena_zeroed(batch->arena, count, sizeof *keys);
    for (size_t at = 0; at < count; at++)
        keys[at] = *key_at(writer, at);
    Holds holds = {0};
    Error err;
    bool read = db_read_holds(batch->pg, batch->scope->queue, keys, count, taken, &holds, &err);
    VECTOR_EACH (hold, &holds)
        held_keys_add_stored(&writer->held, hold);
    VECTOR_FREE(&holds);
    if (!read)
        return writer_give_up(writer, &err);
    writer_hold_back(writer);
    return true;
}

bool writer_reject(Writer *writer, size_t from, size_t end, const Setback *setback)
{
    const TargetRow *row = &writer->rows[from];
    Arena *arena = writer->batch->arena;
    Try try = try_of(writer, row->job);
    /* The loop in the server also tries rows behind one that waits. Those are held, whatever error they got. */
    const RowOutcome *outcome = writer->held.count && is_held(writer, from, end) ? outcome_held(&try, arena)
                                : setback->refusal                               ? setback->refusal
                                                   : outcome_of_failure(&setback->failure, &try, arena);
    if (outcome->keeps_place && !writer_find_keys(writer))
        return false;
    set_outcome(writer, from, end, outcome);
    writer->last_reject_holds = outcome->keeps_place;
    if (row->job->options->atomic && outcome->kind == ROW_FAILS) {
        bool is_named = setback->suspect >= from && setback->suspect < end;
        job_fail_together(job_of(row), outcome, is_named ? writer->rows[setback->suspect].number : setback->row, arena);
    }
    return true;
}
