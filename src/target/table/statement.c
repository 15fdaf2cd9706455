/* Builds the COPY, INSERT, upsert, UPDATE and DELETE statements. */
#include "statement.h"

#include "db/call.h"
#include "draft.h"
#include "keys.h"
#include "versions.h"

void statement_add_copy(Buffer *sql, const Destination *destination, const Shape *shape)
{
    Draft draft = {sql, destination, shape};
    draft_add(&draft, "copy ");
    draft_add(&draft, table_sql_name(destination->table));
    draft_add_column_list(&draft);
    draft_add(&draft, " from stdin");
}

static bool sets_any(const Draft *draft)
{
    return destination_assigns_any(draft->destination, draft->shape);
}

static void add_on_conflict(const Draft *draft)
{
    const Destination *destination = draft->destination;
    if (destination->queue->mode == MODE_INSERT)
        return;
    draft_add(draft, " on conflict");
    for (size_t i = 0, added = 0; i < destination->column_count; i++)
        if (destination->roles[i] & ROLE_KEY)
            buffer_printf(draft->sql, "%s%s", added++ ? ", " : " (", destination->columns[i].sql_name);
    draft_add(draft, destination->key_count ? ")" : "");
    if (destination->predicate)
        buffer_printf(draft->sql, " where %s", destination->predicate);
    if (!sets_any(draft)) {
        draft_add(draft, " do nothing");
        return;
    }
    draft_add(draft, " do update");
    draft_add_assignments(draft, true);
    draft_add(draft, " where ");
    draft_add_wins(draft, true);
}

static void add_insert_head(const Draft *draft)
{
    buffer_printf(draft->sql, "insert into %s as t", table_sql_name(draft->destination->table));
    draft_add_column_list(draft);
    draft_add(draft, draft->destination->queue->allow_identity ? " overriding system value select" : " select");
    for (size_t i = 0; i < draft->shape->count; i++)
        buffer_printf(draft->sql, "%s weir_c%zu", i ? "," : "", i);
}

/* A plain insert has no key to sort by, and no conflict that could drop a row. */
static bool inserts_all_in_order(const Draft *draft)
{
    return draft->destination->queue->mode == MODE_INSERT && destination_runs_no_code(draft->destination);
}

/*
 * Adds a condition that is true, or raises if the key belongs to another owner. ON CONFLICT would check that only after
 * the triggers. If one of those refused the row, it would wait for a retry, and hold back the true owner's rows.
 */
static void add_owner_guard(const Draft *draft)
{
    draft_add(draft, "(select count(");
    draft_add_wins(draft, false);
    buffer_printf(draft->sql, ") from %s t where ", table_sql_name(draft->destination->table));
    keys_add_conflict(draft->sql, draft->destination, draft->shape);
    draft_add(draft, ") >= 0");
}

/*
 * An INSERT's RETURNING cannot see the sent row, and a conflict or a trigger may drop any. But PostgreSQL finishes with
 * one row before it fetches the next, so a setting carries the number across. OFFSET 0 keeps that after the sort.
 */
static void add_insert(const Draft *draft, bool only_new_keys)
{
    bool carries_number = draft->lists_rows && !draft->single && !inserts_all_in_order(draft);
    add_insert_head(draft);
    draft_add(draft, carries_number ? " from (select * from " : " from ");
    if (only_new_keys) {
        draft_add(draft, "sent where weir_n not in (select weir_n from found)");
    } else {
        draft_add(draft, "(");
        draft_add_sent_rows(draft, false);
        draft_add(draft, ") sent where ");
        if (shape_has_owner(draft->shape) && destination_has_key(draft->destination, draft->shape) &&
            !destination_runs_no_code(draft->destination))
            add_owner_guard(draft);
        else
            draft_add(draft, "true");
    }
    if (versions_apply(draft->destination, draft->shape)) {
        draft_add(draft, " and ");
        versions_add_not_deleted(draft->sql, draft->destination, draft->shape);
    }
    draft_add_lock_order(draft);
    if (carries_number)
        draft_add(draft, " offset 0) sent where set_config('weir.row', weir_n::text, true) is not null");
    add_on_conflict(draft);
    if (draft->lists_rows || only_new_keys)
        draft_add_returning(draft, carries_number  ? "current_setting('weir.row')::bigint"
                                   : draft->single ? "1::bigint"
                                                   : "null::bigint");
}

/* Selects and locks the existing rows, so that they cannot change between the version check and the update. */
static void add_found_rows(const Draft *draft)
{
    draft_add(draft, "select sent.weir_n, ");
    draft_add_wins(draft, false);
    draft_add(draft, " as weir_wins");
    for (size_t i = 0; i < draft->shape->count; i++)
        buffer_printf(draft->sql, ", sent.weir_c%zu", i);
    buffer_printf(draft->sql, " from sent join %s t on ", table_sql_name(draft->destination->table));
    keys_add_conflict(draft->sql, draft->destination, draft->shape);
    draft_add_lock_order(draft);
    draft_add(draft, " for no key update of t");
}

static void add_with_sent(const Draft *draft)
{
    draft_add(draft, draft->single ? "with sent as not materialized (" : "with sent as (");
    draft_add_sent_rows(draft, true);
    draft_add(draft, ")");
}

/* Adds the query `added`, for the rows whose keys were not found. */
static void add_new_rows(const Draft *draft)
{
    const Column *identity = destination_lookup_column(draft->destination, draft->shape);
    draft_add(draft, ", added as (");
    if (identity) {
        buffer_printf(draft->sql, "select %srefuse_new_identity(", DB_FUNCTION_PREFIX);
        pg_add_literal(draft->sql, identity->name.data);
        draft_add(draft, draft->returns ? "), null::text" : ")");
        draft_add(draft, " from sent where weir_n not in (select weir_n from found)");
    } else {
        add_insert(draft, true);
    }
    draft_add(draft, ")");
}

static void add_update_first(const Draft *draft)
{
    add_with_sent(draft);
    draft_add(draft, ", found as (");
    add_found_rows(draft);
    draft_add(draft, ")");
    if (sets_any(draft)) {
        buffer_printf(draft->sql, ", changed as (update %s t", table_sql_name(draft->destination->table));
        draft_add_assignments(draft, false);
        draft_add(draft, " from found sent where sent.weir_wins and ");
        keys_add_match(draft->sql, draft->destination, draft->shape);
        draft_add_returning(draft, "sent.weir_n");
        draft_add(draft, ")");
    }
    add_new_rows(draft);
    if (draft->lists_rows) {
        draft_add(draft, sets_any(draft) ? " select * from (table changed union all table added) written where "
                                         : " select * from added where ");
    } else {
        draft_add(draft, sets_any(draft) ? " select (select count(*) from changed) + " : " select ");
        draft_add(draft, "(select count(*) from added) where ");
    }
    draft_add_repeat_guard(draft);
}

/* Returns whether the statement returns its count. */
static bool add_update_or_delete(const Draft *draft)
{
    const char *table = table_sql_name(draft->destination->table);
    add_with_sent(draft);
    if (draft->shape->flags & SHAPE_DELETES) {
        if (versions_apply(draft->destination, draft->shape))
            versions_add_note_deleted(draft->sql, draft->destination, draft->shape);
        buffer_printf(draft->sql, " delete from %s t using", table);
    } else if (sets_any(draft)) {
        buffer_printf(draft->sql, " update %s t", table);
        draft_add_assignments(draft, false);
        draft_add(draft, " from");
    } else { /* rows that hold only a key are skipped */
        draft_add(draft, draft->lists_rows ? " select 0, null::text where false" : " select 0");
        return true;
    }
    draft_add(draft, " (select * from sent");
    if (!draft->single)
        draft_add_lock_order(draft);
    draft_add(draft, ") sent where ");
    keys_add_match(draft->sql, draft->destination, draft->shape);
    draft_add(draft, " and ");
    draft_add_wins(draft, false);
    draft_add(draft, " and ");
    draft_add_repeat_guard(draft);
    if (draft->lists_rows)
        draft_add_returning(draft, "sent.weir_n");
    return false;
}

/*
 * ON CONFLICT runs constraints and triggers on the new row before it looks for a conflict. So it could refuse a partial
 * row or an increment, although the updated row would be valid.
 */
bool statement_updates_first(const Destination *destination, const Shape *shape)
{
    if (destination->queue->mode != MODE_UPSERT || !destination_has_key(destination, shape))
        return false;
    if (destination_lookup_column(destination, shape))
        return true;
    bool may_be_checked = !destination_is_plain(destination) || destination->traits->checks;
    for (size_t i = 0, position = 0; i < destination->column_count; i++) {
        const Column *column = &destination->columns[i];
        bool given = position < shape->count && shape->columns[position].index == i;
        position += given;
        bool differs = given ? destination->roles[i] & ROLE_INCREMENT : !column->generated;
        if (differs && (may_be_checked || column->domain || (!given && column->not_null && !column->has_default)))
            return true;
    }
    return false;
}

bool statement_add_write(Buffer *sql, const Destination *destination, StatementForm form)
{
    Draft draft = {sql, destination, form.shape, form.single, form.may_repeat_key, form.lists_rows, form.returns};
    if (destination->queue->mode == MODE_UPDATE || (form.shape->flags & SHAPE_DELETES))
        return add_update_or_delete(&draft);
    if (statement_updates_first(destination, form.shape)) {
        add_update_first(&draft);
        return true;
    }
    add_insert(&draft, false);
    return false;
}
