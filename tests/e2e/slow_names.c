/* Preloaded into weir. A look-up of slow.invalid takes a minute, asks no server, and leaves the file $LOOK_UP_MARK. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found)
{
    if (!name || strcmp(name, "slow.invalid") != 0)
        return ((__typeof__(&getaddrinfo))dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, hints, found);
    close(creat(getenv("LOOK_UP_MARK"), 0600));
    sleep(60);
    return EAI_AGAIN;
}
