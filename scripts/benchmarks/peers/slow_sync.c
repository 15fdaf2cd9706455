/* For LD_PRELOAD: each sync still happens, and takes at least 2 ms, as on a cloud disk. */
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SYNC_NANOSECONDS = 2000000, BILLION = 1000000000 };

static int slowly(long call, int fd)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += (end.tv_nsec + SYNC_NANOSECONDS) / BILLION;
    end.tv_nsec = (end.tv_nsec + SYNC_NANOSECONDS) % BILLION;
    int result = (int)syscall(call, fd);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
    return result;
}

int fsync(int fd)
{
    return slowly(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    return slowly(SYS_fdatasync, fd);
}
