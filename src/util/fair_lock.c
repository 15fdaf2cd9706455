/* A ticket lock. */
#include "util/fair_lock.h"

#include "util/memory.h"

void fair_lock_take(FairLock *lock)
{
    LOCKED(&lock->mutex);
    for (uint64_t ticket = lock->next_ticket++; ticket != lock->holder;)
        pthread_cond_wait(&lock->released, &lock->mutex);
}

void fair_lock_release(FairLock *lock)
{
    LOCKED(&lock->mutex);
    lock->holder++;
    pthread_cond_broadcast(&lock->released);
}
