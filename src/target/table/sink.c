/* Runs the statements of a plan: COPY where it is possible and faster, else other statements in a pipeline. */
#include "target/sink.h"

#include "binary.h"
#include "copy.h"
#include "plan.h"
#include "statement.h"

enum {
    CHUNK_SIZE = 64 * 1024, /* PostgreSQL works on one chunk while the next is encoded */
    MAX_KEPT_BUFFER = 64 * CHUNK_SIZE,
    FEW_RUNS = 4,
    SHORT_RUN = 8,
    MAX_UPDATES = 250, /* of one row in one transaction */
};

struct Sink {
    Destination destination;
    Plan plan;
    Buffer sql, data;
    Span *scratch;   /* for run_cells */
    Arena *returned; /* the caller's, during sink_write */
};

Sink *sink_new(const Table *table, const QueueConfig *queue)
{
    Sink *sink = NEW(Sink);
    Destination *destination = &sink->destination;
    *destination = (Destination){
        .table = table,
        .queue = queue,
        .traits = table_traits(table),
        .columns = table_columns(table),
        .column_count = table_column_count(table),
        .roles = table_roles(table, queue),
    };
    for (size_t i = 0; i < destination->column_count; i++)
        destination->key_count += (destination->roles[i] & ROLE_KEY) != 0;
    sink->scratch = memory_zeroed(destination->column_count + 1, sizeof(Span));
    return sink;
}

void sink_free(Sink *sink)
{
    if (!sink)
        return;
    plan_free(&sink->plan);
    buffer_free(&sink->sql);
    buffer_free(&sink->data);
    free(sink->destination.roles);
    free(sink->scratch);
    free(sink);
}

const Destination *sink_destination(const Sink *sink)
{
    return &sink->destination;
}

size_t sink_row_limit(Sink *sink, const BoundRow *rows, size_t count)
{
    if (!queue_changes_rows(sink->destination.queue) || count <= MAX_UPDATES)
        return count;
    plan_make(&sink->plan, &sink->destination, rows, count);
    VECTOR_EACH (run, &sink->plan.runs)
        for (const Step *step = run->steps; step < run->steps + run->count; step++)
            if (step->updates_before == MAX_UPDATES)
                count = MIN(count, step->index);
    return count;
}

/* The line number in a COPY error's context ("COPY name, line 7", in the server's language), or 0. */
static size_t failed_line(const Pg *pg, const char *table_name)
{
    const char *context = PQresultErrorField(pg_failure(pg), PG_DIAG_CONTEXT);
    const char *copy = context ? strstr(context, "COPY ") : NULL;
    const char *name = copy ? strstr(copy + strlen("COPY "), table_name) : NULL;
    const char *number = name ? strpbrk(name + strlen(table_name), "0123456789") : NULL;
    return number ? strtoul(number, NULL, 10) : 0;
}

static void send_text(Sink *sink, Pg *pg, const Run *run)
{
    sink->data.size = 0;
    for (size_t i = 0; i < run->count; i++) {
        copy_add_row(&sink->data, run_cells(run, i, sink->scratch), run->shape->count);
        if (sink->data.size >= CHUNK_SIZE || i + 1 == run->count) {
            pg_copy_send(pg, buffer_span(&sink->data));
            sink->data.size = 0;
        }
    }
}

static bool copy_run(Sink *sink, Pg *pg, const Run *run, SinkOutcome *outcome, Error *err)
{
    bool binary = binary_encode_run(&sink->destination, run, sink->scratch, &sink->data);
    sink->sql.size = 0;
    statement_add_copy(&sink->sql, &sink->destination, run->shape);
    buffer_add_text(&sink->sql, binary ? " (format binary)" : "");
    if (!pg_copy_start(pg, buffer_text(&sink->sql), err))
        return false;
    for (size_t at = 0; binary && at < sink->data.size; at += CHUNK_SIZE)
        pg_copy_send(pg, (Span){sink->data.data + at, MIN((size_t)CHUNK_SIZE, sink->data.size - at)});
    if (!binary)
        send_text(sink, pg, run);
    if (sink->data.capacity > MAX_KEPT_BUFFER)
        buffer_free(&sink->data);
    AUTO(PGresult) result = pg_copy_end(pg, err);
    if (result) {
        outcome->written += MIN((size_t)pg_affected(result), run->count);
        return true;
    }
    size_t line = failed_line(pg, sink->destination.traits->name);
    if (line >= 1 && line <= run->count)
        outcome->suspect = run->steps[line - 1].index;
    return false;
}

static void add_parameters(Sink *sink, const Run *run, PgParams *params)
{
    size_t width = run->shape->count;
    if (!width) {
        pg_param_integer(params, (int64_t)run->count);
        return;
    }
    if (run->count == 1) {
        for (size_t i = 0; i < width; i++)
            pg_param_bytes(params, run->steps[0].row.cells[i]);
        return;
    }
    PgArray *arrays = memory_zeroed(width, sizeof *arrays);
    for (size_t row = 0; row < run->count; row++) {
        const Span *cells = run_cells(run, row, sink->scratch);
        for (size_t i = 0; i < width; i++)
            pg_array_add(&arrays[i], cells[i]);
    }
    for (size_t i = 0; i < width; i++) {
        pg_param_text_array(params, &arrays[i]);
        pg_array_free(&arrays[i]);
    }
    free(arrays);
}

/* Whether the number of table rows that the statement touches would not tell how many of the sent rows it wrote. */
static bool count_misleads(const Destination *destination, const Run *run)
{
    /* An update may miss its key, and the rows that were merged into it are then skipped too. */
    if (run->merged && destination->queue->mode == MODE_UPDATE)
        return true;
    return run->count > 1 && queue_changes_rows(destination->queue) && !destination_has_unique_keys(destination);
}

static StatementForm form_of(const Sink *sink, const Run *run)
{
    return (StatementForm){
        .shape = run->shape,
        .single = run->count == 1,
        .may_repeat_key = run->count > 1 && !sink->plan.has_canonical_keys,
        .lists_rows = run->returns || count_misleads(&sink->destination, run),
        .returns = run->returns,
    };
}

typedef struct {
    Sink *sink;
    const Run *next; /* the run whose result comes next */
    size_t written;
} Progress;

/* Counts the rows that were sent, not those of the table: one of them may touch several. The first gives the values. */
static void count_result(void *context, PGresult **result)
{
    Progress *progress = context;
    const Run *run = progress->next++;
    if (!form_of(progress->sink, run).lists_rows) {
        size_t touched = (size_t)(PQnfields(*result) ? pg_integer(*result, 0, 0) : pg_affected(*result));
        progress->written += run->merged + MIN(touched, run->count);
        return;
    }
    bool *is_counted = arena_zeroed(&progress->sink->plan.arena, run->count + 1, sizeof *is_counted);
    for (int i = 0; i < PQntuples(*result); i++) {
        int64_t number = PQgetisnull(*result, i, 0) ? i + 1 : pg_integer(*result, i, 0);
        if (number < 1 || (size_t)number > run->count || is_counted[number])
            continue;
        is_counted[number] = true;
        const Step *step = &run->steps[number - 1];
        progress->written += 1 + step->merged;
        if (step->row.returned)
            *step->row.returned = arena_copy(progress->sink->returned, pg_text(*result, i, 1));
    }
}

static bool send_runs(Sink *sink, Pg *pg, const Run *runs, size_t count, SinkOutcome *outcome, Error *err)
{
    SCOPED(PgParams) params = {0};
    StatementForm previous = {0};
    pg_pipeline_start(pg);
    for (const Run *run = runs; run < runs + count; run++) {
        StatementForm form = form_of(sink, run);
        bool repeats = run > runs && form.shape == previous.shape && form.single == previous.single &&
                       form.lists_rows == previous.lists_rows && form.returns == previous.returns;
        previous = form;
        sink->sql.size = 0;
        if (!repeats)
            statement_add_write(&sink->sql, &sink->destination, form);
        pg_params_clear(&params);
        add_parameters(sink, run, &params);
        pg_pipeline_send(pg, repeats ? NULL : buffer_text(&sink->sql), &params);
    }
    Progress progress = {sink, runs};
    bool sent = pg_pipeline_end(pg, count_result, &progress, err);
    outcome->written += progress.written;
    if (!sent && progress.next < runs + count && progress.next->count == 1 && !progress.next->merged)
        outcome->suspect = progress.next->steps[0].index;
    return sent;
}

static bool may_write(const Destination *destination, size_t index)
{
    const Column *column = &destination->columns[index];
    return (column->may_insert || !queue_adds_rows(destination->queue)) &&
           (!queue_changes_rows(destination->queue) || column->may_update || (destination->roles[index] & ROLE_KEY));
}

/* The columns that the role may write. If it may write none but the key, all, so that PostgreSQL names the privilege.
 */
static Shape probe_shape(const Destination *destination, ShapeFlags flags, Arena *arena)
{
    bool any = false, inserts = queue_adds_rows(destination->queue) && !(flags & SHAPE_DELETES);
    for (size_t i = 0; i < destination->column_count; i++)
        any |= (destination->roles[i] & (ROLE_SETTABLE | ROLE_KEY)) == ROLE_SETTABLE && may_write(destination, i);
    /* Some columns of a view may be read-only. */
    bool has_values = destination->traits->kind != TABLE_VIEW && !(flags & SHAPE_DELETES);
    ShapeColumn *columns = arena_zeroed(arena, destination->column_count, sizeof *columns);
    Shape shape = {.columns = columns, .flags = flags};
    for (size_t i = 0; i < destination->column_count; i++) {
        bool is_value = (destination->roles[i] & ROLE_SETTABLE) && !destination->columns[i].generated &&
                        (!any || may_write(destination, i));
        if ((has_values && is_value) || (!inserts && (destination->roles[i] & (ROLE_KEY | ROLE_VERSION))))
            columns[shape.count++].index = (uint16_t)i;
    }
    return shape;
}

/* Tests the table with each kind of statement that the queue uses, on no rows. */
static bool probe(Sink *sink, Pg *pg, SinkOutcome *outcome, Error *err)
{
    const Destination *destination = &sink->destination;
    Shape usual =
        probe_shape(destination, destination->queue->mode == MODE_DELETE ? SHAPE_DELETES : 0, &sink->plan.arena);
    Shape deletion = probe_shape(destination, SHAPE_DELETES, &sink->plan.arena);
    Run runs[] = {{.shape = &usual, .returns = destination->queue->returning.count}, {.shape = &deletion}};
    return send_runs(sink, pg, runs, destination->queue->delete_when ? 2 : 1, outcome, err);
}

/* COPY refuses views and row-level security, and ignores rules. */
static bool may_copy(const Sink *sink, const Run *run)
{
    const TableTraits *traits = sink->destination.traits;
    return sink->destination.queue->mode == MODE_INSERT && traits->kind != TABLE_VIEW && !traits->row_security &&
           !traits->rewritten && run->shape->count && !run->shape->zone && !run->returns;
}

bool sink_write(Sink *sink, Pg *pg, const BoundRow *rows, size_t count, Arena *arena, SinkOutcome *outcome, Error *err)
{
    sink->returned = arena;
    for (size_t i = 0; i < count; i++)
        if (rows[i].returned) /* it may hold the value of a try that was undone */
            *rows[i].returned = (Span){0};
    plan_make(&sink->plan, &sink->destination, rows, count);
    *outcome = (SinkOutcome){.suspect = SIZE_MAX};
    if (!count)
        return probe(sink, pg, outcome, err);
    const Run *runs = sink->plan.runs.items;
    size_t run_count = sink->plan.runs.count;
    for (size_t first = 0, end; first < run_count; first = end) {
        /* Each COPY takes two round trips, so many short runs go faster in a pipeline. */
        for (end = first; end < run_count; end++)
            if (may_copy(sink, &runs[end]) && (run_count <= FEW_RUNS || runs[end].count >= SHORT_RUN))
                break;
        if (end > first ? !send_runs(sink, pg, &runs[first], end - first, outcome, err)
                        : !copy_run(sink, pg, &runs[end++], outcome, err))
            return false;
    }
    return true;
}
