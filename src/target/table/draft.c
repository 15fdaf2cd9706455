/* Builds the clauses that several kinds of statement share. */
#include "draft.h"

#include "../cell.h"
#include "db/call.h"
#include "keys.h"
#include "versions.h"

#include <stdio.h>

void draft_add_column_list(const Draft *draft)
{
    for (size_t i = 0; i < draft->shape->count; i++) {
        draft_add(draft, i ? ", " : " (");
        draft_add(draft, draft_column(draft, i)->sql_name);
    }
    draft_add(draft, draft->shape->count ? ")" : "");
}

/* Adds a relation of the parameters, as texts. */
static void add_texts(const Draft *draft, bool hides_size)
{
    size_t count = draft->shape->count;
    if (!count) {
        draft_add(draft, "generate_series(1, $1::integer)");
    } else {
        draft_add(draft, draft->single ? "(select " : "unnest(");
        for (size_t i = 0; i < count; i++)
            buffer_printf(draft->sql,
                          draft->single ? "%s$%zu::text"
                          : hides_size  ? "%s(select $%zu::text[])"
                                        : "%s$%zu::text[]",
                          i ? ", " : "", i + 1);
        draft_add(draft, draft->single ? ", 1)" : ") with ordinality");
    }
    draft_add(draft, " as texts(");
    for (size_t i = 0; i < count; i++)
        buffer_printf(draft->sql, "weir_c%zu, ", i);
    draft_add(draft, "weir_n)");
}

void draft_add_sent_rows(const Draft *draft, bool hides_size)
{
    draft_add(draft, "select weir_n");
    for (size_t i = 0; i < draft->shape->count; i++) {
        char name[32];
        snprintf(name, sizeof name, "weir_c%zu", i);
        draft_add(draft, ", ");
        cell_add_value(draft->sql, draft->destination->columns, draft->shape, i, name);
        buffer_printf(draft->sql, " as %s", name);
    }
    draft_add(draft, " from ");
    add_texts(draft, hides_size);
}

/* Adds "sent.weir_c0, sent.weir_c2" for the columns of the key. */
static void add_key(const Draft *draft, const char *relation)
{
    for (size_t i = 0, added = 0; i < draft->shape->count; i++)
        if (draft_has_role(draft, i, ROLE_KEY))
            buffer_printf(draft->sql, "%s%s.weir_c%zu", added++ ? ", " : "", relation, i);
}

void draft_add_lock_order(const Draft *draft)
{
    const Destination *destination = draft->destination;
    bool may_reorder = queue_changes_rows(destination->queue) ? destination_may_reorder_keys(destination)
                                                              : !destination->queue->ordered;
    if (!may_reorder || !destination_has_key(destination, draft->shape))
        return;
    draft_add(draft, " order by ");
    add_key(draft, "sent");
    draft_add(draft, ", sent.weir_n");
}

static void add_new_value(const Draft *draft, size_t position, bool on_conflict)
{
    if (on_conflict)
        buffer_printf(draft->sql, "excluded.%s", draft_column(draft, position)->sql_name);
    else
        buffer_printf(draft->sql, "sent.weir_c%zu", position);
}

void draft_add_assignments(const Draft *draft, bool on_conflict)
{
    for (size_t i = 0, added = 0; i < draft->shape->count; i++) {
        const char *name = draft_column(draft, i)->sql_name;
        if (!destination_assigns(draft->destination, draft->shape, i))
            continue;
        buffer_printf(draft->sql, "%s%s = ", added++ ? ", " : " set ", name);
        if (draft_has_role(draft, i, ROLE_INCREMENT)) { /* NULL on either side adds nothing */
            buffer_printf(draft->sql, "coalesce(t.%s + ", name);
            add_new_value(draft, i, on_conflict);
            buffer_printf(draft->sql, ", t.%s, ", name);
        }
        add_new_value(draft, i, on_conflict);
        draft_add(draft, draft_has_role(draft, i, ROLE_INCREMENT) ? ")" : "");
    }
}

static void add_is_not_older(const Draft *draft, bool on_conflict)
{
    for (size_t i = 0; i < draft->shape->count; i++) {
        if (draft_has_role(draft, i, ROLE_VERSION)) {
            buffer_printf(draft->sql, "(t.%s > ", draft_column(draft, i)->sql_name);
            add_new_value(draft, i, on_conflict);
            draft_add(draft, ") is not true");
            return;
        }
    }
    draft_add(draft, "true");
}

/* A join may test its conditions in any order, so the test for another owner repeats the match of the keys. */
void draft_add_wins(const Draft *draft, bool on_conflict)
{
    size_t owners = 0;
    for (size_t i = 0; i < draft->shape->count; i++) {
        if (!draft->shape->columns[i].is_owner)
            continue;
        const char *cast =
            draft_column(draft, i)->type == TYPE_JSON && !draft_column(draft, i)->is_array ? "::jsonb" : "";
        buffer_printf(draft->sql, "%st.%s%s is distinct from ", owners++ ? " or " : "case when (",
                      draft_column(draft, i)->sql_name, cast);
        add_new_value(draft, i, on_conflict);
        draft_add(draft, cast); /* json has no equality */
    }
    if (owners) {
        draft_add(draft, on_conflict ? ")" : ") and ");
        if (!on_conflict)
            keys_add_match(draft->sql, draft->destination, draft->shape);
        buffer_printf(draft->sql, " then %srefuse_other_owner() else ", DB_FUNCTION_PREFIX);
    }
    add_is_not_older(draft, on_conflict);
    draft_add(draft, owners ? " end" : "");
}

/* Adds `number`, and on the way notes a stored version that no row has brought: see sql/functions/versions.sql. */
static void add_stamp_watch(const Draft *draft, const char *number)
{
    size_t position = versions_position(draft->destination, draft->shape);
    const Column *version = draft_column(draft, position);
    buffer_printf(draft->sql, "case when t.%s not in (select weir_c%zu::%s from (", version->sql_name, position,
                  version->type_name);
    draft_add_sent_rows(draft, false);
    buffer_printf(draft->sql, ") sent) then %snote_stamped_version(", DB_FUNCTION_PREFIX);
    const char *names[] = {draft->destination->queue->name, table_sql_name(draft->destination->table),
                           version->name.data};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        pg_add_literal(draft->sql, names[i]);
        draft_add(draft, ", ");
    }
    buffer_printf(draft->sql, "%s) else %s end", number, number);
}

void draft_add_returning(const Draft *draft, const char *number)
{
    const Destination *destination = draft->destination;
    draft_add(draft, " returning ");
    if (destination_may_stamp(destination, draft->shape))
        add_stamp_watch(draft, number);
    else
        draft_add(draft, number);
    if (!draft->returns)
        return;
    draft_add(draft, ", (select row_to_json(r.*)::text from (select");
    for (size_t i = 0, added = 0; i < destination->column_count; i++)
        if (destination->roles[i] & ROLE_RETURNED)
            buffer_printf(draft->sql, "%s t.%s", added++ ? "," : "", destination->columns[i].sql_name);
    draft_add(draft, ") r)");
}

/*
 * With equal keys the subquery returns two rows, which is the error. The union with no rows of the table gives the keys
 * their columns' collations.
 */
void draft_add_repeat_guard(const Draft *draft)
{
    if (!draft->may_repeat_key) {
        draft_add(draft, "true");
        return;
    }
    draft_add(draft, "(select twice from generate_series(1, 2) twice where exists (select from (select ");
    add_key(draft, "sent");
    draft_add(draft, " from sent union all select");
    for (size_t i = 0, added = 0; i < draft->shape->count; i++)
        if (draft_has_role(draft, i, ROLE_KEY))
            buffer_printf(draft->sql, "%s t.%s", added++ ? "," : "", draft_column(draft, i)->sql_name);
    buffer_printf(draft->sql, " from %s t where false) keys group by ", table_sql_name(draft->destination->table));
    add_key(draft, "keys");
    draft_add(draft, " having count(*) > 1)) is null");
}
