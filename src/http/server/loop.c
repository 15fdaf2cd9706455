/*
 * libmicrohttpd's own epoll threads stall when exactly 128 connections are ready, so each daemon is driven from here.
 *
 * A post that waits for its sync is parked: its handler returns with no reply, and is called again on every iteration.
 * That saves the system calls of suspending, but the daemon then always claims to have work. So while anything is
 * parked, the next iteration comes only after progress, a wakeup, a socket's event or PARKED_PAUSE_MS.
 */
#include "loop.h"

#include "checker.h"
#include "client.h"
#include "exchange.h"
#include "lookup.h"
#include "request.h"
#include "util/system.h"

#include <gnutls/abstract.h>
#include <limits.h>
#include <poll.h>

enum { PARKED_PAUSE_MS = 1 };
/* The bytes of a body, after decompression, that take about half a millisecond to check. */
enum { MAX_INLINE_CHECK = 64 * 1024 };
#define SWEEP_INTERVAL (250 * MILLISECOND)
/* How long a stop waits for clients that are still sending or reading. */
#define STOP_GRACE (2 * SECOND)

/* A new connection. Its message has no sender, unlike those of requests. */
typedef struct {
    Message message;
    int fd;
    SocketAddress peer;
    Certificate *certificate;
} Arrival;

void loop_adopt(HttpLoop *loop, int fd, const SocketAddress *peer, Certificate *certificate)
{
    Arrival *arrival = NEW(Arrival);
    *arrival = (Arrival){.fd = fd, .peer = *peer, .certificate = certificate};
    mailbox_post(&loop->mailbox, &arrival->message);
}

/*
 * MHD_add_connection closes the descriptor if it fails. Otherwise a Client is made: at once before libmicrohttpd 1.0,
 * and in the next MHD_run since. So the certificate is kept, and the connection stays counted until that run is over.
 */
static void add_connection(HttpLoop *loop, Arrival *arrival)
{
    certificate_unref(loop->certificate);
    loop->certificate = arrival->certificate;
    loop->arrivals++;
    MHD_add_connection(loop->daemon, arrival->fd, (struct sockaddr *)&arrival->peer.socket, arrival->peer.size);
    free(arrival);
}

static void read_mail(HttpLoop *loop)
{
    wakeup_clear(&loop->mailbox.wakeup);
    MessageList messages = mailbox_collect(&loop->mailbox);
    for (Message *message; (message = message_list_take(&messages));) {
        if (message->sender == loop) {
            lookup_finish(loop, message);
        } else if (message->sender == &loop->listener) {
            lookups_take_commit(loop, ((CommitMessage *)message)->commit);
            commit_message_free((CommitMessage *)message);
        } else if (message->sender) {
            request_continue(message->sender);
        } else {
            add_connection(loop, (Arrival *)message);
        }
    }
}

static void renew_config(HttpLoop *loop)
{
    uint64_t version = process_config_version(loop->shared->process);
    if (loop->config && version == loop->config_version)
        return;
    if (loop->config)
        config_unref(loop->config);
    loop->config = process_config(loop->shared->process);
    loop->config_version = version;
    memset(loop->open_groups, 0, sizeof loop->open_groups);
}

/* Returns whether there may be mail. */
static bool await_work(HttpLoop *loop, int epoll_fd, Micros next_sweep)
{
    MHD_UNSIGNED_LONG_LONG unused;
    bool claims_work = MHD_get_timeout(loop->daemon, &unused) == MHD_YES; /* it has no timeouts of its own */
    if (claims_work && (loop->progress || !loop->parked))
        return loop->mailbox.wakeup.signalled;
    int timeout = claims_work                                     ? PARKED_PAUSE_MS
                  : LIST_EMPTY(&loop->clients) && !loop->requests ? -1
                                                                  : clock_poll_timeout(next_sweep);
    struct pollfd watched[] = {{.fd = loop->mailbox.wakeup.fd, .events = POLLIN}, {.fd = epoll_fd, .events = POLLIN}};
    poll(watched, COUNT_OF(watched), timeout);
    return watched[0].revents;
}

static void *run(void *argument)
{
    HttpLoop *loop = argument;
    int epoll_fd = MHD_get_daemon_info(loop->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    Micros next_sweep = 0, closing_time = NEVER;
    while (closing_time == NEVER || loop->requests) {
        bool mail = await_work(loop, epoll_fd, MIN(next_sweep, loop->lookups_due_at)), stopping = loop->stopping;
        loop->now = clock_monotonic();
        renew_config(loop);
        if (mail || stopping)
            read_mail(loop);
        loop->parked = loop->progress = false;
        MHD_run(loop->daemon);
        intake_flush(loop->intake);
        for (; loop->arrivals; loop->arrivals--)
            loop->shared->connections--;
        if (stopping)
            closing_time = MIN(closing_time, loop->now + STOP_GRACE);
        else if (loop->stopping) /* its wakeup may have been cleared with the messages */
            wakeup_signal(&loop->mailbox.wakeup);
        if (loop->now >= next_sweep) {
            clients_sweep(loop, loop->now >= closing_time);
            loop->lookups_due_at = 0;
            next_sweep = loop->now + SWEEP_INTERVAL;
        }
        if (loop->now >= loop->lookups_due_at)
            lookups_sweep(loop);
    }
    commit_listeners_remove(&loop->shared->process->commit_listeners, &loop->listener);
    read_mail(loop); /* commits that nobody waits for any more */
    MHD_stop_daemon(loop->daemon);
    return NULL;
}

/* A daemon will not start without a certificate or this. It is never called: each Client presents its own. */
static int no_certificate(gnutls_session_t session, const gnutls_datum_t *authorities, int authority_count,
                          const gnutls_pk_algorithm_t *algorithms, int algorithm_count, gnutls_pcert_st **chain,
                          unsigned *length, gnutls_privkey_t *key)
{
    (void)session, (void)authorities, (void)authority_count, (void)algorithms, (void)algorithm_count;
    *chain = NULL;
    *length = 0;
    *key = NULL;
    return -1;
}

static struct MHD_Daemon *start_daemon(HttpLoop *loop)
{
    bool tls = loop->shared->tls;
    struct MHD_OptionItem tls_options[] = {
        {tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, 0, no_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY},
        {MHD_OPTION_CONNECTION_LIMIT, INT_MAX}, /* the server counts for all its loops */
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)client_notify, loop},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)exchange_announce, loop},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)exchange_end, loop},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, loop, MHD_OPTION_ARRAY, options, MHD_OPTION_ARRAY,
                            tls_options, MHD_OPTION_END);
}

HttpLoop *loop_start(Shared *shared, Error *err)
{
    HttpLoop *loop = NEW(HttpLoop);
    loop->shared = shared;
    if (!(loop->daemon = start_daemon(loop))) {
        error_system(err, "cannot start libmicrohttpd");
        free(loop);
        return NULL;
    }
    mailbox_open(&loop->mailbox);
    loop->listener.mailbox = &loop->mailbox;
    commit_listeners_add(&shared->process->commit_listeners, &loop->listener);
    loop->intake = intake_new(shared->process, MAX_INLINE_CHECK);
    renew_config(loop);
    loop->thread = system_thread("http", run, loop);
    return loop;
}

void loop_finish(HttpLoop *loop)
{
    loop->stopping = true;
    wakeup_signal(&loop->mailbox.wakeup);
}

void loop_free(HttpLoop *loop)
{
    pthread_join(loop->thread, NULL);
    requests_free_spare(loop);
    certificate_unref(loop->certificate);
    checker_free(loop->checker);
    intake_free(loop->intake);
    jwt_cache_free(&loop->jwt_cache);
    config_unref(loop->config);
    mailbox_close(&loop->mailbox);
    free(loop);
}
