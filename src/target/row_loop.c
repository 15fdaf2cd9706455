/* Gives a row loop its statements: one for each shape of rows. */
#include "function/call.h"
#include "row_loop_block.h"
#include "table/statement.h"

/* A loop stops before the row that would need more. */
enum { MAX_STATEMENTS = 64 };

typedef struct {
    const Shape *shape;
    bool returns;
} StatementKey;

/* The number of the row's statement: `count` if that has yet to be added, or MAX_STATEMENTS if it cannot be. */
static size_t find_statement(StatementKey *keys, size_t count, const BoundRow *row)
{
    StatementKey key = {row->shape, row->returned != NULL};
    size_t at = 0;
    while (at < count && (keys[at].shape != key.shape || keys[at].returns != key.returns))
        at++;
    if (at < MAX_STATEMENTS)
        keys[at] = key;
    return at;
}

static void add_statement(LoopBlock *block, const char *code, const Column *columns, const Shape *shape)
{
    loop_block_add_statement(block, code);
    for (size_t i = 0; i < shape->count; i++)
        if (column_is_unchecked(&columns[shape->columns[i].index]))
            loop_block_add_value_check(block, i + 1, &columns[shape->columns[i].index]);
}

static void add_write(LoopBlock *block, const Destination *destination, const BoundRow *row)
{
    SCOPED(Buffer) code = {0};
    bool returns = row->returned;
    StatementForm form = {row->shape, .single = true, .lists_rows = returns, .returns = returns};
    buffer_add_text(&code, returns ? "for row_count, returned in " : ""); /* INTO refuses a second row */
    bool gives_count = statement_add_write(&code, destination, form);
    buffer_add_text(&code, returns       ? " loop exit; end loop; row_count := found::integer"
                           : gives_count ? " into row_count"
                                         : "; get diagnostics row_count = row_count");
    add_statement(block, buffer_text(&code), destination->columns, row->shape);
}

bool sink_write_each(Sink *sink, Pg *pg, const BoundRow *rows, size_t count, RowLoop *loop, Error *err)
{
    SCOPED(LoopBlock) block = {0};
    StatementKey keys[MAX_STATEMENTS] = {0};
    for (const BoundRow *row = rows; row < rows + count; row++) {
        size_t statement = find_statement(keys, block.statement_count, row);
        if (statement == MAX_STATEMENTS)
            break;
        if (statement == block.statement_count)
            add_write(&block, sink_destination(sink), row);
        if (row->shape->count)
            loop_block_add_row(&block, statement, row->cells, row->shape->count, row->returned);
        else /* the statement for rows without columns takes their number */
            loop_block_add_row(&block, statement, &SPAN("1"), 1, row->returned);
    }
    return loop_block_run(&block, pg, loop, err);
}

/* The context is the parameter after the cells. */
static void add_call(LoopBlock *block, const Table *function, const BoundRow *row)
{
    SCOPED(Buffer) code = {0};
    buffer_printf(&code, "perform set_config('weir.job', $%zu, true); %s ", call_width(function, row->shape) + 1,
                  row->returned ? "returned :=" : "perform");
    call_add(&code, function, row->shape, "$", row->returned);
    buffer_add_text(&code, "; row_count := 1");
    add_statement(block, buffer_text(&code), table_columns(function), row->shape);
}

bool function_call_each(const Table *function, Pg *pg, const FunctionCall *calls, size_t count, RowLoop *loop,
                        Error *err)
{
    SCOPED(LoopBlock) block = {0};
    StatementKey keys[MAX_STATEMENTS] = {0};
    Span *cells = arena_zeroed(loop->arena, table_column_count(function) + 2, sizeof *cells);
    for (const FunctionCall *call = calls; call < calls + count; call++) {
        size_t statement = find_statement(keys, block.statement_count, &call->row);
        if (statement == MAX_STATEMENTS)
            break;
        if (statement == block.statement_count)
            add_call(&block, function, &call->row);
        size_t width = call_width(function, call->row.shape);
        memcpy(cells, call->row.cells, width * sizeof *cells);
        cells[width] = call->context;
        loop_block_add_row(&block, statement, cells, width + 1, call->row.returned);
    }
    return loop_block_run(&block, pg, loop, err);
}
