/* File operations. All that change the disk go through FileOps, so that tests can inject faults. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"
#include "util/vector.h"

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

/* Each behaves as the system call of its name. */
typedef struct {
    int (*open)(const char *path, int flags, ...);
    ssize_t (*pwrite)(int fd, const void *bytes, size_t size, off_t offset);
    int (*fdatasync)(int fd);
    int (*fsync)(int fd);
    int (*ftruncate)(int fd, off_t size);
    int (*mkdir)(const char *path, mode_t mode);
    int (*rename)(const char *from, const char *to);
    int (*remove)(const char *path);
} FileOps;

/* Replaces the operations; NULL restores the real ones. No other thread may be using files. */
void file_use_ops(const FileOps *ops);

typedef struct {
    char text[PATH_MAX];
} Path;
Path file_path(const char *directory, const char *name);

/* A descriptor; negative for none. */
typedef int Fd;
void file_close(Fd *fd);
DEFINE_SCOPED(Fd, file_close)

/* Returns a negative number on failure. New files get mode 0600. */
Fd file_open(const char *path, int flags, Error *err);
bool file_write(Fd fd, Span bytes, uint64_t offset, Error *err);
/* Appends up to `size` bytes to `out`: fewer only at the end of the file. */
bool file_read(Fd fd, uint64_t offset, size_t size, Buffer *out, Error *err);
/* Do not retry after a failure: the kernel marks the pages clean, so a second sync succeeds without writing them. */
bool file_sync(Fd fd, Error *err);
bool file_truncate(Fd fd, uint64_t size, Error *err);
/* Removes a file or an empty directory. A missing one is no error. */
bool file_remove(const char *path, Error *err);

bool file_load(const char *path, Buffer *out, Error *err);
/* Replaces a file atomically. Unless `durable`, a power cut may leave it empty. */
bool file_replace(const char *directory, const char *name, Span content, bool durable, Error *err);

/* Makes the directory and its parents, durably. It syncs one that is there too: its maker may not have done so yet. */
bool directory_make(const char *path, Error *err);
/* After a failure, errno tells why. */
bool directory_sync(const char *path, Error *err);

typedef VECTOR(char *) FileNames;
void file_names_free(FileNames *names);
DEFINE_SCOPED(FileNames, file_names_free)
/* Lists the names in order, except those that begin with a dot. */
bool directory_list(const char *path, FileNames *names, Error *err);
