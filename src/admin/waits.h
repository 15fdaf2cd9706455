/* The thread for clients that follow a job, a group or a drain. However many they are, one poll serves all of a kind.
 */
#pragma once

#include "runner.h"

typedef struct Waits Waits;

Waits *waits_start(const AdminContext *context, Runner *runner);
void waits_stop(Waits *waits);
/* Any thread. It takes tasks of every kind but `report`, and passes those that do not poll to the runner. */
void waits_submit(Waits *waits, Task *task);
