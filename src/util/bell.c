#include "util/bell.h"

#include "util/log.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

void bell_open(Bell *bell)
{
    bell->rung = false;
    bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell->fd < 0) { /* the front end leaves descriptors in reserve, so the machine itself has none */
        log_error("out of file descriptors");
        abort();
    }
}

void bell_close(Bell *bell)
{
    close(bell->fd);
}

void bell_ring(Bell *bell)
{
    if (!atomic_exchange(&bell->rung, true))
        eventfd_write(bell->fd, 1);
}

void bell_clear(Bell *bell)
{
    eventfd_t rings;
    eventfd_read(bell->fd, &rings);
    atomic_exchange(&bell->rung, false);
}

void bell_wait(Bell *bell, Micros deadline)
{
    if (poll(&(struct pollfd){.fd = bell->fd, .events = POLLIN}, 1, clock_poll_timeout(deadline)) > 0)
        bell_clear(bell);
}

void bells_add(Bells *bells, Bell *bell)
{
    VECTOR_EACH (listed, bells)
        if (*listed == bell)
            return;
    VECTOR_PUSH(bells, bell);
}

void bells_ring(Bells *bells)
{
    VECTOR_EACH (bell, bells)
        bell_ring(*bell);
    bells->count = 0;
}
