/* Wakes one thread from any other. A ring is remembered until it is heard. */
#pragma once

#include "util/clock.h"
#include "util/vector.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    int fd; /* readable once rung, for a thread that polls other things too */
    atomic_bool rung;
} Bell;

void bell_open(Bell *bell);
void bell_close(Bell *bell);
void bell_ring(Bell *bell);
/* Call before looking for work, once `fd` is readable. */
void bell_clear(Bell *bell);
/* Returns, with the bell cleared, at a ring or at the steady deadline. */
void bell_wait(Bell *bell, Micros deadline);

/* Bells that one thread will ring, each once. */
typedef VECTOR(Bell *) Bells;
void bells_add(Bells *bells, Bell *bell);
/* Empties the list. */
void bells_ring(Bells *bells);
