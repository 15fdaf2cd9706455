/*
 * A DO block keeps the plans of its statements, which EXECUTE in a stored function would not. It takes no parameters
 * and returns nothing, so the rows go in, and the failures come out, through settings that end with the transaction.
 */
#include "row_loop_block.h"

#include "row_loop.sql.h"

#include <stdio.h>

enum { SQLSTATE, MESSAGE, HINT, COLUMN, CONSTRAINT, RAISED, BAD_VALUE, INDEX, DETAIL, FIELDS_PER_FAILURE };

void loop_block_free(LoopBlock *block)
{
    buffer_free(&block->writes);
    buffer_free(&block->value_checks);
    pg_array_free(&block->statements);
    pg_array_free(&block->widths);
    pg_array_free(&block->cells);
    VECTOR_FREE(&block->returned);
}

size_t loop_block_add_statement(LoopBlock *block, const char *code)
{
    buffer_printf(&block->writes, "when %zu then %s;\n", block->statement_count, code);
    buffer_printf(&block->value_checks, "when %zu then null;\n", block->statement_count);
    return block->statement_count++;
}

void loop_block_add_value_check(LoopBlock *block, size_t parameter, const Column *column)
{
    buffer_add_text(&block->value_checks, "checked_column := ");
    pg_add_literal(&block->value_checks, column->name.data);
    buffer_printf(&block->value_checks, "; perform cast($%zu as %s);\n", parameter, column->type_name);
}

static void add_number(PgArray *array, size_t number)
{
    char digits[24];
    pg_array_add(array, (Span){digits, (size_t)snprintf(digits, sizeof digits, "%zu", number)});
}

void loop_block_add_row(LoopBlock *block, size_t statement, const Span *cells, size_t width, Span *returned)
{
    VECTOR_PUSH(&block->returned, returned);
    add_number(&block->statements, statement);
    add_number(&block->widths, width);
    for (size_t i = 0; i < width; i++)
        pg_array_add(&block->cells, cells[i]);
    block->max_width = MAX(block->max_width, width);
}

/* PL/pgSQL reads $1 as the variable of that name, so the statements are the same as those that take parameters. */
static void add_do_statement(const LoopBlock *block, const RowLoop *loop, Buffer *sql)
{
    SCOPED(Buffer) variables = {0};
    SCOPED(Buffer) assignments = {0};
    for (size_t i = 1; i <= block->max_width; i++) {
        buffer_printf(&variables, "\"$%zu\" text; ", i);
        buffer_printf(&assignments, "\"$%zu\" := cells[first_cell + %zu]; ", i, i);
    }
    SCOPED(Buffer) body = {0};
    buffer_printf(&body, SQL_ROW_LOOP, (long long)loop->time_budget, buffer_text(&variables), buffer_text(&assignments),
                  (int)block->writes.size, block->writes.data, (int)block->writes.size, block->writes.data,
                  (int)block->value_checks.size, block->value_checks.data, loop->stops_at_failure ? "true" : "false");
    buffer_add_text(sql, "do ");
    pg_add_literal(sql, buffer_text(&body));
}

static const char *field(const PGresult *result, size_t index, Arena *arena)
{
    return arena_strdup(arena, PQgetvalue(result, (int)index, 0));
}

/* The failures' fields come one to a row, followed by `reached` and `written`. */
static void read_result(const PGresult *result, RowLoop *loop)
{
    int rows = PQntuples(result);
    loop->reached = (size_t)pg_integer(result, rows - 2, 0);
    loop->written = (size_t)pg_integer(result, rows - 1, 0);
    loop->failure_count = (size_t)rows / FIELDS_PER_FAILURE;
    loop->failures = arena_zeroed(loop->arena, loop->failure_count + 1, sizeof(LoopFailure));
    for (size_t i = 0, at = 0; i < loop->failure_count; i++, at += FIELDS_PER_FAILURE)
        loop->failures[i] = (LoopFailure){
            .index = (size_t)pg_integer(result, (int)(at + INDEX), 0) - 1,
            .sqlstate = field(result, at + SQLSTATE, loop->arena),
            .message = field(result, at + MESSAGE, loop->arena),
            .detail = field(result, at + DETAIL, loop->arena),
            .hint = field(result, at + HINT, loop->arena),
            .column = field(result, at + COLUMN, loop->arena),
            .constraint = field(result, at + CONSTRAINT, loop->arena),
            .was_raised = pg_flag(result, (int)(at + RAISED), 0),
            .is_bad_value = pg_flag(result, (int)(at + BAD_VALUE), 0),
        };
}

static void read_returned(const PGresult *result, const LoopBlock *block, const RowLoop *loop)
{
    for (size_t i = 0; i < loop->reached; i++)
        if (block->returned.items[i])
            *block->returned.items[i] = (Span){0};
    for (int i = 0; i + 1 < PQntuples(result); i += 2)
        *block->returned.items[pg_integer(result, i, 0) - 1] = arena_copy(loop->returned, pg_text(result, i + 1, 0));
}

bool loop_block_run(const LoopBlock *block, Pg *pg, RowLoop *loop, Error *err)
{
    SCOPED(PgParams) rows = {0};
    pg_param_text_array(&rows, &block->statements);
    pg_param_text_array(&rows, &block->widths);
    pg_param_text_array(&rows, &block->cells);
    SCOPED(Buffer) sql = {0};
    add_do_statement(block, loop, &sql);
    PgStatement statements[] = {
        {SQL_SET_LOOP_ROWS, &rows}, {buffer_text(&sql)}, {SQL_GET_LOOP_RESULT}, {SQL_GET_LOOP_RETURNED}};
    bool ran = pg_query_all(pg, statements, COUNT_OF(statements), err);
    if (ran) {
        read_result(statements[2].result, loop);
        read_returned(statements[3].result, block, loop);
    }
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        PQclear(statements[i].result);
    return ran;
}
