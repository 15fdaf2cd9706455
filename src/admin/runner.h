/* Gives each operation's `run` a thread. Threads start as they are needed, and end when nothing is left. Any thread. */
#pragma once

#include "operation.h"

typedef struct Runner Runner;

Runner *runner_new(void);
/* Waits for the calls that are left. */
void runner_free(Runner *runner);
/* Takes over the call, and finishes it. */
void runner_add(Runner *runner, PendingCall *call);
