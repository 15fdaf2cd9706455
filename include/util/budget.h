/* One allowance of memory for many buffers. Any thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t free_bytes; /* of each buffer are not counted, so that large ones never shut out small ones */
    atomic_size_t used;
} Budget;

/*
 * Makes `*share` cover `size` bytes, or fails and leaves it. A share that is the only one may pass the limit, so that
 * nothing is refused for ever. Size 0 gives it back.
 */
bool budget_cover(Budget *budget, size_t limit, size_t *share, size_t size);
