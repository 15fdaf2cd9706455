/* The SQL that calls a queue's function for one row. */
#pragma once

#include "table/binder.h"

static inline size_t call_width(const Table *function, const Shape *shape)
{
    return table_traits(function)->takes_json ? 1 : shape->count;
}

/*
 * Adds an expression that reads the row's cells from the texts `prefix`1, `prefix`2, ... With `returns`, it gives the
 * text {"result": ...}.
 */
void call_add(Buffer *sql, const Table *function, const Shape *shape, const char *prefix, bool returns);
