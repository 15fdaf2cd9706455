/*
 * Uses the target's loop inside the server, where bad rows are too many to be found one by one from here.
 *
 * PL/pgSQL cannot tell which routine of the server gave an error, so for some it cannot be said whose fault they are.
 * And it can only guess which rows a waiting one holds back. The loop's work counts only up to the first row of either
 * kind.
 */
#include "writer.h"

#include <stdio.h>

/* Fewer rows than this go faster in windows. */
enum { MIN_LOOP_ROWS = 16 };

static bool run_loop(Writer *writer, const TargetRow *rows, size_t count, RowLoop *loop)
{
    Error ignored; /* the windows that follow meet it again */
    return target_write_each(writer->batch->target, writer->batch->pg, rows, count, loop, &ignored);
}

/* FAULT_SERVER where it cannot be told. `example` is an error of a row that a window has met. */
static Fault fault_in_loop(const LoopFailure *failure, const Failure *example)
{
    if (strcmp(failure->sqlstate, example->error.sqlstate) == 0 &&
        strcmp(failure->message, example->error.message) == 0 && fault_is_rows(example->fault))
        return example->fault;
    if (failure->is_bad_value && fault_may_be_bad_value(failure->sqlstate))
        return FAULT_ROW_PERMANENT;
    return fault_without_routine(failure->sqlstate, failure->was_raised, *failure->constraint);
}

static Failure failure_of(const LoopFailure *found, Fault fault, Arena *arena)
{
    Failure failure = {fault, .was_raised = found->was_raised, .release_delay = strtoll(found->hint, NULL, 10),
                       .fields = error_fields_new(found->constraint, found->detail, arena)};
    error_invalid(&failure.error, found->sqlstate, "%s", found->message);
    snprintf(failure.column, sizeof failure.column, "%s", found->column);
    return failure;
}

/* Stops before atomic jobs, and jobs that capture notices. */
static size_t loop_end(const Writer *writer)
{
    size_t end = writer->at;
    for (const TargetJob *job; end < writer->end; end++) {
        job = writer->rows[end].job;
        if (job->keeps_output || (job->options->atomic && job->rest.rows > 1))
            break;
    }
    return end;
}

static bool keeps_place(const Writer *writer, const LoopFailure *found, Fault fault, Arena *arena)
{
    Try try = try_of(writer, writer->rows[writer->at + found->index].job);
    Failure failure = failure_of(found, fault, arena);
    return outcome_of_failure(&failure, &try, arena)->keeps_place;
}

/* The index of the first row whose error cannot be judged, or that the loop should have held back; or else `reached`.
 */
static size_t first_unclear(const Writer *writer, const RowLoop *loop)
{
    SCOPED(HeldKeys) held = {0};
    const LoopFailure *found = loop->failures;
    for (size_t i = 0; i < loop->reached; i++) {
        const Uuid *key = writer->written.keys ? &writer->written.keys[row_index(&writer->rows[writer->at + i])] : NULL;
        bool is_held = key && held_keys_stop(&held, key, RANK_LAST, i);
        bool has_failed = found < loop->failures + loop->failure_count && found->index == i;
        if (is_held && !has_failed) /* one that has failed has left no trace, and can still be held back */
            return i;
        if (!has_failed)
            continue;
        Fault fault = fault_in_loop(found, &writer->setback.failure);
        if (!is_held && (!*found->sqlstate || !fault_is_rows(fault)))
            return i;
        if (key && !is_held && keeps_place(writer, found, fault, loop->arena))
            held_keys_add(&held, key, i);
        found++;
    }
    return loop->reached;
}

static void apply_loop(Writer *writer, const RowLoop *loop)
{
    for (const LoopFailure *found = loop->failures; found < loop->failures + loop->failure_count; found++) {
        Fault fault = fault_in_loop(found, &writer->setback.failure);
        Setback setback = {failure_of(found, fault, writer->batch->arena), writer->at + found->index};
        writer_reject(writer, setback.suspect, setback.suspect + 1, &setback); /* it has the keys, so cannot fail */
    }
    writer->written.written += (int64_t)loop->written;
    writer->written.skipped += (int64_t)(loop->reached - loop->written - loop->failure_count);
    writer->other_row_passed = writer->other_row_passed || loop->reached > loop->failure_count;
    writer->at = writer->good_from = writer->at + loop->reached;
    writer_hold_back(writer);
}

/* A deferred constraint shows only when it is checked. That can be for each row if no code of the user's would notice.
 */
static bool prepare_constraints(Writer *writer)
{
    Error ignored;
    return !writer->setback.failure.by_deferred_constraint ||
           (!target_traits(writer->batch->target)->runs_user_code &&
            pg_run(writer->batch->pg, "set constraints all immediate", NULL, &ignored));
}

/* If the last bad row had to wait, guess that any with its SQLSTATE will. The loop skips later rows of that key. */
static void guess_holds(const Writer *writer, size_t end, RowLoop *loop)
{
    if (!writer->last_reject_holds)
        return;
    Uuid *keys = arena_alloc(loop->arena, (end - writer->at) * sizeof *keys);
    for (size_t at = writer->at; at < end; at++)
        keys[at - writer->at] = writer->written.keys[row_index(&writer->rows[at])];
    loop->keys = keys;
    loop->holding_sqlstate = writer->setback.failure.error.sqlstate;
}

bool writer_loop(Writer *writer)
{
    const BatchContext *batch = writer->batch;
    SCOPED(Arena) arena = {0};
    Error ignored;
    size_t end = loop_end(writer);
    if (end - writer->at < MIN_LOOP_ROWS)
        return false;
    if (!target_traits(batch->target)->has_row_loop || (batch->settings->ordered && !writer_find_keys(writer)))
        end = writer->at;
    while (end - writer->at >= MIN_LOOP_ROWS) {
        RowLoop loop = {BATCH_TIME_BUDGET / 2, .arena = &arena, .returned = batch->arena};
        guess_holds(writer, end, &loop);
        bool ran = prepare_constraints(writer) && run_loop(writer, writer->rows + writer->at, end - writer->at, &loop);
        size_t clear = ran ? first_unclear(writer, &loop) : 0;
        if (ran && clear == loop.reached && writer_keep(writer, &ignored)) {
            apply_loop(writer, &loop);
            return true;
        }
        writer->cannot_loop = true;
        end = writer_undo(writer, &ignored) && clear < loop.reached ? writer->at + clear : writer->at;
    }
    writer->cannot_loop = true;
    return false;
}

static bool has_unchecked_value(const Target *target, const TargetRow *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (target_has_unchecked_value(target, &rows[i]))
            return true;
    return false;
}

/* Runs the loop on the chunk of the unit that has failed, after writing those before it again. */
static bool loop_on_bad_chunk(Writer *writer, size_t end, RowLoop *loop, uint32_t *first_row)
{
    const BatchContext *batch = writer->batch;
    const TargetRow *rows = writer->rows + writer->at;
    size_t count = end - writer->at;
    SCOPED(ChunkReader) reader = chunk_reader_open(batch, job_of(rows));
    while (writer->setback.chunk != NO_ROW && rows->number < writer->setback.chunk) {
        TargetResult result;
        Error ignored;
        if (!target_write(batch->target, batch->pg, rows, count, batch->arena, &result, &ignored) ||
            !chunk_reader_next(&reader, true) || !reader.chunk.candidates.count)
            return false;
        rows = reader.chunk.candidates.items;
        count = reader.chunk.candidates.count;
    }
    *first_row = rows->number;
    return run_loop(writer, rows, count, loop);
}

void writer_diagnose(Writer *writer, size_t end)
{
    const BatchContext *batch = writer->batch;
    Setback *setback = &writer->setback;
    const TargetRow *rows = writer->rows + writer->at;
    if (*setback->failure.column || setback->failure.was_raised || setback->refusal ||
        !target_traits(batch->target)->has_row_loop ||
        !(job_has_more_chunks(job_of(rows)) || has_unchecked_value(batch->target, rows, end - writer->at)))
        return;
    SCOPED(Arena) arena = {0};
    RowLoop loop = {batch->settings->statement_timeout / 2, .stops_at_failure = true, .arena = &arena,
                    .returned = batch->arena};
    uint32_t first_row = 0;
    bool ran = loop_on_bad_chunk(writer, end, &loop, &first_row);
    Error ignored;
    if (!writer_undo(writer, &ignored) || !ran || !loop.failure_count)
        return;
    setback->suspect = SIZE_MAX;
    setback->row = first_row + (uint32_t)loop.failures->index;
    if (loop.failures->is_bad_value && fault_may_be_bad_value(loop.failures->sqlstate))
        setback->failure = failure_of(loop.failures, FAULT_ROW_PERMANENT, batch->arena);
}
