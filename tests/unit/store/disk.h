/* A disk behind FileOps that knows what has been synced, so that its power can be cut. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes over the file operations below a directory, which is empty. */
void disk_begin(const char *root, uint64_t seed);
void disk_end(void);
uint64_t disk_random(uint64_t below);

/* After so many operations the process is dead: every later one fails and does nothing. Negative for never. */
void disk_live_for(int operations, bool syncs_may_fail);
bool disk_is_dead(void);
bool disk_has_failed_a_sync(void);
/* Rewrites the directory: each write and each entry that was not synced is kept, dropped or torn. */
void disk_cut_power(void);
