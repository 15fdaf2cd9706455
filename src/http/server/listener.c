/* Resolves the address to listen on, and accepts connections. */
#include "listener.h"

#include "util/file.h"
#include "util/log.h"
#include "util/system.h"
#include "util/wakeup.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>

enum { BACKLOG = 65535 }; /* the kernel lowers it to net.core.somaxconn */

struct Listener {
    Fd fd;
    Welcome *welcome;
    void *context;
    pthread_t thread;
    Wakeup stop;
};

static bool is_port(const char *text)
{
    return *text && strlen(text) <= 5 && !text[strspn(text, "0123456789")] && strtol(text, NULL, 10) <= UINT16_MAX;
}

bool address_resolve(const char *listen, SocketAddress *address, Error *err)
{
    AUTO(char) copy = memory_strdup(listen ? listen : "");
    char *host = copy, *colon = strrchr(copy, ':');
    if (!colon || !is_port(colon + 1))
        return error_set(err, ERROR_USAGE, "listen must be HOST:PORT, such as 127.0.0.1:8080, not \"%s\"", copy);
    *colon = '\0';
    if (host[0] == '[' && colon[-1] == ']') {
        colon[-1] = '\0';
        host++;
    }
    struct addrinfo *found;
    int status = getaddrinfo(*host ? host : "0.0.0.0", colon + 1,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, &found);
    if (status) /* not ERROR_USAGE: at boot the network may not be up yet, so a supervisor should try again */
        return error_set(err, ERROR_SYSTEM, "cannot listen on %s: %s", listen, gai_strerror(status));
    *address = (SocketAddress){.size = found->ai_addrlen};
    memcpy(&address->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

bool address_is_loopback(const SocketAddress *address)
{
    if (address->socket.ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)&address->socket)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)&address->socket)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

AddressText address_format(const SocketAddress *address)
{
    char host[64] = "", port[8] = "";
    getnameinfo((const struct sockaddr *)&address->socket, address->size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    AddressText text;
    snprintf(text.text, sizeof text.text, address->socket.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return text;
}

Listener *listener_open(SocketAddress *address, Error *err)
{
    AddressText text = address_format(address);
    struct sockaddr *name = (struct sockaddr *)&address->socket;
    Fd fd = socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Not SO_REUSEPORT, which would let a second process take the same port unnoticed. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) || bind(fd, name, address->size) ||
        listen(fd, BACKLOG) || getsockname(fd, name, &address->size)) {
        error_system(err, "cannot listen on %s", text.text);
        file_close(&fd);
        return NULL;
    }
    Listener *listener = NEW(Listener);
    listener->fd = fd;
    wakeup_open(&listener->stop);
    return listener;
}

static void *run(void *argument)
{
    Listener *listener = argument;
    struct pollfd watched[] = {{.fd = listener->stop.fd, .events = POLLIN}, {.fd = listener->fd, .events = POLLIN}};
    while (!listener->stop.signalled) {
        SocketAddress peer = {.size = sizeof peer.socket};
        int fd = accept4(listener->fd, (struct sockaddr *)&peer.socket, &peer.size, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0) {
            listener->welcome(listener->context, fd, &peer);
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            Error err;
            error_system(&err, "cannot accept a connection");
            log_warning("%s", error_for_log(&err).text);
            poll(watched, 1, 1000); /* the socket stays readable, so watching it would spin */
        } else {
            poll(watched, COUNT_OF(watched), -1);
        }
    }
    return NULL;
}

void listener_start(Listener *listener, Welcome *welcome, void *context)
{
    listener->welcome = welcome;
    listener->context = context;
    listener->thread = system_thread("http-accept", run, listener);
}

void listener_close(Listener *listener)
{
    wakeup_signal(&listener->stop);
    pthread_join(listener->thread, NULL);
    wakeup_close(&listener->stop);
    file_close(&listener->fd);
    free(listener);
}
