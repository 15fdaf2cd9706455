/* The SQL for a cell of a bound row. */
#pragma once

#include "table/binder.h"

/* Adds the value that `text`, an expression, stands for in the shape's column at this position. */
void cell_add_value(Buffer *sql, const Column *columns, const Shape *shape, size_t position, const char *text);
