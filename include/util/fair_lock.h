/* A lock that threads get in the order in which they ask. A mutex lets its holder take it again ahead of the others. */
#pragma once

#include <pthread.h>
#include <stdint.h>

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t released;
    uint64_t next_ticket, holder; /* under mutex */
} FairLock;

/* clang-format off */
#define FAIR_LOCK_INITIALIZER {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}
/* clang-format on */

void fair_lock_take(FairLock *lock);
void fair_lock_release(FairLock *lock);
