/* Clients that follow a job, a group or a drain. However many they are, one poll serves all of a kind. */
#pragma once

#include "../operation.h"

typedef VECTOR(PendingCall *) PendingCalls;

/* Zero is empty. */
typedef struct {
    PendingCalls calls;
    Micros poll_at, pause; /* steady. The pause grows from idle_step to idle_max */
    Micros not_before;
} Waits;

void waits_add(Waits *waits, PendingCall *call);
/* Something may have ended: poll soon. */
void waits_reset_backoff(Waits *waits);
/* Answers those that can be, and returns the steady time of the next poll. */
Micros waits_run(Waits *waits, bool is_stopping);
