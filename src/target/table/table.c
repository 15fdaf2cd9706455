/* The target of a table's queue. It runs the statements of a plan: COPY where that is faster, others in a pipeline. */
#include "../driver.h"
#include "binary.h"
#include "copy.h"
#include "keys.h"
#include "statement.h"
#include "versions.h"

enum {
    CHUNK_SIZE = 64 * 1024, /* PostgreSQL works on one chunk while the next is encoded */
    MAX_KEPT_BUFFER = 64 * CHUNK_SIZE,
    FEW_RUNS = 4,
    SHORT_RUN = 8,
    FEW_ROWS = 1000,   /* for which the round trips of a COPY cost more than it saves */
    MAX_UPDATES = 250, /* of one row in one transaction */
};

typedef struct {
    Destination destination;
    Plan plan;
    Buffer sql, data, lock_sql;
    Span *scratch;   /* for run_cells */
    Arena *returned; /* the caller's, during a write */
} TableWriter;

static void open_table(Target *target)
{
    const Table *table = target->table;
    const QueueConfig *queue = target->queue;
    TableWriter *writer = target->state = NEW(TableWriter);
    Destination *destination = &writer->destination;
    *destination = (Destination){
        .table = table,
        .queue = queue,
        .traits = table_traits(table),
        .columns = table_columns(table),
        .column_count = table_column_count(table),
        .roles = table_roles(table, queue),
        .predicate = table_key_predicate(table, queue),
    };
    for (size_t i = 0; i < destination->column_count; i++)
        destination->key_count += (destination->roles[i] & ROLE_KEY) != 0;
    writer->scratch = memory_zeroed(destination->column_count + 1, sizeof(Span));
    versions_add_lock(&writer->lock_sql, destination);
    const TableTraits *traits = destination->traits;
    target->traits = (TargetTraits){
        .runs_user_code = traits->kind != TABLE_ORDINARY || traits->triggers || traits->rewritten,
        .has_key = destination->key_count > 0,
        .lock_sql = writer->lock_sql.size ? buffer_text(&writer->lock_sql) : NULL,
    };
}

static void close_table(Target *target)
{
    TableWriter *writer = target->state;
    buffer_free(&writer->lock_sql);
    plan_free(&writer->plan);
    buffer_free(&writer->sql);
    buffer_free(&writer->data);
    free(writer->destination.roles);
    free(writer->scratch);
    free(writer);
}

/* Limits the updates of any one key: for each, PostgreSQL walks all the row versions that the transaction has made. */
static size_t row_limit(Target *target, const TargetRow *rows, size_t count)
{
    TableWriter *writer = target->state;
    if (!queue_changes_rows(writer->destination.queue) || count <= MAX_UPDATES)
        return count;
    plan_make(&writer->plan, &writer->destination, rows, count);
    VECTOR_EACH (run, &writer->plan.runs)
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

static void send_text(TableWriter *writer, Pg *pg, const StepRun *run)
{
    writer->data.size = 0;
    for (size_t i = 0; i < run->count; i++) {
        copy_add_row(&writer->data, run_cells(run, i, writer->scratch), run->shape->count);
        if (writer->data.size >= CHUNK_SIZE || i + 1 == run->count) {
            pg_copy_send(pg, buffer_span(&writer->data));
            writer->data.size = 0;
        }
    }
}

static bool copy_run(TableWriter *writer, Pg *pg, const StepRun *run, TargetResult *outcome, Error *err)
{
    bool binary = binary_encode_run(&writer->destination, run, writer->scratch, &writer->data);
    writer->sql.size = 0;
    statement_add_copy(&writer->sql, &writer->destination, run->shape);
    buffer_add_text(&writer->sql, binary ? " (format binary)" : "");
    if (!pg_copy_start(pg, buffer_text(&writer->sql), err))
        return false;
    for (size_t at = 0; binary && at < writer->data.size; at += CHUNK_SIZE)
        pg_copy_send(pg, (Span){writer->data.data + at, MIN((size_t)CHUNK_SIZE, writer->data.size - at)});
    if (!binary)
        send_text(writer, pg, run);
    if (writer->data.capacity > MAX_KEPT_BUFFER)
        buffer_free(&writer->data);
    AUTO(PGresult) result = pg_copy_end(pg, err);
    if (result) {
        outcome->written += MIN((size_t)pg_affected(result), run->count);
        return true;
    }
    size_t line = failed_line(pg, writer->destination.traits->name);
    if (line >= 1 && line <= run->count)
        outcome->suspect = run->steps[line - 1].index;
    return false;
}

static void add_parameters(TableWriter *writer, const StepRun *run, PgParams *params)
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
        const Span *cells = run_cells(run, row, writer->scratch);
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
static bool count_misleads(const Destination *destination, const StepRun *run)
{
    /* An update may miss its key, and the rows that were merged into it are then skipped too. */
    if (run->merged && destination->queue->mode == MODE_UPDATE)
        return true;
    return run->count > 1 && queue_changes_rows(destination->queue) && !destination_has_unique_keys(destination);
}

static StatementForm form_of(const TableWriter *writer, const StepRun *run)
{
    return (StatementForm){
        .shape = run->shape,
        .single = run->count == 1,
        .may_repeat_key = run->count > 1 && !writer->plan.has_canonical_keys,
        .lists_rows = run->returns || count_misleads(&writer->destination, run) ||
                      destination_may_stamp(&writer->destination, run->shape),
        .returns = run->returns,
    };
}

typedef struct {
    TableWriter *writer;
    const StepRun *next; /* the run whose result comes next */
    size_t written;
} Progress;

/* Counts the rows that were sent, not those of the table: one of them may touch several. The first gives the values. */
static void count_result(void *context, PGresult **result)
{
    Progress *progress = context;
    const StepRun *run = progress->next++;
    if (!form_of(progress->writer, run).lists_rows) {
        size_t touched = (size_t)(PQnfields(*result) ? pg_integer(*result, 0, 0) : pg_affected(*result));
        progress->written += run->merged + MIN(touched, run->count);
        return;
    }
    bool *is_counted = arena_zeroed(&progress->writer->plan.arena, run->count + 1, sizeof *is_counted);
    for (int i = 0; i < PQntuples(*result); i++) {
        int64_t number = PQgetisnull(*result, i, 0) ? i + 1 : pg_integer(*result, i, 0);
        if (number < 1 || (size_t)number > run->count || is_counted[number])
            continue;
        is_counted[number] = true;
        const Step *step = &run->steps[number - 1];
        progress->written += 1 + step->merged;
        if (step->row.returned)
            *step->row.returned = arena_copy(progress->writer->returned, pg_text(*result, i, 1));
    }
}

/* Whether the statement is a bare INSERT. Any other may have a plan that suits only a small table. */
static bool reads_no_table(const Destination *destination, const Shape *shape)
{
    return destination_runs_no_code(destination) && destination_may_insert(destination, shape) &&
           !destination->queue->version_column && !statement_updates_first(destination, shape);
}

static void start_runs(TableWriter *writer, Pg *pg, const StepRun *runs, size_t count)
{
    SCOPED(PgParams) params = {0};
    StatementForm previous = {0};
    pg_pipeline_start(pg);
    for (const StepRun *run = runs; run < runs + count; run++) {
        StatementForm form = form_of(writer, run);
        bool repeats = run > runs && form.shape == previous.shape && form.single == previous.single &&
                       form.lists_rows == previous.lists_rows && form.returns == previous.returns;
        previous = form;
        writer->sql.size = 0;
        if (!repeats)
            statement_add_write(&writer->sql, &writer->destination, form);
        pg_params_clear(&params);
        add_parameters(writer, run, &params);
        if (count == 1 && reads_no_table(&writer->destination, run->shape))
            pg_pipeline_send_usual(pg, buffer_text(&writer->sql), &params);
        else
            pg_pipeline_send(pg, repeats ? NULL : buffer_text(&writer->sql), &params);
    }
}

static bool send_runs(TableWriter *writer, Pg *pg, const StepRun *runs, size_t count, TargetResult *outcome, Error *err)
{
    start_runs(writer, pg, runs, count);
    Progress progress = {writer, runs};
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
static bool probe(TableWriter *writer, Pg *pg, TargetResult *outcome, Error *err)
{
    const Destination *destination = &writer->destination;
    Shape usual =
        probe_shape(destination, destination->queue->mode == MODE_DELETE ? SHAPE_DELETES : 0, &writer->plan.arena);
    Shape deletion = probe_shape(destination, SHAPE_DELETES, &writer->plan.arena);
    StepRun runs[] = {{.shape = &usual, .returns = destination->queue->returning.count}, {.shape = &deletion}};
    return send_runs(writer, pg, runs, destination->queue->delete_when ? 2 : 1, outcome, err);
}

/* COPY refuses views and row-level security, ignores rules, and runs the triggers of one partition after another. */
static bool may_copy(const TableWriter *writer, const StepRun *run)
{
    const TableTraits *traits = writer->destination.traits;
    if (writer->destination.queue->ordered && traits->kind == TABLE_PARTITIONED && traits->triggers)
        return false;
    return writer->destination.queue->mode == MODE_INSERT && traits->kind != TABLE_VIEW && !traits->row_security &&
           !traits->rewritten && run->shape->count && !run->shape->zone && !run->returns;
}

static bool write_rows(Target *target, Pg *pg, const TargetRow *rows, size_t count, Arena *arena, TargetResult *outcome,
                       Error *err)
{
    TableWriter *writer = target->state;
    writer->returned = arena;
    plan_make(&writer->plan, &writer->destination, rows, count);
    if (!count)
        return probe(writer, pg, outcome, err);
    const StepRun *runs = writer->plan.runs.items;
    size_t run_count = writer->plan.runs.count;
    if (count <= FEW_ROWS && pg_has_deferred(pg))
        return send_runs(writer, pg, runs, run_count, outcome, err);
    for (size_t first = 0, end; first < run_count; first = end) {
        /* Each COPY takes two round trips, so many short runs go faster in a pipeline. */
        for (end = first; end < run_count; end++)
            if (may_copy(writer, &runs[end]) && (run_count <= FEW_RUNS || runs[end].count >= SHORT_RUN))
                break;
        if (end > first ? !send_runs(writer, pg, &runs[first], end - first, outcome, err)
                        : !copy_run(writer, pg, &runs[end++], outcome, err))
            return false;
    }
    return true;
}

static bool writes_every_row(const Destination *destination, const Shape *shape)
{
    const QueueConfig *queue = destination->queue;
    if (!destination_runs_no_code(destination) || !destination_may_insert(destination, shape))
        return false;
    return queue->mode == MODE_INSERT || (!queue->version_column && destination_assigns_any(destination, shape));
}

static bool write_later(Target *target, Pg *pg, const TargetRow *rows, size_t count)
{
    TableWriter *writer = target->state;
    if (count > FEW_ROWS)
        return false;
    for (size_t i = 0; i < count; i++)
        if ((!i || rows[i].bound.shape != rows[i - 1].bound.shape) &&
            !writes_every_row(&writer->destination, rows[i].bound.shape))
            return false;
    plan_make(&writer->plan, &writer->destination, rows, count);
    start_runs(writer, pg, writer->plan.runs.items, writer->plan.runs.count);
    pg_pipeline_defer(pg);
    return true;
}

static void add_loop_code(const Target *target, const BoundRow *row, Buffer *code)
{
    const TableWriter *writer = target->state;
    bool lists_rows = row->returned || destination_may_stamp(&writer->destination, row->shape);
    StatementForm form = {row->shape, .single = true, .lists_rows = lists_rows, .returns = row->returned != NULL};
    if (lists_rows) /* INTO refuses a second row */
        buffer_add_text(code, row->returned ? "for row_count, returned in " : "for row_count in ");
    bool gives_count = statement_add_write(code, &writer->destination, form);
    buffer_add_text(code, lists_rows    ? " loop exit; end loop; row_count := found::integer"
                          : gives_count ? " into row_count"
                                        : "; get diagnostics row_count = row_count");
}

static void add_loop_parameters(const Target *target, const TargetRow *row, PgArray *parameters)
{
    (void)target;
    for (size_t i = 0; i < row->bound.shape->count; i++)
        pg_array_add(parameters, row->bound.cells[i]);
    if (!row->bound.shape->count) /* the statement for rows without columns takes their number */
        pg_array_add(parameters, SPAN("1"));
}

static bool hash_keys(Target *target, Pg *pg, const TargetRow *rows, size_t count, Uuid *hashes, Error *err)
{
    const TableWriter *writer = target->state;
    return keys_hash(&writer->destination, pg, rows, count, hashes, err);
}

const TargetDriver TABLE_DRIVER = {write_rows,    .binds_columns = true, open_table, close_table, row_limit,
                                   add_loop_code, add_loop_parameters,   hash_keys,  write_later};
