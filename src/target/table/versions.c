/*
 * A delete leaves no row to compare versions with. So it notes its key and version in weir.deleted_keys, and an insert
 * looks there.
 */
#include "versions.h"

#include "db/call.h"
#include "keys.h"

bool versions_apply(const Destination *destination, const Shape *shape)
{
    return destination_has_key(destination, shape) && destination_count(destination, shape, ROLE_VERSION);
}

size_t versions_position(const Destination *destination, const Shape *shape)
{
    size_t position = 0;
    while (!has_role(destination, shape, position, ROLE_VERSION))
        position++;
    return position;
}

/* Queues that go by the same key of one table share their deletes, for as long as the versions can be compared. */
static void add_deleted_hash(Buffer *sql, const Destination *destination, const Shape *shape, bool with_sender)
{
    const Column *version = column_at(destination, shape, versions_position(destination, shape));
    SCOPED(Buffer) scope = {0};
    buffer_printf(&scope, "%s %s %s", table_sql_name(destination->table), version->sql_name,
                  version->type == TYPE_INTEGER && !version->is_array ? "integer" : version->cast);
    for (size_t i = 0; i < shape->count; i++)
        if (has_role(destination, shape, i, ROLE_KEY))
            buffer_printf(&scope, " %s", column_at(destination, shape, i)->sql_name);
    keys_add_hash(sql, destination, shape, buffer_text(&scope), with_sender);
}

/* OFFSET 0 keeps it a look-up for each row, in place of a read of the whole table. */
static void add_is_stored(Buffer *sql, const Destination *destination, const Shape *shape)
{
    buffer_printf(sql, "exists (select from %s t where ", table_sql_name(destination->table));
    keys_add_match(sql, destination, shape);
    buffer_add_text(sql, " offset 0)");
}

/* If the sender can see no row with the key, it may be another's. The note then stops only this sender's older rows. */
void versions_add_note_deleted(Buffer *sql, const Destination *destination, const Shape *shape)
{
    size_t position = versions_position(destination, shape);
    const Column *version = column_at(destination, shape, position);
    buffer_add_text(sql, ", noted as (insert into weir.deleted_keys as d (hash, version) select ");
    if (keys_have_sender(destination, shape)) {
        buffer_add_text(sql, "case when not ");
        add_is_stored(sql, destination, shape);
        buffer_add_text(sql, " then ");
        add_deleted_hash(sql, destination, shape, true);
        buffer_add_text(sql, " else ");
    }
    add_deleted_hash(sql, destination, shape, false);
    bool is_time = !version->is_array && version->type >= TYPE_DATE && version->type <= TYPE_TIMESTAMPTZ;
    buffer_printf(
        sql, is_time ? "%s, to_json(sent.weir_c%zu) #>> '{}'" : "%s, sent.weir_c%zu::text", /* JSON ignores DateStyle */
        keys_have_sender(destination, shape) ? " end" : "", position);
    buffer_printf(sql,
                  " from sent on conflict (hash) do update set version = excluded.version, deleted_at = now()"
                  " where d.version::%s <= excluded.version::%s)",
                  version->cast, version->cast);
}

void versions_add_not_deleted(Buffer *sql, const Destination *destination, const Shape *shape)
{
    size_t position = versions_position(destination, shape);
    buffer_add_text(sql, "(not exists (select from weir.deleted_keys) or (false");
    for (int with_sender = 0; with_sender <= keys_have_sender(destination, shape); with_sender++) {
        buffer_add_text(sql, " or (select d.version from weir.deleted_keys d where d.hash = (select ");
        add_deleted_hash(sql, destination, shape, with_sender);
        buffer_printf(sql, "))::%s > sent.weir_c%zu", column_at(destination, shape, position)->cast, position);
    }
    buffer_add_text(sql, ") is not true or ");
    add_is_stored(sql, destination, shape);
    buffer_add_char(sql, ')');
}

/* Without it, a delete and an older insert in two open transactions would each miss the other. */
void versions_add_lock(Buffer *sql, const Destination *destination)
{
    const QueueConfig *queue = destination->queue;
    if (!queue->version_column || queue->mode == MODE_UPDATE)
        return;
    buffer_printf(sql, "select pg_advisory_xact_lock%s(%squeue_lock(' versions ' || ",
                  queue->mode == MODE_DELETE || queue->delete_when ? "" : "_shared", DB_FUNCTION_PREFIX);
    pg_add_literal(sql, table_sql_name(destination->table));
    buffer_add_text(sql, "));");
}
