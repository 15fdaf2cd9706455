/* The statements that write rows of one shape. */
#pragma once

#include "target.h"

void statement_add_copy(Buffer *sql, const Target *target, const Shape *shape);
/*
 * Takes a text[] for each column, or the number of rows if there is no column. For a `single` row it takes texts, for
 * which PostgreSQL keeps its plan when the statement repeats. The rows written are those that it affects, or the number
 * that it returns. An upsert fails on keys that are equal though their bytes differ.
 */
void statement_add_insert(Buffer *sql, const Target *target, const Shape *shape, bool single);
