/* Keeps the keys of callers apart that do not trust each other. */
#pragma once

#include "ingest/post.h"

/* Replaces the post's idempotency key and its `unique` key with those that the queue knows them by. Call it once. */
void scope_keys(Post *post);
