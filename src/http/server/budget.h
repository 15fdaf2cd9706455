/* One allowance of memory for the bodies of all requests. Any thread. Zero is unused. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    atomic_size_t used;
} Budget;

/* Not counted of each body, so that large uploads never shut out single rows. max_clients bounds the sum of these. */
enum { BUDGET_FREE_BYTES = 2048 };

/*
 * Makes `*share` cover `size` bytes, or fails and leaves it. A share that is the only one may pass the limit, so that
 * no body is refused for ever. Size 0 gives it back.
 */
bool budget_cover(Budget *budget, size_t limit, size_t *share, size_t size);
