/* Preloaded into weir. Files named `full`, `broken` or `hanging` in the directory $DISK_FAULTS make its disk so. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool disk_is(const char *fault)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("DISK_FAULTS"), fault);
    return access(path, F_OK) == 0;
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    if (!disk_is("full"))
        return syscall(SYS_pwrite64, fd, bytes, size, offset);
    errno = ENOSPC;
    return -1;
}

int fdatasync(int fd)
{
    while (disk_is("hanging"))
        usleep(5000);
    if (!disk_is("broken"))
        return (int)syscall(SYS_fdatasync, fd);
    errno = EIO;
    return -1;
}
