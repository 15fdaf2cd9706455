/* The life of a running weir: start, signals, reloads, and the clean stop. */
#pragma once

#include "cli/command.h"

typedef struct {
    bool front_end, no_workers, watch, stop_when_empty;
} ServiceOptions;

ExitStatus service_run(const ConfigInput *input, ServiceOptions options);
