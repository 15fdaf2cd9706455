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

void statement_add_copy(Buffer *sql, const Destination *destination, const Shape *shape);
/*
 * The statement's parameters are a text[] for each column, or the number of rows if there is no column. With `single`
 * they are plain texts, so that PostgreSQL can reuse its plan. Unless it lists them, the count of written rows is the
 * number that the statement returns or, if this gives false, the number of affected rows.
 */
bool statement_add_write(Buffer *sql, const Destination *destination, StatementForm form);
/* Whether an upsert of this shape updates all the stored rows first, and then inserts the others. */
bool statement_updates_first(const Destination *destination, const Shape *shape);
