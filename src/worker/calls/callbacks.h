/* Runs SQL callbacks. Each commits with the removal of its call, and so runs exactly once. */
#pragma once

#include "../assignment.h"

Report callbacks_run(Pg *pg, const Assignment *assignment, const Config *config, const char *worker);
