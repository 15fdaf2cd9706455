/* Checks a queue's settings against its table, and gives the columns their roles. */
#include "description.h"

#include "util/text.h"

static Names one_name(const char *const *name)
{
    return (Names){(const char **)name, *name ? 1 : 0};
}

static const UniqueKey *primary_key(const Table *table)
{
    for (size_t i = 0; i < table->traits.unique_indexes; i++)
        if (table->keys[i].primary)
            return &table->keys[i];
    return NULL;
}

/* UPDATE and DELETE can go by a deferrable key too. */
static Names usable_columns(const UniqueKey *key, const QueueConfig *queue)
{
    return key->deferrable && !queue_adds_rows(queue) ? key->deferrable_columns : key->columns;
}

static Names key_names(const Table *table, const QueueConfig *queue)
{
    if (queue->mode == MODE_INSERT)
        return (Names){0};
    const UniqueKey *primary = queue->conflict.count ? NULL : primary_key(table);
    return primary ? usable_columns(primary, queue) : queue->conflict;
}

static void give_role(const Table *table, Names names, ColumnRoles role, ColumnRoles *roles)
{
    for (size_t i = 0; i < names.count; i++) {
        int column = table_find(table, span_of(names.items[i]));
        if (column >= 0)
            roles[column] |= role;
    }
}

/* Whether the key has all of a unique index's columns, and so finds at most one row. */
static bool key_covers(const Table *table, Names columns, const ColumnRoles *roles)
{
    for (size_t i = 0; i < columns.count; i++)
        if (!(roles[table_find(table, span_of(columns.items[i]))] & ROLE_KEY))
            return false;
    return columns.count;
}

static bool is_the_key(const Table *table, Names columns, const ColumnRoles *roles)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (names_contain(columns, table->columns[i].name.data) != ((roles[i] & ROLE_KEY) != 0))
            return false;
    return columns.count;
}

static bool can_go_by(const Table *table, const UniqueKey *index, const QueueConfig *queue, const ColumnRoles *roles)
{
    return queue_adds_rows(queue) ? is_the_key(table, index->columns, roles)
                                  : key_covers(table, usable_columns(index, queue), roles);
}

/* The index that the key goes by, or NULL. A whole one comes before a partial one, and then one with equal nulls. */
static const UniqueKey *key_index(const Table *table, const QueueConfig *queue, const ColumnRoles *roles)
{
    const UniqueKey *best = NULL;
    for (const UniqueKey *index = table->keys; index < table->keys + table->traits.unique_indexes; index++)
        if (can_go_by(table, index, queue, roles) &&
            (!best || 2 * !index->predicate + index->nulls_are_equal > 2 * !best->predicate + best->nulls_are_equal))
            best = index;
    return best;
}

const char *table_key_predicate(const Table *table, const QueueConfig *queue)
{
    AUTO(ColumnRoles) roles = table_roles(table, queue);
    const UniqueKey *index = key_index(table, queue, roles);
    return index ? index->predicate : NULL;
}

/* Whether a row that leaves the column out could have a value in it, which its setting would then lack. */
static bool may_have_unsent_value(const Table *table, const Column *column, const QueueConfig *queue)
{
    return column->has_default || column->not_null || queue_changes_rows(queue) || table->traits.kind == TABLE_VIEW;
}

bool table_refuses_null(const Table *table, const Column *column)
{
    const TableTraits *traits = &table->traits;
    if (traits->kind == TABLE_FUNCTION)
        return column->not_null;
    return column->not_null && (traits->kind == TABLE_ORDINARY || traits->plain_partitions) && !traits->triggers &&
           !traits->rules;
}

static bool may_be_given(const Column *column, ColumnRoles roles, const QueueConfig *queue)
{
    if (!column->generated || (column->identity_always && queue->allow_identity))
        return true;
    return (roles & ROLE_KEY) && (queue->mode == MODE_UPSERT ? column->identity_always : queue_changes_rows(queue));
}

ColumnRoles *table_roles(const Table *table, const QueueConfig *queue)
{
    ColumnRoles *roles = memory_zeroed(table->column_count + 1, sizeof *roles);
    give_role(table, queue->columns, ROLE_LISTED, roles);
    give_role(table, key_names(table, queue), ROLE_KEY, roles);
    give_role(table, queue->increment, ROLE_INCREMENT, roles);
    give_role(table, one_name(&queue->version_column), ROLE_VERSION, roles);
    give_role(table, one_name(&queue->extra_column), ROLE_EXTRA, roles);
    give_role(table, one_name(&queue->received_at), ROLE_RECEIVED_AT, roles);
    give_role(table, queue->target.is_function ? (Names){0} : queue->returning, ROLE_RETURNED, roles);
    for (size_t i = 0; i < queue->set.count; i++)
        give_role(table, one_name(&queue->set.items[i].value.data), ROLE_SETTING, roles);
    const UniqueKey *index = key_index(table, queue, roles);
    if (index && index->nulls_are_equal)
        give_role(table, usable_columns(index, queue), ROLE_NULLABLE_KEY, roles);
    for (size_t i = 0; i < table->column_count; i++) {
        const Column *column = &table->columns[i];
        if (!queue->columns.count)
            roles[i] |= ROLE_LISTED;
        if ((roles[i] & ROLE_LISTED) && may_be_given(column, roles[i], queue))
            roles[i] |= ROLE_SETTABLE;
        if (!column->has_default && (queue->target.is_function || table_refuses_null(table, column)))
            roles[i] |= ROLE_REQUIRED;
        if ((roles[i] & ROLE_SETTING) && may_have_unsent_value(table, column, queue))
            roles[i] |= ROLE_REQUIRED;
    }
    return roles;
}

#define CLASS(type) (1U << (type))

/* A setting that names columns. */
typedef struct {
    const char *name;
    Names columns;
    bool writes;            /* weir writes these columns, so they cannot be generated */
    unsigned classes;       /* the allowed types, as CLASS bits; 0 for all */
    const char *type_names; /* those types, in words */
} ColumnSetting;

static bool check_column_setting(const Table *table, const ColumnSetting *setting, Error *err)
{
    for (size_t i = 0; i < setting->columns.count; i++) {
        const char *name = setting->columns.items[i];
        int index = table_find(table, span_of(name));
        if (index < 0)
            return error_invalid(err, "42703", "%s names \"%s\", but %s has no such column; add it, or change %s",
                                 setting->name, name, table->sql_name, setting->name);
        const Column *column = &table->columns[index];
        if (setting->writes && column->generated)
            return error_invalid(err, "428C9", "%s names \"%s\", which only PostgreSQL may set; change %s",
                                 setting->name, name, setting->name);
        if (setting->classes && (column->is_array || !(setting->classes & CLASS(column->type))))
            return error_invalid(err, "42804", "%s names \"%s\", which is of type %s; it must be %s", setting->name,
                                 name, column->type_name, setting->type_names);
    }
    return true;
}

static bool check_column_settings(const Table *table, const QueueConfig *queue, Error *err)
{
    const ColumnSetting settings[] = {
        {"columns", queue->columns},
        {"conflict", queue->conflict},
        {"returning", queue->returning},
        {"shard_by", one_name(&queue->shard_by)},
        {"version_column", one_name(&queue->version_column), true},
        {"increment", queue->increment, true,
         CLASS(TYPE_INTEGER) | CLASS(TYPE_NUMERIC) | CLASS(TYPE_FLOAT) | CLASS(TYPE_MONEY) | CLASS(TYPE_INTERVAL) |
             CLASS(TYPE_RANGE) | CLASS(TYPE_MULTIRANGE) | CLASS(TYPE_COMPOSITE) | CLASS(TYPE_OTHER),
         "a number or an interval"},
        {"extra_column", one_name(&queue->extra_column), true, CLASS(TYPE_JSON), "jsonb or json"},
        {"received_at", one_name(&queue->received_at), true,
         CLASS(TYPE_TIMESTAMPTZ) | CLASS(TYPE_TIMESTAMP) | CLASS(TYPE_DATE), "timestamptz, timestamp or date"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!check_column_setting(table, &settings[i], err))
            return false;
    return true;
}

/* A function that takes JSON has no columns: there, set.NAME names a key of the row. */
static bool check_row_settings(const Table *table, const QueueConfig *queue, Error *err)
{
    AUTO(ColumnRoles) roles = table_roles(table, queue);
    for (size_t i = 0; !table->traits.takes_json && i < queue->set.count; i++) {
        const char *name = queue->set.items[i].name.data, *wanted = queue->set.items[i].value.data;
        int column = table_find(table, span_of(wanted));
        if (column < 0)
            return error_invalid(err, "42703", "set.%s names \"%s\", but %s has no such %s; add it, or change set.%s",
                                 name, wanted, table->sql_name, queue->target.is_function ? "argument" : "column",
                                 name);
        if (!(roles[column] & (ROLE_SETTABLE | ROLE_RECEIVED_AT)))
            return error_invalid(err, "42703", "set.%s names \"%s\", which rows cannot give; %s", name, wanted,
                                 table->columns[column].generated ? "name a column that is not generated"
                                                                  : "add it to columns");
    }
    return true;
}

/* An alias may be set up before its column is renamed, so one of its two names is enough. */
static bool check_aliases(const Table *table, const QueueConfig *queue, Error *err)
{
    for (size_t i = 0; i < queue->aliases.count; i++) {
        Alias alias = alias_parse(queue->aliases.items[i]);
        if (table_find(table, alias.column) < 0 && table_find(table, alias.name) < 0)
            return error_invalid(err, "42703",
                                 "aliases names \"%s\", but %s has no such column; add it, or change aliases",
                                 text_excerpt(alias.column).text, table->sql_name);
    }
    return true;
}

/* ON CONFLICT fails if any of the indexes that it goes by is deferrable. With no key, it goes by all. */
static bool check_not_deferrable(const Table *table, const QueueConfig *queue, const ColumnRoles *roles, Error *err)
{
    bool has_key = key_names(table, queue).count;
    for (const UniqueKey *key = table->keys; key < table->keys + table->traits.unique_indexes; key++)
        if (key->deferrable && (!has_key || is_the_key(table, key->deferrable_columns, roles)))
            return error_invalid(err, "42P10",
                                 "%s has a DEFERRABLE key, which ON CONFLICT cannot use; make it NOT DEFERRABLE, set "
                                 "conflict to the columns of another unique index, or use mode = insert",
                                 table->sql_name);
    return true;
}

static bool check_is_only_partial_index(const Table *table, const UniqueKey *index, const QueueConfig *queue,
                                        const ColumnRoles *roles, Error *err)
{
    for (const UniqueKey *other = table->keys; other < table->keys + table->traits.unique_indexes; other++)
        if (index->predicate && other->predicate && strcmp(index->predicate, other->predicate) != 0 &&
            can_go_by(table, other, queue, roles))
            return error_invalid(err, "42P10",
                                 "%s has several partial unique indexes on the columns of conflict, so it is unclear "
                                 "which rows are the same; keep one, or change conflict",
                                 table->sql_name);
    return true;
}

static bool check_conflict_key(const Table *table, const QueueConfig *queue, const ColumnRoles *roles, Error *err)
{
    const TableTraits *traits = &table->traits;
    /* The catalog does not show the keys behind a view or a foreign table. */
    bool keys_known = traits->kind == TABLE_ORDINARY || traits->kind == TABLE_PARTITIONED;
    if (traits->rules)
        return error_invalid(err, "0A000", "%s has rules, with which PostgreSQL allows only mode = insert",
                             table->sql_name);
    if (!key_names(table, queue).count) {
        if (queue->mode == MODE_SKIP_DUPLICATES && (traits->unique_indexes || !keys_known))
            return true;
        if (primary_key(table))
            return error_invalid(err, "42P10",
                                 "the primary key of %s is DEFERRABLE or WITHOUT OVERLAPS, so this mode cannot use it; "
                                 "set conflict to the columns of a plain unique index, or use mode = insert",
                                 table->sql_name);
        return error_invalid(err, "42P10",
                             "%s has no primary key; add one, or set conflict to the columns of a unique index",
                             table->sql_name);
    }
    const UniqueKey *index = key_index(table, queue, roles);
    if (index)
        return check_is_only_partial_index(table, index, queue, roles, err);
    return !keys_known || error_invalid(err, "42P10",
                                        "%s has no unique index on just the columns of conflict; create one that is "
                                        "not DEFERRABLE or WITHOUT OVERLAPS, or change conflict",
                                        table->sql_name);
}

bool table_check_settings(const Table *table, const QueueConfig *queue, Error *err)
{
    if (!check_row_settings(table, queue, err))
        return false;
    if (table->traits.kind == TABLE_FUNCTION)
        return true;
    if (!check_column_settings(table, queue, err) || !check_aliases(table, queue, err))
        return false;
    AUTO(ColumnRoles) roles = table_roles(table, queue);
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name.data;
        if ((roles[i] & ROLE_KEY) && (roles[i] & ROLE_INCREMENT))
            return error_invalid(err, "42P10", "increment names \"%s\", which is part of the key; take it out", name);
        if ((roles[i] & ROLE_VERSION) && !(roles[i] & (ROLE_LISTED | ROLE_RECEIVED_AT)))
            return error_invalid(err, "42703", "every row needs its version_column, \"%s\"; add it to columns", name);
        if ((roles[i] & (ROLE_KEY | ROLE_LISTED)) == ROLE_KEY && (!queue_adds_rows(queue) || queue->delete_when))
            return error_invalid(err, "42703", "rows need their key, \"%s\"; add it to columns", name);
        if (queue->columns.count && (roles[i] & (ROLE_LISTED | ROLE_SETTABLE)) == ROLE_LISTED)
            return error_invalid(err, "428C9", "columns names \"%s\", which only PostgreSQL may set; change columns%s",
                                 name, table->columns[i].identity_always ? ", or set allow_identity" : "");
        if ((roles[i] & (ROLE_KEY | ROLE_SETTABLE)) == ROLE_KEY && queue->delete_when)
            return error_invalid(err, "428C9", "delete_when needs a key that rows can give, and \"%s\" is generated",
                                 name);
    }
    return queue->mode == MODE_INSERT || (check_conflict_key(table, queue, roles, err) &&
                                          (!queue_adds_rows(queue) || check_not_deferrable(table, queue, roles, err)));
}
