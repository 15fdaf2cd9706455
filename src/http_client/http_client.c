/*
 * The client's thread. It tells libcurl which sockets are ready, so a request that hangs costs the others nothing.
 *
 * An eighth of the limit on open files is the budget for requests: one may hold a few descriptors while it looks up a
 * name, and as many idle connections are kept. A request cannot be made to give up its place, so a channel may have
 * only as many as it leaves free. Channels that all want more end up with equal shares, and room remains for a new one.
 */
#include "http_client/http_client.h"

#include "transfer.h"
#include "util/log.h"
#include "util/system.h"

#include <semaphore.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { FILES_PER_REQUEST = 8, MAX_IDLE_CONNECTIONS = 1024, MAX_EVENTS = 64 };

typedef struct {
    Mailbox inbox; /* of requests, and of channels to close. A message's `sender` is its channel */
    pthread_t thread;
    int64_t budget;
    _Atomic int64_t requests; /* under way */
    atomic_bool stopping;

    /* Only the thread has these. */
    CURLM *multi;
    int epoll;
    Micros timer; /* monotonic: when libcurl wants to be called */
    VECTOR(Transfer *) transfers, idle;
} HttpClient;

struct HttpChannel {
    Message closing;
    sem_t closed;
    HttpClient *client;
    _Atomic int64_t requests;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HttpClient *running; /* under lock, as is the next */
static size_t channels;

static int watch_socket(CURL *handle, curl_socket_t socket, int what, void *context, void *unused)
{
    (void)handle, (void)unused;
    HttpClient *client = context;
    struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                                {.fd = socket}};
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(client->epoll, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(client->epoll, EPOLL_CTL_ADD, socket, &event) != 0)
        epoll_ctl(client->epoll, EPOLL_CTL_MOD, socket, &event);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    ((HttpClient *)context)->timer = milliseconds < 0 ? NEVER : clock_monotonic() + milliseconds * MILLISECOND;
    return 0;
}

static void begin(HttpClient *client, HttpRequest *request)
{
    if (!client->idle.count) {
        VECTOR_PUSH(&client->transfers, transfer_new());
        VECTOR_PUSH(&client->idle, *VECTOR_LAST(&client->transfers));
    }
    Transfer *transfer = client->idle.items[--client->idle.count];
    transfer_prepare(transfer, request);
    curl_multi_add_handle(client->multi, transfer->handle);
}

/* With no reply, the request is aborted. */
static void end(HttpClient *client, Transfer *transfer, const HttpReply *reply)
{
    HttpChannel *channel = transfer->request->message.sender;
    curl_multi_remove_handle(client->multi, transfer->handle);
    channel->requests--;
    client->requests--;
    if (reply)
        transfer->request->on_end(transfer->request, reply);
    transfer_clear(transfer);
    VECTOR_PUSH(&client->idle, transfer);
}

static void read_inbox(HttpClient *client)
{
    wakeup_clear(&client->inbox.wakeup);
    MessageList messages = mailbox_collect(&client->inbox), closing = {0};
    for (Message *message; (message = message_list_take(&messages));)
        if (message == message->sender)
            message_list_add(&closing, message);
        else
            begin(client, (HttpRequest *)message);
    /* Last, because an `on_end` may have sent a request after its channel was asked to close. */
    for (HttpChannel *channel; (channel = (HttpChannel *)message_list_take(&closing));) {
        VECTOR_EACH (transfer, &client->transfers)
            if ((*transfer)->request && (*transfer)->request->message.sender == channel)
                end(client, *transfer, NULL);
        sem_post(&channel->closed);
    }
}

static void handle_events(HttpClient *client)
{
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(client->epoll, events, MAX_EVENTS, clock_poll_timeout(client->timer)), left;
    for (const struct epoll_event *event = events; event < events + MAX(count, 0); event++)
        if (event->data.fd == client->inbox.wakeup.fd)
            read_inbox(client);
        else /* with no flags, libcurl finds out what the socket is ready for */
            curl_multi_socket_action(client->multi, event->data.fd, 0, &left);
    if (clock_monotonic() >= client->timer) {
        curl_multi_socket_action(client->multi, CURL_SOCKET_TIMEOUT, 0, &left);
        long milliseconds = -1; /* libcurl does not repeat a timer that went off a little early by its clock */
        curl_multi_timeout(client->multi, &milliseconds);
        set_timer(client->multi, milliseconds, client);
    }
    for (const CURLMsg *done; (done = curl_multi_info_read(client->multi, &left));) {
        Transfer *transfer = transfer_of(done->easy_handle);
        HttpReply reply = transfer_reply(transfer, done->data.result);
        end(client, transfer, &reply);
    }
}

static void *run(void *argument)
{
    HttpClient *client = argument;
    while (!client->stopping)
        handle_events(client);
    return NULL;
}

static int64_t request_budget(void)
{
    return system_raise_file_limit() / FILES_PER_REQUEST;
}

static HttpClient *client_start(void)
{
    HttpClient *client = NEW(HttpClient);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *client = (HttpClient){
        .budget = request_budget(), .multi = curl_multi_init(), .epoll = epoll_create1(EPOLL_CLOEXEC), .timer = NEVER};
    if (!client->multi || client->epoll < 0) {
        log_error("out of file descriptors");
        abort();
    }
    mailbox_open(&client->inbox);
    watch_socket(NULL, client->inbox.wakeup.fd, CURL_POLL_IN, client, NULL);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)MIN(client->budget, MAX_IDLE_CONNECTIONS));
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    client->thread = system_thread("http-client", run, client);
    return client;
}

static void client_stop(HttpClient *client)
{
    client->stopping = true;
    wakeup_signal(&client->inbox.wakeup);
    pthread_join(client->thread, NULL);
    VECTOR_EACH (transfer, &client->transfers)
        transfer_free(*transfer);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    close(client->epoll);
    mailbox_close(&client->inbox);
    VECTOR_FREE(&client->transfers);
    VECTOR_FREE(&client->idle);
    free(client);
}

HttpChannel *http_channel_open(void)
{
    LOCKED(&lock);
    if (!channels++)
        running = client_start();
    HttpChannel *channel = NEW(HttpChannel);
    *channel = (HttpChannel){{.sender = channel}, .client = running};
    sem_init(&channel->closed, 0, 0);
    return channel;
}

void http_channel_close(HttpChannel *channel)
{
    mailbox_post(&channel->client->inbox, &channel->closing);
    while (sem_wait(&channel->closed) != 0)
        continue;
    sem_destroy(&channel->closed);
    free(channel);
    LOCKED(&lock);
    if (!--channels)
        client_stop(TAKE(running));
}

void http_channel_send(HttpChannel *channel, HttpRequest *request)
{
    channel->requests++;
    channel->client->requests++;
    request->message = (Message){.sender = channel};
    mailbox_post(&channel->client->inbox, &request->message);
}

int64_t http_channel_share(const HttpChannel *channel)
{
    const HttpClient *client = channel->client;
    return MAX((client->budget - (client->requests - channel->requests)) / 2, 1);
}

typedef struct {
    HttpRequest sent;
    Arena *arena;
    HttpReply reply;
    Wakeup ended;
} AwaitedRequest;

static void end_awaited(HttpRequest *request, const HttpReply *reply)
{
    AwaitedRequest *awaited = (AwaitedRequest *)request;
    awaited->reply = *reply;
    awaited->reply.failure = reply->failure ? arena_strdup(awaited->arena, reply->failure) : NULL;
    awaited->reply.body = arena_copy(awaited->arena, reply->body);
    wakeup_signal(&awaited->ended);
}

HttpReply http_client_run(HttpRequest request, Arena *arena)
{
    AwaitedRequest awaited = {request, arena};
    awaited.sent.on_end = end_awaited;
    wakeup_open(&awaited.ended);
    HttpChannel *channel = http_channel_open();
    http_channel_send(channel, &awaited.sent);
    wakeup_wait(&awaited.ended, NEVER);
    http_channel_close(channel);
    wakeup_close(&awaited.ended);
    return awaited.reply;
}

int64_t http_client_files(int64_t requests)
{
    return FILES_PER_REQUEST / 2 * MIN(requests, request_budget());
}
