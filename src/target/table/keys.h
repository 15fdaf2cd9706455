/* A row's key in SQL: its match with a stored row, and its hash. It reads `t` and `sent`, as draft.h has them. */
#pragma once

#include "destination.h"

void keys_add_match(Buffer *sql, const Destination *destination, const Shape *shape);
/* The match as ON CONFLICT sees it: a row that lies outside a partial index meets no other. */
void keys_add_conflict(Buffer *sql, const Destination *destination, const Shape *shape);
/* As target_hash_keys. */
bool keys_hash(const Destination *destination, Pg *pg, const TargetRow *rows, size_t count, Uuid *hashes, Error *err);
/* Whether a column tells who sent the row: an owner, or a tenant that a policy may go by. */
bool keys_have_sender(const Destination *destination, const Shape *shape);
/* Adds an expression for a UUID that is made of `scope` and the key and, with `with_sender`, of those columns too. */
void keys_add_hash(Buffer *sql, const Destination *destination, const Shape *shape, const char *scope,
                   bool with_sender);
