/* Keeps an ordered queue's order across servers and processes. All but order_refresh need the spool's lock. */
#pragma once

#include "shard.h"

/* Whether the shard may store ordered jobs now. If not, asks for a fence, or sets `err` if none is possible. */
bool order_permits(Shard *shard, Error *err);
bool order_needs_fence(const Shard *shard);
/* Whether every server follows the shard's ring, and no lane of another ring has pending jobs. */
bool order_is_cleared(const Shard *shard);
/* Sets each lane's `held`. */
void order_mark_held(Spool *spool);
/* The driver's `refresh`. */
Micros order_refresh(Spool *spool, Pg *pg);
