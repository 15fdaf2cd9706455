/* Builds the SQL that writes rows of one shape. */
#pragma once

#include "destination.h"

typedef struct {
    const Shape *shape;
    bool single;         /* it is for one row */
    bool may_repeat_key; /* two keys may be equal although their bytes differ. It must then fail */
    bool lists_rows;     /* it gives a row for each that it wrote, with its number from 1; null if all come in order */
    bool returns;        /* with lists_rows: and then the columns of `returning`, as a JSON object */
} StatementForm;

/* Adds the value that `text`, an expression, stands for in the shape's column at this position. */
void statement_add_value(Buffer *sql, const Column *columns, const Shape *shape, size_t position, const char *text);
void statement_add_copy(Buffer *sql, const Destination *destination, const Shape *shape);
/*
 * The statement's parameters are a text[] for each column, or the number of rows if there is no column. With `single`
 * they are plain texts, so that PostgreSQL can reuse its plan. Unless it lists them, the count of written rows is the
 * number that the statement returns or, if this gives false, the number of affected rows.
 */
bool statement_add_write(Buffer *sql, const Destination *destination, StatementForm form);
