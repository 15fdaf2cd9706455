/* Merges two upserts or updates of one key, so that a frequently updated key costs one update for each batch. */
#pragma once

#include "destination.h"

/*
 * Changes `earlier` to have the effect of both rows. Returns false if that could change the table's content, an error
 * or the counts.
 */
bool merge_rows(const Destination *destination, BoundRow *earlier, const BoundRow *later, Arena *arena);
