/* weir serve and weir work */
#include "service.h"

#define FLAG(name) #name, SETTING_BOOL, offsetof(ServiceOptions, name)

static const Setting SERVE_FLAGS[] = {
    {FLAG(watch), .help = "reload when the configuration file changes"},
    {FLAG(no_workers), .help = "accept requests, and leave the writing to `weir work`"},
    {0},
};

static const Setting WORK_FLAGS[] = {
    {FLAG(watch), .help = "reload when the configuration file changes"},
    {FLAG(stop_when_empty), .help = "exit once nothing is left to write"},
    {0},
};

static ExitStatus serve(const Invocation *invocation)
{
    ServiceOptions options = *(const ServiceOptions *)invocation->options;
    options.front_end = true;
    return service_run(&invocation->config, options);
}

static ExitStatus work(const Invocation *invocation)
{
    return service_run(&invocation->config, *(const ServiceOptions *)invocation->options);
}

const Command SERVE_COMMAND = {
    .name = "serve",
    .summary = "runs the front end and the workers",
    .configured = true,
    .tables = {SERVE_FLAGS},
    .options_size = sizeof(ServiceOptions),
    .run = serve,
};

const Command WORK_COMMAND = {
    .name = "work",
    .summary = "runs workers only: for a Redis or PostgreSQL store, or to empty a data directory",
    .configured = true,
    .tables = {WORK_FLAGS},
    .options_size = sizeof(ServiceOptions),
    .run = work,
};
