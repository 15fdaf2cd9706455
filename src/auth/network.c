/* Parses and compares IP addresses. */
#include "auth/network.h"

#include "util/take.h"
#include "util/text.h"

#include <arpa/inet.h>

enum { ADDRESS_BITS = 128, IPV4_BITS = 32, IPV4_OFFSET = 12 };

static IpAddress from_ipv4(struct in_addr ipv4)
{
    IpAddress address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(address.s6_addr + IPV4_OFFSET, &ipv4, sizeof ipv4);
    return address;
}

static bool ip_parse(Span text, IpAddress *address)
{
    IpText copy = {0};
    struct in_addr ipv4;
    if (!text.size || text.size >= sizeof copy.text)
        return false;
    memcpy(copy.text, text.data, text.size);
    if (inet_pton(AF_INET, copy.text, &ipv4) != 1)
        return inet_pton(AF_INET6, copy.text, address) == 1;
    *address = from_ipv4(ipv4);
    return true;
}

static bool network_parse(const char *text, Network *network)
{
    Span rest = span_of(text);
    int bits = strchr(text, ':') ? ADDRESS_BITS : IPV4_BITS;
    network->prefix = ADDRESS_BITS;
    if (!ip_parse(span_cut(&rest, '/'), &network->address))
        return false;
    if (!strchr(text, '/'))
        return true;
    Span digits = take_digits(&rest);
    if (!digits.size || digits.size > 3 || rest.size || digits_value(digits) > bits)
        return false;
    network->prefix -= bits - (int)digits_value(digits);
    return true;
}

bool networks_parse(Names texts, Arena *arena, Networks *networks, Error *err)
{
    Network *items = arena_zeroed(arena, texts.count, sizeof *items);
    *networks = (Networks){items, texts.count};
    for (size_t i = 0; i < texts.count; i++)
        if (!network_parse(texts.items[i], &items[i]))
            return error_set(err, ERROR_USAGE, "\"%s\" is neither an IP address nor a network such as 10.0.0.0/8",
                             text_excerpt(span_of(texts.items[i])).text);
    return true;
}

bool networks_contain(Networks networks, const IpAddress *address)
{
    for (size_t i = 0; i < networks.count; i++) {
        const uint8_t *ours = networks.items[i].address.s6_addr, *theirs = address->s6_addr;
        int bytes = networks.items[i].prefix / 8, bits = networks.items[i].prefix % 8;
        if (memcmp(ours, theirs, (size_t)bytes) == 0 && (!bits || (ours[bytes] ^ theirs[bytes]) >> (8 - bits) == 0))
            return true;
    }
    return false;
}

IpAddress ip_of_socket(const struct sockaddr *socket)
{
    if (socket->sa_family == AF_INET)
        return from_ipv4(((const struct sockaddr_in *)socket)->sin_addr);
    return ((const struct sockaddr_in6 *)socket)->sin6_addr;
}

IpText ip_format(const IpAddress *address)
{
    IpText out;
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, address->s6_addr + IPV4_OFFSET, out.text, sizeof out.text);
    else
        inet_ntop(AF_INET6, address, out.text, sizeof out.text);
    return out;
}

/* Some proxies add the port, as in 192.0.2.1:5000 or [2001:db8::1]:5000. */
static bool hop_parse(Span text, IpAddress *address)
{
    if (take_char(&text, '['))
        return ip_parse(span_cut(&text, ']'), address);
    return ip_parse(text, address) || ip_parse(span_cut(&text, ':'), address);
}

bool host_is_loopback(Span host)
{
    IpAddress address;
    if (!hop_parse(host, &address))
        return span_is_like(host, "localhost");
    return IN6_IS_ADDR_LOOPBACK(&address) ||
           (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[IPV4_OFFSET] == IN_LOOPBACKNET);
}

IpAddress ip_behind_proxies(IpAddress peer, Span forwarded_for, Networks trusted)
{
    IpAddress hop = peer;
    while (networks_contain(trusted, &hop)) {
        const char *comma = forwarded_for.size ? memrchr(forwarded_for.data, ',', forwarded_for.size) : NULL;
        size_t before = comma ? (size_t)(comma - forwarded_for.data) : 0;
        if (!hop_parse(span_trim(comma ? span_from(forwarded_for, before + 1) : forwarded_for), &hop))
            return peer;
        forwarded_for.size = before;
    }
    return hop;
}
