/* weir check: tries what `weir serve` will need, and changes nothing. */
#include "auth/jwks.h"
#include "check.sql.h"
#include "cli/command.h"
#include "db/schema.h"
#include "http/server.h"
#include "store/stores.h"
#include "targets.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* As inspection_expect, for what `weir serve` tries before it starts. */
static bool expect_to_start(Inspection *inspection, bool passed, const Error *err)
{
    inspection->is_refused |= !passed && err->kind == ERROR_USAGE;
    return inspection_expect(inspection, passed, err);
}

static void check_server(Inspection *inspection)
{
    const ServerConfig *server = &inspection->config->server;
    Error err;
    inspection_begin(inspection, "server", NULL);
    if (expect_to_start(inspection, server_check(inspection->config, &err), &err))
        inspection_say(inspection, SEVERITY_OK, "%s on %s", server->tls_cert ? "HTTPS" : "HTTP", server->listen);
}

static void check_data_dir(Inspection *inspection)
{
    const char *data_dir = inspection->config->server.data_dir;
    AUTO(char) copy = memory_strdup(data_dir);
    char *nearest = copy;
    struct stat status = {0};
    bool exists = true;
    Error err;
    inspection_begin(inspection, "data_dir", NULL);
    if (!stores_need_data_dir(inspection->config) && !stores_find_data_dir(inspection->config)) {
        inspection_say(inspection, SEVERITY_OK, "none is needed, as no queue has a journal");
        return;
    }
    for (; stat(nearest, &status) != 0 && errno == ENOENT && strcmp(nearest, ".") != 0; nearest = dirname(nearest))
        exists = false;
    if (!S_ISDIR(status.st_mode) || access(nearest, W_OK | X_OK) != 0)
        inspection_say(inspection, SEVERITY_PROBLEM,
                       "%s is not a directory that this user may write to; make it one, or change data_dir", nearest);
    else if (expect_to_start(inspection, stores_check_data_dir(inspection->config, &err), &err))
        inspection_say(inspection, SEVERITY_OK, "%s %s", data_dir,
                       exists ? "is writable" : "will be made at the first start");
}

static void check_token(Inspection *inspection, const TokenConfig *token)
{
    inspection_begin(inspection, "token", token->name);
    for (size_t i = 0; i < token->queues.count; i++) {
        const char *queue = token->queues.items[i];
        if (strcmp(queue, "*") != 0 && !config_queue(inspection->config, queue))
            inspection_say(inspection, SEVERITY_WARNING,
                           "queues names \"%s\", which is no queue here; correct it, or add the queue", queue);
    }
    for (size_t i = 0; i < token->sources.count; i++) {
        const char *source = token->sources.items[i];
        if (strcmp(source, "*") != 0 && !config_source(inspection->config, source))
            inspection_say(inspection, SEVERITY_WARNING,
                           "sources names \"%s\", which is no source here; correct it, or add the source", source);
    }
    Error err;
    if (token->jwks_url && jwks_fetch(token->jwks_url, &err))
        inspection_say(inspection, SEVERITY_OK, "jwks_url has keys");
    else if (token->jwks_url)
        inspection_say(inspection, SEVERITY_PROBLEM, "jwks_url: %s", err.message);
}

static void check_redis(Inspection *inspection, const RedisConfig *server)
{
    const char *meaning;
    Error err;
    inspection_begin(inspection, "redis", server->name);
    if (inspection_expect(inspection, stores_check_redis(server, &meaning, &err), &err))
        inspection_say(inspection, SEVERITY_OK, "%s", meaning);
}

static bool check_database(Inspection *inspection, Pg *pg)
{
    enum { DATABASE, ROLE, VERSION, FSYNC, CONNECTIONS };
    Error err;
    AUTO(PGresult) facts = pg_query(pg, SQL_SERVER_FACTS, NULL, &err);
    if (!inspection_expect(inspection, facts, &err))
        return false;
    inspection_say(inspection, SEVERITY_OK, "%s, as %s, on PostgreSQL %s", PQgetvalue(facts, 0, DATABASE),
                   PQgetvalue(facts, 0, ROLE), PQgetvalue(facts, 0, VERSION));
    if (!pg_flag(facts, 0, FSYNC))
        inspection_say(inspection, SEVERITY_WARNING,
                       "fsync is off, so a power cut can damage the database; set fsync = on");
    if (pg_integer(facts, 0, CONNECTIONS) < inspection->config->server.db_connections)
        inspection_say(inspection, SEVERITY_WARNING,
                       "PostgreSQL allows this role only %s connections; lower db_connections",
                       PQgetvalue(facts, 0, CONNECTIONS));
    return true;
}

/* Leaves a transaction open, in which the schema is as `weir serve` would have it. */
static bool check_schema(Inspection *inspection, Pg *pg)
{
    Error err;
    inspection_begin(inspection, "schema", NULL);
    bool current = schema_check(pg, &err);
    bool usable =
        current ? pg_run(pg, "begin", NULL, &err) : inspection->config->server.auto_migrate && schema_dry_run(pg, &err);
    AUTO(PGresult) denied = usable ? pg_query(pg, SQL_DENIED_OBJECT, NULL, &err) : NULL;
    if (!inspection_expect(inspection, denied, &err))
        return false;
    if (PQntuples(denied))
        inspection_say(inspection, SEVERITY_PROBLEM,
                       "this role may not use weir.%s; as the schema's owner, run `weir migrate --grant ROLE`",
                       PQgetvalue(denied, 0, 0));
    else
        inspection_say(inspection, SEVERITY_OK, current ? "up to date" : "will be migrated at the next start");
    return true;
}

static void check_postgresql(Inspection *inspection)
{
    Error err;
    inspection_begin(inspection, "database", NULL);
    AUTO(Pg) pg = pg_open(inspection->config->server.database, NULL, &err);
    if (!pg) {
        inspection_say(inspection, SEVERITY_PROBLEM, "%s (weir goes by `database`, DATABASE_URL or the PG* variables)",
                       err.message);
        return;
    }
    if (check_database(inspection, pg) && check_schema(inspection, pg))
        check_targets(inspection, pg);
    pg_rollback(pg);
}

static ExitStatus check(const Invocation *invocation)
{
    Error err;
    AUTO(Config) config = config_load(&invocation->config, &err);
    if (!config)
        return command_fail(&err);
    Inspection inspection = {.config = config, .part = "configuration"};
    if (config->queues.count)
        inspection_say(&inspection, SEVERITY_OK, "%zu queue%s", config->queues.count,
                       config->queues.count == 1 ? "" : "s");
    else
        inspection_say(&inspection, SEVERITY_WARNING, "there is no queue; add a [queue NAME] section, or give --table");
    VECTOR_EACH (warning, &config->warnings)
        inspection_say(&inspection, SEVERITY_WARNING, "%s", *warning);
    check_server(&inspection);
    VECTOR_EACH (token, &config->tokens)
        check_token(&inspection, token);
    check_data_dir(&inspection);
    check_postgresql(&inspection);
    VECTOR_EACH (server, &config->redis)
        check_redis(&inspection, server);
    int problems = inspection.counts[SEVERITY_PROBLEM], warnings = inspection.counts[SEVERITY_WARNING];
    printf("\n%d problem%s, %d warning%s.\n", problems, problems == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
    return inspection.is_refused ? EXIT_USAGE : problems ? EXIT_FAILED : EXIT_DONE;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .summary = "tries the configuration, tables, grants and Redis settings",
    .configured = true,
    .run = check,
};
