/*
 * Only PostgreSQL knows which keys are equal: 1.0 and 1.00, or two spellings of one instant. So it makes the hashes,
 * from a form of each value that depends neither on its spelling nor on the settings of a connection.
 */
#include "keys.h"

#include "../cell.h"
#include "db/call.h"

#include <stdio.h>

void keys_add_match(Buffer *sql, const Destination *destination, const Shape *shape)
{
    for (size_t i = 0, added = 0; i < shape->count; i++) {
        if (!has_role(destination, shape, i, ROLE_KEY))
            continue;
        buffer_printf(sql, "%st.%s", added++ ? " and " : "", column_at(destination, shape, i)->sql_name);
        if (shape->columns[i].is_null_key) /* an index serves this only with a constant */
            buffer_add_text(sql, " is not distinct from null");
        else
            buffer_printf(sql, " = sent.weir_c%zu", i);
    }
    if (destination->predicate)
        buffer_printf(sql, " and (%s)", destination->predicate);
}

/* The predicate finds the columns that were sent in the subquery, and the others in the stored row. */
void keys_add_conflict(Buffer *sql, const Destination *destination, const Shape *shape)
{
    keys_add_match(sql, destination, shape);
    if (!destination->predicate)
        return;
    buffer_printf(sql, " and (select %s from (select", destination->predicate);
    for (size_t i = 0; i < shape->count; i++)
        buffer_printf(sql, "%s sent.weir_c%zu as %s", i ? "," : "", i, column_at(destination, shape, i)->sql_name);
    buffer_add_text(sql, ") proposed)");
}

/* Whether equal values, or arrays of them, can be printed in different ways. PostgreSQL can hash all such types. */
static bool has_many_forms(const Column *column)
{
    return (column->type == TYPE_TEXT && !column->bytewise) || column->type == TYPE_NUMERIC ||
           column->type == TYPE_FLOAT || column->type == TYPE_JSON || column->type == TYPE_INTERVAL;
}

/* The cast to the column's own type rounds as storing the value would. */
static void add_canonical(Buffer *sql, const Destination *destination, const Column *column, size_t position)
{
    TypeClass type = column->is_array ? TYPE_OTHER : column->type;
    if (type == TYPE_NUMERIC)
        buffer_printf(sql, "trim_scale(sent.weir_c%zu::%s)", position, column->type_name);
    else if (type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ || type == TYPE_INTERVAL)
        buffer_printf(sql, "extract(epoch from sent.weir_c%zu::%s)", position, column->type_name);
    else if (has_many_forms(column)) /* the null row brings the column's collation */
        buffer_printf(sql, "hash_record_extended(row(coalesce(sent.weir_c%zu, (null::%s).%s)), 0)", position,
                      table_sql_name(destination->table), column->sql_name);
    else
        buffer_printf(sql, "sent.weir_c%zu", position);
}

/* Whether the column tells who sent the row: it names the owner, or gives a setting that a policy may go by. */
static bool names_sender(const Destination *destination, const Shape *shape, size_t position)
{
    bool may_have_policy = destination->traits->row_security || destination->traits->kind == TABLE_VIEW;
    return shape->columns[position].is_owner ||
           (may_have_policy && has_role(destination, shape, position, ROLE_SETTING) &&
            !has_role(destination, shape, position, ROLE_KEY));
}

bool keys_have_sender(const Destination *destination, const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (names_sender(destination, shape, i))
            return true;
    return false;
}

void keys_add_hash(Buffer *sql, const Destination *destination, const Shape *shape, const char *scope, bool with_sender)
{
    buffer_add_text(sql, "encode(substr(sha256(convert_to(json_build_array(");
    pg_add_literal(sql, scope);
    for (size_t i = 0; i < shape->count; i++)
        if (has_role(destination, shape, i, ROLE_KEY) || (with_sender && names_sender(destination, shape, i))) {
            buffer_add_text(sql, ", ");
            add_canonical(sql, destination, column_at(destination, shape, i), i);
        }
    buffer_add_text(sql, ")::text, 'UTF8')), 1, 16), 'hex')::uuid");
}

static bool has_whole_key(const Destination *destination, const BoundRow *row)
{
    size_t parts = 0;
    for (size_t i = 0; i < row->shape->count; i++)
        parts += has_role(destination, row->shape, i, ROLE_KEY) &&
                 (row->cells[i].data || row->shape->columns[i].is_null_key);
    return parts == destination->key_count;
}

static void add_hash_query(Buffer *sql, const Destination *destination, const Shape *shape)
{
    buffer_add_text(sql, "select ");
    keys_add_hash(sql, destination, shape, "", false);
    buffer_add_text(sql, " from (select");
    for (size_t i = 0, added = 0; i < shape->count; i++)
        if (has_role(destination, shape, i, ROLE_KEY)) {
            char text[40];
            snprintf(text, sizeof text, "unnest($%zu::text[])", ++added);
            buffer_add_text(sql, added > 1 ? ", " : " ");
            cell_add_value(sql, destination->columns, shape, i, text);
            buffer_printf(sql, " as weir_c%zu", i);
        }
    buffer_add_text(sql, ") sent");
}

/* For the rows that have a whole key, and the shape of the first. */
static bool hash_one_shape(const Destination *destination, Pg *pg, const TargetRow *rows, size_t count, Uuid *hashes,
                           Error *err)
{
    const Shape *shape = rows->bound.shape;
    SCOPED(Arena) arena = {0};
    size_t *chosen = arena_alloc(&arena, count * sizeof *chosen), chosen_count = 0;
    for (size_t at = 0; at < count; at++)
        if (rows[at].bound.shape == shape && has_whole_key(destination, &rows[at].bound))
            chosen[chosen_count++] = at;
    SCOPED(PgParams) params = {0};
    for (size_t i = 0; i < shape->count; i++) {
        if (!has_role(destination, shape, i, ROLE_KEY))
            continue;
        SCOPED(PgArray) cells = {0};
        for (size_t at = 0; at < chosen_count; at++)
            pg_array_add(&cells, rows[chosen[at]].bound.cells[i]);
        pg_param_text_array(&params, &cells);
    }
    SCOPED(Buffer) sql = {0};
    add_hash_query(&sql, destination, shape);
    AUTO(PGresult) result = pg_query(pg, buffer_text(&sql), &params, err);
    for (size_t at = 0; result && at < MIN(chosen_count, (size_t)PQntuples(result)); at++)
        snprintf(hashes[chosen[at]].text, sizeof hashes->text, "%s", PQgetvalue(result, (int)at, 0));
    return result;
}

bool keys_hash(const Destination *destination, Pg *pg, const TargetRow *rows, size_t count, Uuid *hashes, Error *err)
{
    memset(hashes, 0, count * sizeof *hashes);
    for (size_t at = 0; at < count; at++)
        if (!*hashes[at].text && has_whole_key(destination, &rows[at].bound) &&
            !hash_one_shape(destination, pg, rows + at, count - at, hashes + at, err))
            return false;
    return true;
}
