/* Checks that each queue and callback can write to its table, call its function or reach its URL. */
#include "targets.h"

#include "check.sql.h"
#include "db/call.h"
#include "source/source.h"
#include "table/binder.h"
#include "target/target.h"

static PGresult *ask_about(Pg *pg, const char *sql, const char *name, Error *err)
{
    SCOPED(PgParams) params = {0};
    pg_param_text(&params, name);
    return pg_query(pg, sql, &params, err);
}

static void check_durability(Inspection *inspection, Pg *pg, const Table *table)
{
    Error err;
    AUTO(PGresult) foreign = ask_about(pg, SQL_FOREIGN_PART, table_sql_name(table), &err);
    if (inspection_expect(inspection, foreign, &err) && PQntuples(foreign))
        inspection_say(
            inspection, SEVERITY_WARNING,
            "%s is a foreign table, which commits apart from this database: after a crash a row can be written twice. "
            "Give the remote table a unique key, and use mode = skip_duplicates",
            PQgetvalue(foreign, 0, 0));
    AUTO(PGresult) unlogged = ask_about(pg, SQL_UNLOGGED_PART, table_sql_name(table), &err);
    if (inspection_expect(inspection, unlogged, &err) && PQntuples(unlogged))
        inspection_say(inspection, SEVERITY_WARNING,
                       "%s is unlogged: a crash of PostgreSQL empties it, and its rows are not written again; run: "
                       "ALTER TABLE %s SET LOGGED",
                       PQgetvalue(unlogged, 0, 0), PQgetvalue(unlogged, 0, 0));
}

static void check_required_columns(Inspection *inspection, const Table *table, const QueueConfig *queue)
{
    AUTO(ColumnRoles) roles = table_roles(table, queue);
    for (size_t i = 0; queue_adds_rows(queue) && i < table_column_count(table); i++) {
        const Column *column = &table_columns(table)[i];
        if (queue->mode == MODE_UPSERT && (roles[i] & (ROLE_KEY | ROLE_LISTED | ROLE_RECEIVED_AT)) == ROLE_KEY &&
            column->serial)
            inspection_say(inspection, SEVERITY_PROBLEM,
                           "no row can be updated, because none can give the key %s; add it to columns",
                           column->sql_name);
        if ((roles[i] & (ROLE_REQUIRED | ROLE_LISTED | ROLE_RECEIVED_AT | ROLE_EXTRA)) == ROLE_REQUIRED)
            inspection_say(inspection, queue->mode == MODE_UPSERT ? SEVERITY_WARNING : SEVERITY_PROBLEM,
                           "no new row can be written, because %s is NOT NULL with no default; add it to columns",
                           column->sql_name);
    }
}

/* As pg_policy.polcmd spells them: add, write, delete and read. */
static const char *policy_commands(const QueueConfig *queue)
{
    static const char *const BY_MODE[] = {[MODE_INSERT] = "a",
                                          [MODE_SKIP_DUPLICATES] = "ar",
                                          [MODE_UPSERT] = "awr",
                                          [MODE_UPDATE] = "wr",
                                          [MODE_DELETE] = "dr"};
    return queue->delete_when                                     ? "awdr"
           : queue->mode == MODE_INSERT && queue->returning.count ? "ar"
                                                                  : BY_MODE[queue->mode];
}

static void check_policies(Inspection *inspection, Pg *pg, const QueueConfig *queue)
{
    enum { SETTING, POLICY, TABLE };
    SCOPED(PgArray) names = {0};
    for (size_t i = 0; i < queue->set.count; i++)
        pg_array_add(&names, queue->set.items[i].name);
    SCOPED(PgParams) params = {0};
    pg_param_text(&params, queue->target.name);
    pg_param_text(&params, queue->target.is_function ? "true" : "false");
    pg_param_text(&params, policy_commands(queue));
    pg_param_text_array(&params, &names);
    SCOPED(Buffer) sql = {0};
    buffer_printf(&sql, SQL_UNSET_SETTINGS, DB_FUNCTION_PREFIX);
    Error err;
    AUTO(PGresult) unset = pg_query(pg, buffer_text(&sql), &params, &err);
    for (int i = 0; inspection_expect(inspection, unset, &err) && i < PQntuples(unset); i++)
        inspection_say(inspection, SEVERITY_PROBLEM,
                       "the policy %s of %s reads %s, which nothing sets; add set.%s = COLUMN",
                       PQgetvalue(unset, i, POLICY), PQgetvalue(unset, i, TABLE), PQgetvalue(unset, i, SETTING),
                       PQgetvalue(unset, i, SETTING));
}

static void check_row_settings(Inspection *inspection, Pg *pg, const Table *table, const QueueConfig *queue)
{
    Error err;
    AUTO(PGresult) exempt = ask_about(pg, SQL_EXEMPT_FROM_POLICIES, table_sql_name(table), &err);
    if (inspection_expect(inspection, exempt, &err) && PQntuples(exempt))
        inspection_say(
            inspection, SEVERITY_WARNING,
            "this role is exempt from the policies of %s; connect as one that is no superuser, lacks BYPASSRLS and "
            "does not own the table",
            table_sql_name(table));
    for (size_t i = 0; i < queue->set.count; i++) {
        AUTO(PGresult) known = ask_about(pg, SQL_KNOWN_SETTING, queue->set.items[i].name.data, &err);
        if (inspection_expect(inspection, known, &err) && PQntuples(known))
            inspection_say(inspection, SEVERITY_PROBLEM,
                           "set.%s lets rows steer an extension; use a prefix of your own, such as app",
                           PQgetvalue(known, 0, 0));
    }
}

/* Whether a claim fills the column of any set.NAME. */
static bool sets_from_claims(const SourceConfig *source, const QueueConfig *queue)
{
    for (const MappedColumn *column = source->columns; column < source->columns + source->column_count; column++)
        for (size_t i = 0; i < queue->set.count; i++)
            if (span_is_like(queue->set.items[i].value, column->name) && column->selector.count &&
                column->selector.terms[0].origin == FROM_CLAIM)
                return true;
    return false;
}

static bool check_rows(Span body, const Table *table, const QueueConfig *queue, RowError *problem)
{
    AUTO(Decoder) decoder = decoder_new();
    AUTO(Binder) binder = binder_new(table, queue);
    SCOPED(Arena) arena = {0};
    Row row;
    Decoded decoded;
    decoder_start(decoder, body, &queue->job, 0);
    while ((decoded = decoder_next(decoder, &arena, &row, &problem->error)) == DECODED_ROW)
        if (!binder_check(binder, &row, &queue->job, &arena, problem))
            return false;
    return decoded == DECODED_END;
}

static void check_schedules(Inspection *inspection, const Table *table, const QueueConfig *queue)
{
    RowError problem;
    VECTOR_EACH (schedule, &inspection->config->schedules)
        if (strcmp(schedule->queue, queue->name) == 0 && !check_rows(span_of(schedule->row), table, queue, &problem))
            inspection_say(inspection, SEVERITY_PROBLEM, "the row of [schedule %s] would fail: %s", schedule->name,
                           problem.error.message);
}

static void check_category(Inspection *inspection, Pg *pg, const char *name)
{
    if (config_category(inspection->config, name))
        return;
    Error err;
    AUTO(PGresult) stored = ask_about(pg, SQL_STORED_CATEGORY, name, &err);
    if (inspection_expect(inspection, stored, &err) && !PQntuples(stored))
        inspection_say(inspection, SEVERITY_PROBLEM,
                       "there is no category %s; add [category %s] to the file, or PUT /v1/categories/%s", name, name,
                       name);
}

/* The application may well be started later, so a receiver that is not there is no problem yet. */
static void check_reachable(Inspection *inspection, const QueueConfig *queue)
{
    SCOPED(Arena) arena = {0};
    Error err;
    if (target_probe(queue, &err))
        inspection_say(inspection, SEVERITY_OK, "sends to %s", queue_target(queue, &arena));
    else
        inspection_say(inspection, err.kind == ERROR_USAGE ? SEVERITY_PROBLEM : SEVERITY_WARNING, "%s: %s",
                       queue_target(queue, &arena), err.message);
}

/* `table` is NULL for a target that is not described. */
static void check_sources(Inspection *inspection, const Table *table, const QueueConfig *queue)
{
    Error err;
    VECTOR_EACH (source, &inspection->config->sources) {
        if (strcmp(source->queue, queue->name) != 0)
            continue;
        inspection_begin(inspection, "source", source->name);
        if (inspection_expect(inspection, !table || source_check_columns(source, table, queue, &err), &err))
            inspection_say(inspection, SEVERITY_OK, "takes requests at %s", source->path.items[0]);
        if (queue->set.count && source->claims.count && !sets_from_claims(source, queue))
            inspection_say(inspection, SEVERITY_WARNING,
                           "each user can choose %s, and so act as any other; add column.%s = claim:NAME",
                           queue->set.items->name.data, queue->set.items->value.data);
    }
}

static void check_queue(Inspection *inspection, Pg *pg, const QueueConfig *queue)
{
    Error err;
    int problems = inspection->counts[SEVERITY_PROBLEM];
    inspection_begin(inspection, "queue", queue->name);
    check_category(inspection, pg, queue->category);
    if (!queue->target.is_described) {
        check_reachable(inspection, queue);
        check_sources(inspection, NULL, queue);
        return;
    }
    AUTO(Table) table = table_describe(pg, queue, &err);
    if (!inspection_expect(inspection, table, &err))
        return;
    inspection_expect(inspection, table_check_settings(table, queue, &err), &err);
    if (inspection_expect(inspection, table_check_privileges(table, queue, &err), &err) && !queue->target.is_function)
        check_durability(inspection, pg, table);
    check_required_columns(inspection, table, queue);
    check_schedules(inspection, table, queue);
    if (queue->set.count)
        check_row_settings(inspection, pg, table, queue);
    check_policies(inspection, pg, queue);
    if (problems == inspection->counts[SEVERITY_PROBLEM])
        inspection_say(inspection, SEVERITY_OK, "%s %s", queue->target.is_function ? "calls" : "writes to",
                       table_sql_name(table));
    check_sources(inspection, table, queue);
}

static void check_callback(Inspection *inspection, Pg *pg, const QueueConfig *callback)
{
    Error err;
    inspection_begin(inspection, "callback", callback->callback);
    SCOPED(Buffer) sql = {0};
    buffer_printf(&sql, SQL_CALLBACK_FUNCTION, DB_FUNCTION_PREFIX);
    AUTO(PGresult) function = ask_about(pg, buffer_text(&sql), callback->target.name, &err);
    if (!function)
        inspection_say(inspection, SEVERITY_PROBLEM,
                       "%s; it needs a function %s(rows jsonb, info jsonb) returns boolean", err.message,
                       callback->target.name);
    else if (!pg_flag(function, 0, 1))
        inspection_say(inspection, SEVERITY_PROBLEM,
                       "this role may not call it; run: GRANT EXECUTE ON FUNCTION %s TO %s", PQgetvalue(function, 0, 0),
                       PQgetvalue(function, 0, 2));
    else
        inspection_say(inspection, SEVERITY_OK, "calls %s", PQgetvalue(function, 0, 0));
}

/* A statement that failed must not spoil the transaction for the next target. */
static bool start_afresh(Inspection *inspection, Pg *pg)
{
    Error err;
    return inspection_expect(inspection, pg_run(pg, "rollback to targets", NULL, &err), &err);
}

void check_targets(Inspection *inspection, Pg *pg)
{
    Error err;
    if (!inspection_expect(inspection, pg_run(pg, "savepoint targets", NULL, &err), &err))
        return;
    VECTOR_EACH (queue, &inspection->config->queues) {
        if (!start_afresh(inspection, pg))
            return;
        check_queue(inspection, pg, queue);
    }
    VECTOR_EACH (callback, &inspection->config->callbacks) {
        if (!start_afresh(inspection, pg))
            return;
        if (callback->target.is_function)
            check_callback(inspection, pg, callback);
    }
}
