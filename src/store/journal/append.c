/* Appends to a file, with zeros written ahead to reserve space, and tests whether a disk works. */
#include "append.h"

#include <errno.h>
#include <fcntl.h>

enum {
    KIB = 1024,
    SMALL_WRITE = 64 * KIB,
    MIN_PREALLOCATION = 16 * KIB,
    MAX_PREALLOCATION = 512 * KIB,
    PROBE_SIZE = 64 * KIB,
};
static char zeros[MAX_PREALLOCATION]; /* not const, which would put it in the program's file */

/* The amount grows with the file, so that a quiet queue takes little space. */
static void preallocate(Fd fd, uint64_t *file_size, uint64_t max_size)
{
    Error ignored; /* the write itself has fitted */
    uint64_t wanted = MAX(MIN_PREALLOCATION, MIN(*file_size, MAX_PREALLOCATION));
    Span ahead = {zeros, MIN(wanted, max_size - *file_size)};
    if (file_write(fd, ahead, *file_size, &ignored))
        *file_size += ahead.size;
}

bool append_bytes(Fd fd, Span bytes, uint64_t offset, uint64_t *file_size, uint64_t max_size, Error *err)
{
    bool grows = offset + bytes.size > *file_size;
    if (grows)
        *file_size = offset + bytes.size;
    if (!file_write(fd, bytes, offset, err))
        return false;
    if (grows && bytes.size <= SMALL_WRITE && *file_size < max_size)
        preallocate(fd, file_size, max_size);
    return true;
}

bool append_zeros(Fd fd, uint64_t end, uint64_t *file_size, Error *err)
{
    while (*file_size < end) {
        Span part = {zeros, MIN(end - *file_size, sizeof zeros)};
        *file_size += part.size;
        if (!file_write(fd, part, *file_size - part.size, err))
            return false;
    }
    return true;
}

bool append_probe(const char *directory)
{
    Error ignored;
    Path path = file_path(directory, ".probe");
    SCOPED(Fd) fd = directory_make(directory, &ignored) ? file_open(path.text, O_WRONLY | O_CREAT, &ignored) : -1;
    bool works = fd >= 0 && file_write(fd, (Span){zeros, PROBE_SIZE}, 0, &ignored) && file_sync(fd, &ignored);
    int cause = errno;
    file_remove(path.text, &ignored);
    errno = cause;
    return works;
}
