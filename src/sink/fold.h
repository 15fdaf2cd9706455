/*
 * Merges two upserts of one key. Each update of a row makes PostgreSQL walk the versions that the same transaction has
 * left, so a batch that keeps hitting one key would take quadratic time.
 */
#pragma once

#include "target.h"

/* Makes `earlier` do the work of both, if nobody could tell: by the table, by a constraint or by a count. */
bool fold_rows(const Target *target, BoundRow *earlier, const BoundRow *later, Arena *arena);
