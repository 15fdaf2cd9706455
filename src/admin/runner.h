/* Gives each operation's `run` a thread. Threads start as they are needed, and end when nothing is left. Any thread. */
#pragma once

#include "operation.h"

typedef struct Runner Runner;

Runner *runner_new(void);
/* Waits for the executions that are left. */
void runner_free(Runner *runner);
/* Takes over the execution, and finishes it. */
void runner_add(Runner *runner, Execution *exec);
