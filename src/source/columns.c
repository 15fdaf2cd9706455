/* Checks a source's mapped columns against the table, for `weir check`. */
#include "source/source.h"

static bool is_taken_without_column(const QueueConfig *queue, const MappedColumn *mapped)
{
    return queue->extra_column || span_is(span_of(queue->delete_when), mapped->name);
}

/* `mapped_by` has an entry for each column of the table. */
static bool check_mapped(const MappedColumn *mapped, int column, const ColumnRoles *roles,
                         const MappedColumn **mapped_by, Error *err)
{
    const char *fault = column == COLUMN_AMBIGUOUS ? "matches several columns; spell it exactly"
                        : column == COLUMN_UNKNOWN ? "is no column of the table, or is not among the queue's columns"
                        : !(roles[column] & ROLE_SETTABLE) ? "is a column that rows cannot set"
                        : mapped_by[column]                ? "is a column that the source maps already"
                                                           : NULL;
    if (fault)
        return error_set(err, ERROR_USAGE, "%s: column.%s %s", mapped->origin, mapped->name, fault);
    mapped_by[column] = mapped;
    return true;
}

bool source_check_columns(const SourceConfig *source, const Table *table, const QueueConfig *queue, Error *err)
{
    const size_t count = table_column_count(table);
    if (table_traits(table)->takes_json)
        return true;
    SCOPED(Arena) arena = {0};
    AUTO(Binder) binder = binder_new(table, queue);
    AUTO(ColumnRoles) roles = table_roles(table, queue);
    const MappedColumn **mapped_by = arena_zeroed(&arena, count, sizeof(MappedColumn *));
    for (const MappedColumn *mapped = source->columns; mapped < source->columns + source->column_count; mapped++) {
        int column = binder_find_column(binder, span_of(mapped->name), false);
        if (!(column == COLUMN_UNKNOWN && is_taken_without_column(queue, mapped)) &&
            !check_mapped(mapped, column, roles, mapped_by, err))
            return false;
    }
    for (size_t i = 0; queue_changes_rows(queue) && i < source->owner.count; i++)
        if (binder_find_column(binder, span_of(source->owner.items[i]), false) < 0)
            return error_set(err, ERROR_USAGE,
                             "every row would fail, because %s is filled from a claim but is no column; set owner to "
                             "the columns that say whose a row is, or to none",
                             source->owner.items[i]);
    const bool needs_all = source->other_keys == OTHER_KEYS_DROP && !queue_changes_rows(queue);
    for (size_t i = 0; needs_all && i < count; i++)
        if (!mapped_by[i] && (roles[i] & (ROLE_REQUIRED | ROLE_RECEIVED_AT | ROLE_EXTRA)) == ROLE_REQUIRED)
            return error_set(err, ERROR_USAGE,
                             "every row would fail, because %s is NOT NULL with no default; add column.%s",
                             table_columns(table)[i].sql_name, table_columns(table)[i].name.data);
    return true;
}
