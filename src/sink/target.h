/* A table with the settings of its queue, as the parts of a sink see it. */
#pragma once

#include "table/binder.h"

typedef struct {
    const Table *table;
    const QueueConfig *queue;
    const TableTraits *traits;
    const Column *columns;
    size_t column_count;
    ColumnRoles *roles;
    size_t key_count; /* columns with ROLE_KEY */
} Target;

/* Of a Sink. */
struct Sink;
const Target *sink_target(const struct Sink *sink);

/* How many of the shape's columns have the role. */
static inline size_t target_count(const Target *target, const Shape *shape, ColumnRoles role)
{
    size_t count = 0;
    for (size_t i = 0; i < shape->count; i++)
        count += (target->roles[shape->columns[i].index] & role) != 0;
    return count;
}

static inline bool target_has_key(const Target *target, const Shape *shape)
{
    return target->key_count && target_count(target, shape, ROLE_KEY) == target->key_count;
}

/* Whether a key finds at most one stored row. */
static inline bool target_has_unique_keys(const Target *target)
{
    const TableTraits *traits = target->traits;
    return traits->kind == TARGET_PARTITIONED || (traits->kind == TARGET_TABLE && !traits->inherited);
}

/* Whether the target is a table, perhaps with partitions, without triggers, rules or row-level security. */
static inline bool target_runs_no_code(const Target *target)
{
    const TableTraits *traits = target->traits;
    return (traits->kind == TARGET_TABLE || traits->plain_partitions) && !traits->triggers && !traits->row_security &&
           !traits->rewritten;
}

/* Likewise, but without partitions or other tables below it. */
static inline bool target_is_plain(const Target *target)
{
    return target->traits->kind == TARGET_TABLE && !target->traits->inherited && target_runs_no_code(target);
}

/* The generated column that the shape gives although no new row may, or NULL. It can only name a stored row. */
static inline const Column *target_lookup_column(const Target *target, const Shape *shape)
{
    for (size_t i = 0; !target->queue->allow_identity && i < shape->count; i++)
        if (target->columns[shape->columns[i].index].generated)
            return &target->columns[shape->columns[i].index];
    return NULL;
}

/* Whether a row of this shape can become a new row of the table. */
static inline bool target_may_insert(const Target *target, const Shape *shape)
{
    return queue_adds_rows(target->queue) && !(shape->flags & SHAPE_DELETES) && !target_lookup_column(target, shape);
}

/* Whether the shape's column replaces, or adds to, the value of a stored row. An identity never changes. */
static inline bool target_assigns(const Target *target, const Shape *shape, size_t position)
{
    uint16_t column = shape->columns[position].index;
    return queue_changes_rows(target->queue) && !(shape->flags & SHAPE_DELETES) &&
           !(target->roles[column] & ROLE_KEY) && !target->columns[column].generated;
}

static inline bool target_assigns_any(const Target *target, const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (target_assigns(target, shape, i))
            return true;
    return false;
}

/* Whether rows with different keys may go in any order: none was promised, or nothing could tell. */
static inline bool target_may_reorder_keys(const Target *target)
{
    if (!target->queue->ordered)
        return true;
    if (!target_is_plain(target) || target->traits->unique_indexes != 1 || target->traits->refers_to_itself)
        return false;
    for (size_t i = 0; i < target->column_count; i++)
        if (target->columns[i].serial && !(target->roles[i] & ROLE_KEY))
            return false;
    return true;
}
