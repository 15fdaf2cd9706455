/* A table with the settings of its queue, as the parts of its driver see it. */
#pragma once

#include "target/target.h"

typedef struct {
    const Table *table;
    const QueueConfig *queue;
    const TableTraits *traits;
    const Column *columns;
    size_t column_count;
    ColumnRoles *roles;
    size_t key_count;      /* columns with ROLE_KEY */
    const char *predicate; /* see table_key_predicate */
} Destination;

/* The column at this position of the shape. */
static inline const Column *column_at(const Destination *destination, const Shape *shape, size_t position)
{
    return &destination->columns[shape->columns[position].index];
}

static inline bool has_role(const Destination *destination, const Shape *shape, size_t position, ColumnRoles role)
{
    return destination->roles[shape->columns[position].index] & role;
}

/* How many of the shape's columns have the role. */
static inline size_t destination_count(const Destination *destination, const Shape *shape, ColumnRoles role)
{
    size_t count = 0;
    for (size_t i = 0; i < shape->count; i++)
        count += has_role(destination, shape, i, role);
    return count;
}

static inline bool shape_has_owner(const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (shape->columns[i].is_owner)
            return true;
    return false;
}

static inline bool destination_has_key(const Destination *destination, const Shape *shape)
{
    return destination->key_count && destination_count(destination, shape, ROLE_KEY) == destination->key_count;
}

/* Whether a key finds at most one stored row. */
static inline bool destination_has_unique_keys(const Destination *destination)
{
    const TableTraits *traits = destination->traits;
    return traits->kind == TABLE_PARTITIONED || (traits->kind == TABLE_ORDINARY && !traits->inherited);
}

/* Whether the target is a table, perhaps with partitions, without triggers, rules or row-level security. */
static inline bool destination_runs_no_code(const Destination *destination)
{
    const TableTraits *traits = destination->traits;
    return (traits->kind == TABLE_ORDINARY || traits->plain_partitions) && !traits->triggers && !traits->row_security &&
           !traits->rewritten;
}

/* Likewise, but without partitions or other tables below it. */
static inline bool destination_is_plain(const Destination *destination)
{
    return destination->traits->kind == TABLE_ORDINARY && !destination->traits->inherited &&
           destination_runs_no_code(destination);
}

/* Whether a trigger could store another version than a row of this shape brings. A rule may forbid RETURNING. */
static inline bool destination_may_stamp(const Destination *destination, const Shape *shape)
{
    const TableTraits *traits = destination->traits;
    bool may_have_triggers = traits->triggers || traits->kind == TABLE_VIEW ||
                             (traits->kind == TABLE_PARTITIONED && !traits->plain_partitions);
    return may_have_triggers && !traits->rewritten && !(shape->flags & SHAPE_DELETES) &&
           destination_count(destination, shape, ROLE_VERSION);
}

/* The generated column that the shape gives although no new row may, or NULL. It can only name a stored row. */
static inline const Column *destination_lookup_column(const Destination *destination, const Shape *shape)
{
    for (size_t i = 0; !destination->queue->allow_identity && i < shape->count; i++)
        if (destination->columns[shape->columns[i].index].generated)
            return &destination->columns[shape->columns[i].index];
    return NULL;
}

/* Whether a row of this shape can become a new row of the table. */
static inline bool destination_may_insert(const Destination *destination, const Shape *shape)
{
    return queue_adds_rows(destination->queue) && !(shape->flags & SHAPE_DELETES) &&
           !destination_lookup_column(destination, shape);
}

/* Whether the shape's column replaces, or adds to, the value of a stored row. An identity never changes. */
static inline bool destination_assigns(const Destination *destination, const Shape *shape, size_t position)
{
    uint16_t column = shape->columns[position].index;
    return queue_changes_rows(destination->queue) && !(shape->flags & SHAPE_DELETES) &&
           !(destination->roles[column] & ROLE_KEY) && !destination->columns[column].generated;
}

static inline bool destination_assigns_any(const Destination *destination, const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (destination_assigns(destination, shape, i))
            return true;
    return false;
}

/* Whether rows with different keys may go in any order: none was promised, or nothing could tell. */
static inline bool destination_may_reorder_keys(const Destination *destination)
{
    if (!destination->queue->ordered)
        return true;
    if (!destination_is_plain(destination) || destination->traits->unique_indexes != 1 ||
        destination->traits->refers_to_itself)
        return false;
    for (size_t i = 0; i < destination->column_count; i++)
        if (destination->columns[i].serial && !(destination->roles[i] & ROLE_KEY))
            return false;
    return true;
}
