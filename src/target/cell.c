/* Casts a cell to its column's type. */
#include "cell.h"

#include "db/call.h"

/* The casts name no length, because an explicit cast would cut a text to it; assigning to the column checks it. */
void cell_add_value(Buffer *sql, const Column *columns, const Shape *shape, size_t position, const char *text)
{
    const char *cast = columns[shape->columns[position].index].cast;
    ReadMode read_mode = shape->columns[position].read_mode;
    if (read_mode == READ_PLAIN) {
        buffer_printf(sql, "%s::%s", text, cast);
        return;
    }
    buffer_printf(sql, "%sread_in_zone(%s, ", DB_FUNCTION_PREFIX, text);
    pg_add_literal(sql, shape->zone);
    buffer_printf(sql, ", %s, null::%s)", read_mode == READ_INSTANTS ? "true" : "false", cast);
}
