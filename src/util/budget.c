/* Shares a budget among its users, without a lock. */
#include "util/budget.h"

bool budget_cover(Budget *budget, size_t limit, size_t *share, size_t size)
{
    size_t wanted = size > budget->free_bytes ? size - budget->free_bytes : 0;
    if (wanted == *share)
        return true;
    size_t used = budget->used, others;
    do {
        others = used - *share;
        if (wanted > *share && others && others + wanted > limit)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, others + wanted));
    *share = wanted;
    return true;
}
