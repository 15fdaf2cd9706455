/* IP addresses and networks, and the address of a client behind proxies. */
#pragma once

#include "util/setting.h"

#include <netinet/in.h>

/* An IPv4 address is held as ::ffff:a.b.c.d. */
typedef struct in6_addr IpAddress;

typedef struct {
    IpAddress address;
    int prefix; /* in bits of the 128 */
} Network;

typedef struct {
    const Network *items;
    size_t count;
} Networks;

typedef struct {
    char text[INET6_ADDRSTRLEN];
} IpText;

/* Reads addresses, and networks such as 10.0.0.0/8. Fails with ERROR_USAGE. */
bool networks_parse(Names texts, Arena *arena, Networks *networks, Error *err);
bool networks_contain(Networks networks, const IpAddress *address);

/* For the host of a URL. No name is looked up. */
bool host_is_loopback(Span host);

IpAddress ip_of_socket(const struct sockaddr *socket);
IpText ip_format(const IpAddress *address);
/* The last address in an X-Forwarded-For that is not trusted. The peer's if there is none, or it cannot be read. */
IpAddress ip_behind_proxies(IpAddress peer, Span forwarded_for, Networks trusted);
