/* Builds and runs the statements that call a queue's function once for each row. */
#include "target/function.h"

#include "call.h"

#include "db/call.h"

enum { MAX_SHAPES = 32 };

/* Calls that share a statement. It has a branch for each set of arguments, so that they keep their order. */
typedef struct {
    const Table *function;
    const FunctionCall *calls;
    size_t first, end;
    const Shape *shapes[MAX_SHAPES];
    size_t shape_count, width;
    bool returns;
} CallRun;

static size_t branch_of(const CallRun *run, const Shape *shape)
{
    size_t branch = 0;
    while (branch < run->shape_count && run->shapes[branch] != shape)
        branch++;
    return branch;
}

static CallRun take_run(const Table *function, const FunctionCall *calls, size_t first, size_t count)
{
    CallRun run = {function, calls, first, first, .width = 1};
    for (; run.end < count && branch_of(&run, calls[run.end].row.shape) < MAX_SHAPES; run.end++) {
        const BoundRow *row = &calls[run.end].row;
        if (branch_of(&run, row->shape) == run.shape_count)
            run.shapes[run.shape_count++] = row->shape;
        run.width = MAX(run.width, call_width(function, row->shape));
        run.returns |= row->returned != NULL;
    }
    return run;
}

/* An array of the contexts, one of the branches if there are several, and one for each place among the cells. */
static void add_parameters(const CallRun *run, PgParams *params)
{
    PgArray *arrays = memory_zeroed(run->width + 2, sizeof *arrays);
    for (const FunctionCall *call = run->calls + run->first; call < run->calls + run->end; call++) {
        pg_array_add(&arrays[0], call->context);
        if (run->shape_count > 1)
            pg_array_add(&arrays[1], (Span){&(char){(char)('A' + branch_of(run, call->row.shape))}, 1});
        for (size_t i = 0; i < run->width; i++)
            pg_array_add(&arrays[i + 2],
                         i < call_width(run->function, call->row.shape) ? call->row.cells[i] : (Span){0});
    }
    for (size_t i = 0; i < run->width + 2; i++) {
        pg_param_text_array(params, &arrays[i]);
        pg_array_free(&arrays[i]);
    }
    free(arrays);
}

/* CASE guarantees that the context is set before the call. */
static void add_statement(const CallRun *run, bool announce, Buffer *sql)
{
    buffer_printf(sql, "select %s from (select case when context is not null and %s%s is null then null",
                  run->returns ? "answer" : "count(answer)", announce ? DB_FUNCTION_PREFIX : "",
                  announce ? "enter_row(context, place)" : "set_config('weir.job', context, true)");
    for (size_t i = 0; i < run->shape_count; i++) {
        if (i + 1 < run->shape_count)
            buffer_printf(sql, " when branch = '%c' then ", (char)('A' + i));
        else
            buffer_add_text(sql, " else ");
        call_add(sql, run->function, run->shapes[i], "c", run->returns);
    }
    buffer_add_text(sql, " end as answer from (select unnest($1::text[]) as context, unnest($2::text[]) as branch");
    for (size_t i = 1; i <= run->width; i++)
        buffer_printf(sql, ", unnest($%zu::text[]) as c%zu", i + 2, i);
    buffer_printf(sql, ", generate_series(%zu, %zu) as place) calls offset 0) answers", run->first + 1, run->end);
}

static const Shape *shape_of_all_arguments(const Table *function, Arena *arena)
{
    size_t count = table_column_count(function);
    ShapeColumn *columns = arena_zeroed(arena, count + 1, sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i].index = (uint16_t)i;
    Shape *shape = arena_alloc(arena, sizeof *shape);
    *shape = (Shape){columns, count};
    return shape;
}

bool function_call(const Table *function, Pg *pg, const FunctionCall *calls, size_t count, bool announce, Arena *arena,
                   Error *err)
{
    size_t first = 0;
    do {
        CallRun run = take_run(function, calls, first, count);
        if (!count) {
            run.shapes[run.shape_count++] = shape_of_all_arguments(function, arena);
            run.width = MAX(1, table_column_count(function));
        }
        SCOPED(Buffer) sql = {0};
        SCOPED(PgParams) params = {0};
        add_statement(&run, announce, &sql);
        add_parameters(&run, &params);
        AUTO(PGresult) result = pg_query(pg, buffer_text(&sql), &params, err);
        if (!result)
            return false;
        for (size_t i = first; i < run.end; i++)
            if (calls[i].row.returned)
                *calls[i].row.returned = arena_copy(arena, pg_text(result, (int)(i - first), 0));
        first = run.end;
    } while (first < count);
    return true;
}
