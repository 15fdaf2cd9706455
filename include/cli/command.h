/* The commands of the weir program. */
#pragma once

#include "config/config.h"

typedef enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_MAX_MEMORY = 12 } ExitStatus;

/* The parsed command line. */
typedef struct {
    ConfigInput config;       /* --config, --table and the [server] flags */
    bool has_config_flag;     /* the path is from --config, and not from WEIR_CONFIG */
    VECTOR(ConfigFlag) flags; /* the command's own, named as in its tables; a switch has the value "true" */
    VECTOR(const char *) operands;
    void *options; /* the struct that the command's first table fills */
    Arena arena;
} Invocation;

typedef struct {
    const char *name;     /* one or two words */
    const char *operands; /* for the usage line */
    const char *summary;
    size_t min_operands, max_operands;
    bool configured; /* takes --config, --table and the [server] flags */
    /*
     * Its flags, typed with dashes for underscores. The first table is parsed into `options`. Flags of the others are
     * only collected in Invocation.flags.
     */
    const Setting *tables[4];
    size_t options_size;
    ExitStatus (*run)(const Invocation *invocation);
} Command;

/* Prints the error, and returns the status that goes with its kind. */
ExitStatus command_fail(const Error *err);
