/* The listening socket, and the thread that accepts from it. */
#pragma once

#include "util/error.h"

#include <sys/socket.h>

typedef struct {
    struct sockaddr_storage socket;
    socklen_t size;
} SocketAddress;

typedef struct {
    char text[96];
} AddressText;

/* Reads HOST:PORT, with an IPv6 host in brackets. No host means every IPv4 address. Fails with ERROR_USAGE. */
bool address_resolve(const char *listen, SocketAddress *address, Error *err);
bool address_is_loopback(const SocketAddress *address);
AddressText address_format(const SocketAddress *address);

typedef struct Listener Listener;

/* Called on the listener's thread. It owns the descriptor, which does not block. */
typedef void Welcome(void *context, int fd, const SocketAddress *peer);

/* Fills in the port where that was 0. Connections wait until listener_start. */
Listener *listener_open(SocketAddress *address, Error *err);
void listener_start(Listener *listener, Welcome *welcome, void *context);
/* After listener_start. No call of `welcome` follows. */
void listener_close(Listener *listener);
