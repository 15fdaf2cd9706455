/*
 * The write-ahead log of a data directory: one sync of it makes records of many lanes durable. Workers read lanes.
 * A checkpoint syncs the segments in the background, and removes the log's file.
 */
#pragma once

#include "../io_pool.h"
#include "wal_format.h"

typedef struct Wal Wal;
typedef struct WalFile WalFile;

/* First gives the segments whatever an earlier process left in the log. `data_dir` and `pool` must outlive it. */
Wal *wal_open(const char *data_dir, IoPool *pool, Error *err);
/* For another writer, after wal_open. It has files of its own. */
Wal *wal_new(const char *data_dir, IoPool *pool);
/* Makes a last checkpoint. Every write must have ended. */
void wal_close(Wal *wal);
/* Begins a checkpoint if the log has had records for so long. Any thread. No I/O. */
void wal_expire(Wal *wal, Micros max_age);

/* Entries that are written and synced together. */
typedef struct {
    WalFile *file;
    uint64_t file_id;
    Fd fd; /* for the caller to sync */
    uint64_t end;
} WalWrite;

/* One thread at a time calls these two. The first gives false if the log can take nothing now. */
bool wal_begin(Wal *wal, WalWrite *write);
bool wal_write(const Wal *wal, WalWrite *write, Span entries, Error *err);
/*
 * End the writes in the order in which they began. Without `keep`, the write is cut off the log, so that no restart
 * finds it. Every later write that has already begun must then end without `keep` too.
 */
void wal_end(Wal *wal, WalWrite *write, bool keep);
