/* The SQL that keeps an older row from bringing back a deleted key. It reads `t` and `sent`: see draft.h. */
#pragma once

#include "destination.h"

/* For a shape that has the version_column. */
size_t versions_position(const Destination *destination, const Shape *shape);
/* Whether rows of this shape have a whole key and a version. The next two are only for those. */
bool versions_apply(const Destination *destination, const Shape *shape);
/* Adds ", noted as (...)", which keeps the versions of the rows in weir.deleted_keys. */
void versions_add_note_deleted(Buffer *sql, const Destination *destination, const Shape *shape);
/* Adds a condition that fails for a row which would bring back a key that a later version has deleted. */
void versions_add_not_deleted(Buffer *sql, const Destination *destination, const Shape *shape);
/* Adds the statement that keeps those two from running side by side, if the queue has either. */
void versions_add_lock(Buffer *sql, const Destination *destination);
