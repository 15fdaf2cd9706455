/*
 * The data directory.
 *
 *     format              the version of this layout
 *     lock                locked by the process that uses the directory; contains its id
 *     notes/NAME          state files: see stores_save_state
 *     queues/QUEUE/       a journal: see journal/layout.h
 *     wal/                the write-ahead log of all journals: see journal/wal.h
 *     damaged/            copies of bytes that failed their checksums
 */
#pragma once

#include "util/file.h"

#define NOTES_DIRECTORY "notes"
#define QUEUES_DIRECTORY "queues"
#define WAL_DIRECTORY "wal"
#define DAMAGED_DIRECTORY "damaged"

/* Makes it if need be, and gives the descriptor that holds its lock. Negative on failure. */
Fd data_dir_lock(const char *path, Error *err);
/* Changes nothing. Fails if it is no data directory, or one of a newer weir. */
bool data_dir_check_format(const char *path, Error *err);

/* Where a queue's journal is, whatever characters its name has. */
Path data_dir_journal(const char *path, const char *queue);
/* The names of the queues that have lanes there. */
bool data_dir_list_queues(const char *path, FileNames *names, Error *err);
/* Percent-encodes a name, so that it is safe as a file name. */
Path data_dir_escape(const char *name);
/* `name` is in the working directory, and need not exist yet. */
bool data_dir_is_in_memory(const char *name);
