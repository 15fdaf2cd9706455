/* Shares body_budget among requests, without a lock. */
#include "budget.h"

bool budget_cover(Budget *budget, size_t limit, size_t *share, size_t size)
{
    size_t wanted = size > BUDGET_FREE_BYTES ? size - BUDGET_FREE_BYTES : 0;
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
