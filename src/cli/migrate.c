/* weir migrate */
#include "cli/command.h"
#include "db/schema.h"

#include <stdio.h>

typedef struct {
    const char *grant;
} MigrateOptions;

static const Setting FLAGS[] = {
    {"grant", SETTING_TEXT, offsetof(MigrateOptions, grant),
     .help = "a role that is to run weir without owning its schema"},
    {0},
};

static ExitStatus migrate(const Invocation *invocation)
{
    const MigrateOptions *options = invocation->options;
    Error err;
    AUTO(Config) config = config_load(&invocation->config, &err);
    if (!config)
        return command_fail(&err);
    VECTOR_EACH (warning, &config->warnings)
        fprintf(stderr, "weir: %s\n", *warning);
    AUTO(Pg) pg = pg_open(config->server.database, NULL, &err);
    if (!pg || !schema_migrate(pg, true, &err) || (options->grant && !schema_grant(pg, options->grant, &err)))
        return command_fail(&err);
    printf("The weir schema is up to date.\n");
    if (options->grant)
        printf("%s may use it. It also needs grants on the queues' tables: `weir check` lists them.\n", options->grant);
    return EXIT_DONE;
}

const Command MIGRATE_COMMAND = {
    .name = "migrate",
    .summary = "creates or upgrades the weir schema",
    .configured = true,
    .tables = {FLAGS},
    .options_size = sizeof(MigrateOptions),
    .run = migrate,
};
