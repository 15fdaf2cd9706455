/* The files of the write-ahead log: copies of records, each with its place in a segment. */
#pragma once

#include "job/job.h"
#include "util/file.h"

typedef struct {
    LaneId lane;
    uint64_t segment_start; /* in bytes of the lane */
    uint64_t offset;        /* in the segment */
    Span segment;           /* its path within the data directory */
    Span records;
} WalEntry;

/* Files are named by a random number, and have no order: an entry only repeats bytes that never change. */
typedef VECTOR(uint64_t) WalFileIds;
Path wal_file_path(const char *data_dir, uint64_t id);
bool wal_list_files(const char *data_dir, WalFileIds *ids, Error *err);

void wal_entry_encode(const WalEntry *entry, uint64_t file_id, Buffer *out);
/* These three make, in an empty buffer, a compound entry: one that is read whole or not at all. */
void wal_compound_begin(Buffer *out);
void wal_compound_add(const WalEntry *entry, uint64_t file_id, Buffer *out);
void wal_compound_end(uint64_t file_id, Buffer *out);

/* The intact records of some files. Zero is empty. */
typedef struct {
    VECTOR(WalEntry) entries;
    VECTOR(Buffer) files;
} WalContents;
void wal_contents_free(WalContents *contents);
DEFINE_SCOPED(WalContents, wal_contents_free)

/* Adds the entries of a file's bytes, which must outlive the contents, and sorts all by their place. */
void wal_contents_add(WalContents *contents, Span bytes, uint64_t file_id);
/* The same for the file's first `max_size` bytes. A missing file adds nothing. */
bool wal_contents_load(WalContents *contents, const char *data_dir, uint64_t id, uint64_t max_size, Error *err);
/* Adds all that it can read of all the files. */
bool wal_contents_load_all(WalContents *contents, const char *data_dir, Error *err);

typedef struct {
    const WalEntry *items;
    size_t count;
} WalEntries;
/* Those of one segment, in order. */
WalEntries wal_contents_find(const WalContents *contents, LaneId lane, uint64_t segment_start);
