/* This process's copy of a queue's catalog on one server. The functions that take a Shard need the spool's lock. */
#pragma once

#include "shard.h"

bool catalog_parse_entry(LaneId id, const char *text, CatalogEntry *entry);
void catalog_format_entry(const CatalogEntry *entry, Buffer *out);

/* Takes whatever in the entry is newer than the copy. Returns whether the lane has grown. */
bool catalog_merge_entry(Shard *shard, const CatalogEntry *entry, Micros accepted_at);
/* Whether the reply to an HGETALL of the catalog has jobs that the copy lacks. */
bool catalog_has_new_jobs(const Shard *shard, const redisReply *fields);
/*
 * Takes the reply to an HGETALL of the catalog that was sent at `polled_at`, and returns whether there are new jobs.
 * Lanes that have lost pending jobs go on the shard's `restores`; an open lane that is gone, and had none, sets
 * `has_vanished`.
 */
bool catalog_merge(Shard *shard, const redisReply *fields, Micros polled_at, bool *has_vanished);
/* Removes and frees a lane of the copy. Needs the lock. */
void catalog_drop(Spool *spool, RedisLane *lane);
void catalog_drop_all(Shard *shard);
