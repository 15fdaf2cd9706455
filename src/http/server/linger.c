/* The thread that does lingering closes. */
#include "linger.h"

#include "util/memory.h"
#include "util/system.h"
#include "util/wakeup.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define LINGER_TIME (5 * SECOND)

typedef struct {
    int fd;
    Micros deadline;
} Socket;

struct Linger {
    pthread_t thread;
    Wakeup wakeup;
    atomic_bool stopping;
    pthread_mutex_t lock;
    Socket sockets[LINGER_MAX_SOCKETS]; /* under lock; oldest first. Only the thread removes any */
    size_t count;                       /* under lock */
};

void linger_keep(Linger *linger, int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;
    LOCKED(&linger->lock);
    if (linger->count == LINGER_MAX_SOCKETS) {
        close(copy);
        return;
    }
    linger->sockets[linger->count++] = (Socket){copy, clock_monotonic() + LINGER_TIME};
    wakeup_signal(&linger->wakeup);
}

static size_t list_sockets(Linger *linger, struct pollfd *watched, Micros *deadline)
{
    LOCKED(&linger->lock);
    for (size_t i = 0; i < linger->count; i++)
        watched[i] = (struct pollfd){.fd = linger->sockets[i].fd, .events = POLLIN};
    *deadline = linger->count ? linger->sockets[0].deadline : NEVER;
    return linger->count;
}

static void close_socket(Linger *linger, size_t index)
{
    LOCKED(&linger->lock);
    close(linger->sockets[index].fd);
    linger->count--;
    memmove(&linger->sockets[index], &linger->sockets[index + 1], (linger->count - index) * sizeof(Socket));
}

static bool has_ended(int fd)
{
    char discarded[64 * 1024];
    ssize_t size = recv(fd, discarded, sizeof discarded, MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
}

static void *run(void *argument)
{
    Linger *linger = argument;
    while (!linger->stopping) {
        struct pollfd watched[LINGER_MAX_SOCKETS + 1];
        Micros deadline;
        size_t count = list_sockets(linger, watched, &deadline);
        watched[count] = (struct pollfd){.fd = linger->wakeup.fd, .events = POLLIN};
        poll(watched, count + 1, clock_poll_timeout(deadline));
        if (watched[count].revents)
            wakeup_clear(&linger->wakeup);
        while (count--)
            if ((count == 0 && clock_monotonic() >= deadline) ||
                (watched[count].revents && has_ended(watched[count].fd)))
                close_socket(linger, count);
    }
    return NULL;
}

Linger *linger_start(void)
{
    Linger *linger = NEW(Linger);
    pthread_mutex_init(&linger->lock, NULL);
    wakeup_open(&linger->wakeup);
    linger->thread = system_thread("http-linger", run, linger);
    return linger;
}

void linger_stop(Linger *linger)
{
    linger->stopping = true;
    wakeup_signal(&linger->wakeup);
    pthread_join(linger->thread, NULL);
    while (linger->count)
        close_socket(linger, 0);
    wakeup_close(&linger->wakeup);
    free(linger);
}
