/* Starts and stops the HTTP threads, and deals new connections out to them. */
#include "http/server.h"

#include "../access/access.h"
#include "http_client/http_client.h"
#include "loop.h"
#include "problem.h"
#include "util/system.h"

#include <inttypes.h>
#include <unistd.h>

/* Descriptors that clients may not take: for each queue's segments, each thread, and whatever else comes up. */
enum { RESERVE_PER_QUEUE = 16, RESERVE_PER_THREAD = 4, RESERVE = LINGER_MAX_SOCKETS + 128 };

struct Server {
    Shared shared;
    SocketAddress address;
    Listener *listener;
    VECTOR(HttpLoop *) loops;
    size_t next_loop;    /* the listener's */
    Micros last_warning; /* the listener's */
    _Atomic int64_t max_clients;
    pthread_mutex_t lock;
    Certificate *certificate; /* under lock */
};

static bool wants_tls(const Config *config)
{
    return config->server.tls_cert || config->server.tls_key;
}

static bool check_exposure(const Config *config, const SocketAddress *address, Error *err)
{
    if (address_is_loopback(address))
        return true;
    if (!access_is_open(config))
        return config_check_token_lengths(config, err);
    return config->server.allow_anonymous ||
           error_set(err, ERROR_USAGE,
                     "%s can be reached from other machines, but no token is configured; "
                     "set admin_token or add a [token], or set allow_anonymous = true",
                     address_format(address).text);
}

static bool check_certificate(const Config *config, Error *err)
{
    if (!wants_tls(config))
        return true;
    Certificate *certificate = certificate_load(config->server.tls_cert, config->server.tls_key, err);
    certificate_unref(certificate);
    return certificate != NULL;
}

bool server_check(const Config *config, Error *err)
{
    SocketAddress address;
    return address_resolve(config->server.listen, &address, err) && check_exposure(config, &address, err) &&
           check_certificate(config, err);
}

bool server_admits(const Server *server, const Config *config, Error *err)
{
    if (wants_tls(config) != server->shared.tls)
        return error_set(err, ERROR_USAGE, "turning TLS on or off needs a restart");
    return check_exposure(config, &server->address, err) && check_certificate(config, err);
}

static void limit_clients(Server *server, const Config *config)
{
    const ServerConfig *settings = &config->server;
    int64_t files = system_raise_file_limit(), requests = 0;
    VECTOR_EACH (queue, &config->queues)
        requests += queue->target.sends_requests ? queue->concurrency : 0;
    VECTOR_EACH (callback, &config->callbacks)
        requests += callback->target.sends_requests ? callback->concurrency : 0;
    int64_t reserve = RESERVE + settings->db_connections + RESERVE_PER_THREAD * settings->http_threads +
                      RESERVE_PER_QUEUE * (int64_t)config->queues.count + http_client_files(requests);
    int64_t limit = MIN(settings->max_clients, MAX(files - reserve, files / 4));
    if (limit < settings->max_clients && limit != server->max_clients)
        log_warning("the limit of %" PRId64 " open files allows %" PRId64 " clients, which is less than max_clients",
                    files, limit);
    server->max_clients = limit;
}

static void fetch_keys(Server *server, const Config *config)
{
    SCOPED(Arena) arena = {0};
    Names urls = {arena_zeroed(&arena, config->tokens.count, sizeof(char *)), 0};
    VECTOR_EACH (token, &config->tokens)
        if (token->jwks_url)
            urls.items[urls.count++] = token->jwks_url;
    jwks_set_urls(server->shared.jwks, urls);
}

bool server_reload(Server *server, Error *err)
{
    AUTO(Config) config = process_config(server->shared.process);
    limit_clients(server, config);
    fetch_keys(server, config);
    if (!server_admits(server, config, err))
        return false;
    if (!server->shared.tls)
        return true;
    Certificate *certificate = certificate_load(config->server.tls_cert, config->server.tls_key, err);
    if (!certificate)
        return false;
    LOCKED(&server->lock);
    certificate_unref(server->certificate);
    server->certificate = certificate;
    return true;
}

static void turn_away(Server *server, int fd)
{
    SCOPED(Buffer) reply = {0};
    problem_print_reply(problem_kind(ERROR_FULL), "weir has max_clients connections; try again in a moment", &reply);
    if (!server->shared.tls) { /* a handshake is the very work that the limit is there to bound */
        send(fd, reply.data, reply.size, MSG_NOSIGNAL);
        shutdown(fd, SHUT_WR);
        linger_keep(server->shared.linger, fd);
    }
    close(fd);
    Micros now = clock_monotonic();
    if (!server->last_warning || now - server->last_warning > MINUTE) {
        log_warning("turning clients away: %" PRId64 " are connected (max_clients)", (int64_t)server->max_clients);
        server->last_warning = now;
    }
}

static Certificate *current_certificate(Server *server)
{
    LOCKED(&server->lock);
    return certificate_ref(server->certificate);
}

static void welcome(void *context, int fd, const SocketAddress *peer)
{
    Server *server = context;
    if (server->shared.connections >= server->max_clients) {
        turn_away(server, fd);
        return;
    }
    server->shared.connections++;
    loop_adopt(server->loops.items[server->next_loop++ % server->loops.count], fd, peer, current_certificate(server));
}

static bool open_server(Server *server, const Config *config, Error *err)
{
    if (!address_resolve(config->server.listen, &server->address, err) || !server_reload(server, err))
        return false;
    server->shared.exposed = !address_is_loopback(&server->address);
    while ((int64_t)server->loops.count < config->server.http_threads) {
        HttpLoop *loop = loop_start(&server->shared, err);
        if (!loop)
            return false;
        VECTOR_PUSH(&server->loops, loop);
    }
    return (server->listener = listener_open(&server->address, err)) != NULL;
}

Server *server_start(Process *process, Admin *admin, Error *err)
{
    AUTO(Config) config = process_config(process);
    Server *server = NEW(Server);
    server->shared = (Shared){process,        admin,      key_cache_new(),    recent_jobs_new(),
                              linger_start(), jwks_new(), rate_limiter_new(), .tls = wants_tls(config)};
    server->shared.budget.free_bytes = BUDGET_FREE_BYTES;
    pthread_mutex_init(&server->lock, NULL);
    if (!open_server(server, config, err)) {
        server_stop(server);
        return NULL;
    }
    listener_start(server->listener, welcome, server);
    log_info("listening on %s://%s", server->shared.tls ? "https" : "http", address_format(&server->address).text);
    return server;
}

void server_tick(Server *server)
{
    jwks_fetch_due(server->shared.jwks);
}

void server_announce_stop(Server *server)
{
    server->shared.is_leaving = true;
}

bool server_is_storing(const Server *server)
{
    VECTOR_EACH (loop, &server->loops)
        if ((*loop)->storing)
            return true;
    return false;
}

void server_refuse(Server *server)
{
    server_announce_stop(server);
    server->shared.process->refuses_posts = true;
}

void server_stop(Server *server)
{
    server_refuse(server);
    if (server->listener)
        listener_close(server->listener);
    VECTOR_EACH (loop, &server->loops)
        loop_finish(*loop);
    VECTOR_EACH (loop, &server->loops)
        loop_free(*loop);
    VECTOR_FREE(&server->loops);
    linger_stop(server->shared.linger);
    jwks_free(server->shared.jwks);
    rate_limiter_free(server->shared.rate_limiter);
    key_cache_free(server->shared.keys);
    recent_jobs_free(server->shared.recent_jobs);
    certificate_unref(server->certificate);
    free(server);
}
