/* Builds a call in named notation, so that the arguments which a row leaves out get their defaults. */
#include "call.h"

#include "../cell.h"

#include <stdio.h>

static void add_arguments(Buffer *sql, const Table *function, const Shape *shape, const char *prefix)
{
    const Column *columns = table_columns(function);
    if (table_traits(function)->takes_json)
        buffer_printf(sql, "%s1::jsonb", prefix);
    for (size_t i = 0; i < shape->count; i++) {
        char text[32];
        snprintf(text, sizeof text, "%s%zu", prefix, i + 1);
        buffer_printf(sql, "%s%s => ", i ? ", " : "", columns[shape->columns[i].index].sql_name);
        cell_add_value(sql, columns, shape, i, text);
    }
}

void call_add(Buffer *sql, const Table *function, const Shape *shape, const char *prefix, bool returns)
{
    bool is_set = table_traits(function)->returns_set;
    buffer_add_text(sql, returns ? "'{\"result\":' || coalesce(to_json(" : "");
    if (is_set)
        buffer_printf(sql, "(select %s from (select ", returns ? "coalesce(json_agg(item), '[]')" : "count(item)");
    buffer_printf(sql, "%s(", table_sql_name(function));
    add_arguments(sql, function, shape, prefix);
    buffer_add_char(sql, ')');
    if (is_set) /* a subquery that did not refer to the row would run only once */
        buffer_printf(sql, " as item where num_nulls(%s1) >= 0 offset 0) items)", prefix);
    buffer_add_text(sql, returns ? ")::text, 'null') || '}'" : "");
}
