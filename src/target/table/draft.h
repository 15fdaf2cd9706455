/*
 * A statement that is being built, and the clauses that it can be given.
 *
 * In all of them `t` is the table, and `sent` has the columns weir_c0, weir_c1, ... and the row's number, weir_n. The
 * prefix keeps those apart from the bare column names in the predicate of a partial index. With `on_conflict`, a clause
 * reads the sent row as `excluded`.
 */
#pragma once

#include "destination.h"

typedef struct {
    Buffer *sql;
    const Destination *destination;
    const Shape *shape;
    bool single, may_repeat_key, lists_rows, returns; /* see StatementForm */
} Draft;

static inline const Column *draft_column(const Draft *draft, size_t position)
{
    return column_at(draft->destination, draft->shape, position);
}

static inline bool draft_has_role(const Draft *draft, size_t position, ColumnRoles role)
{
    return has_role(draft->destination, draft->shape, position, role);
}

static inline void draft_add(const Draft *draft, const char *text)
{
    buffer_add_text(draft->sql, text);
}

/* Adds " (a, b)", or nothing for a shape without columns. */
void draft_add_column_list(const Draft *draft);
/*
 * Adds the SELECT that makes `sent` of the parameters. With `hides_size`, the planner takes it for a few rows, and so
 * looks each key up in the index. Otherwise it may read the whole table for each batch, and lock in the table's order.
 */
void draft_add_sent_rows(const Draft *draft, bool hides_size);
/* Adds ORDER BY the key, if rows may be reordered. Workers that lock their keys in the same order do not deadlock. */
void draft_add_lock_order(const Draft *draft);
/* Adds " set a = ..., b = ...". */
void draft_add_assignments(const Draft *draft, bool on_conflict);
/* Adds the condition under which the sent row replaces the stored one. It raises if that one has another owner. */
void draft_add_wins(const Draft *draft, bool on_conflict);
/* Adds RETURNING: first `number`, an expression for the number of the sent row, and then the queue's `returning`. */
void draft_add_returning(const Draft *draft, const char *number);
/*
 * Adds a condition that is true, or raises SQLSTATE 21000 if two sent rows have equal keys. UPDATE and DELETE would
 * silently apply only one of them.
 */
void draft_add_repeat_guard(const Draft *draft);
