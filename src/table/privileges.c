/* Checks that the role may do all that a queue does to its table or function. */
#include "description.h"

static const char *missing_privilege(const Column *column, ColumnRoles roles, const QueueConfig *queue)
{
    bool given = roles & (ROLE_SETTABLE | ROLE_EXTRA | ROLE_RECEIVED_AT);
    bool updated = given && !(roles & ROLE_KEY) && !column->generated &&
                   (queue->mode == MODE_UPSERT || queue->mode == MODE_UPDATE);
    if (given && queue_adds_rows(queue) && (!column->generated || queue->allow_identity) && !column->may_insert)
        return "INSERT";
    if (updated && !column->may_update)
        return "UPDATE";
    /* Through `excluded`, ON CONFLICT reads every column that it sets. */
    bool read = (roles & (ROLE_KEY | ROLE_VERSION | ROLE_INCREMENT)) || (updated && queue->mode == MODE_UPSERT);
    return read && !column->may_select ? "SELECT" : NULL;
}

bool table_check_privileges(const Table *table, const QueueConfig *queue, Error *err)
{
    const char *role = table->role, *name = table->sql_name;
    if (!table->may_use_schema)
        return error_invalid(err, "42501", "%s may not use the schema of %s; run: GRANT USAGE ON SCHEMA %s TO %s", role,
                             name, table->schema, role);
    if (table->traits.kind == TABLE_FUNCTION)
        return table->may_execute ||
               error_invalid(err, "42501", "%s may not call %s; run: GRANT EXECUTE ON FUNCTION %s TO %s", role, name,
                             name, role);
    if ((queue->mode == MODE_DELETE || queue->delete_when) && !table->may_delete)
        return error_invalid(err, "42501", "%s may not delete from %s; run: GRANT DELETE ON %s TO %s", role, name, name,
                             role);
    AUTO(ColumnRoles) roles = table_roles(table, queue);
    const char *needed[] = {[MODE_INSERT] = "INSERT",
                            [MODE_SKIP_DUPLICATES] = "SELECT, INSERT",
                            [MODE_UPSERT] = "SELECT, INSERT, UPDATE",
                            [MODE_UPDATE] = "SELECT, UPDATE",
                            [MODE_DELETE] = "SELECT"};
    for (size_t i = 0; i < table->column_count; i++) {
        const Column *column = &table->columns[i];
        const char *privilege = missing_privilege(column, roles[i], queue);
        if (privilege)
            return error_invalid(err, "42501", "%s lacks %s on column %s of %s; run: GRANT %s ON %s TO %s", role,
                                 privilege, column->sql_name, name, needed[queue->mode], name, role);
        if ((roles[i] & ROLE_RETURNED) && !column->may_select)
            return error_invalid(err, "42501",
                                 "%s may not read what returning names; run: GRANT SELECT (%s) ON %s TO %s", role,
                                 column->sql_name, name, role);
        if (column->denied_sequence && queue_adds_rows(queue))
            return error_invalid(err, "42501",
                                 "%s may not use the default of column %s; run: GRANT USAGE ON SEQUENCE %s TO %s", role,
                                 column->sql_name, column->denied_sequence, role);
    }
    return true;
}
