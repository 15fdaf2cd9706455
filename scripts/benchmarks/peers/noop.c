/* noop PORT THREADS: libmicrohttpd answering 202 and doing nothing else, with a daemon and a loop on each thread. */
#include <microhttpd.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

static enum MHD_Result on_request(void *response, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload, size_t *upload_size,
                                  void **state)
{
    if (!*state)
        *state = connection;
    else if (*upload_size)
        *upload_size = 0;
    else
        return MHD_queue_response(connection, MHD_HTTP_ACCEPTED, response);
    return MHD_YES;
}

static void *serve(void *address)
{
    static char body[] = "{\"rows\":1}";
    struct MHD_Response *response = MHD_create_response_from_buffer(sizeof body - 1, body, MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    struct MHD_Daemon *daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, response,
                                                 MHD_OPTION_SOCK_ADDR, address, MHD_OPTION_LISTENING_ADDRESS_REUSE, 1U,
                                                 MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)16 << 10, MHD_OPTION_END);
    if (!daemon)
        exit(EXIT_FAILURE);
    struct pollfd ready = {.fd = MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, .events = POLLIN};
    while (MHD_run(daemon) == MHD_YES) {
        MHD_UNSIGNED_LONG_LONG timeout;
        poll(&ready, 1, MHD_get_timeout(daemon, &timeout) == MHD_YES ? (int)timeout : -1);
    }
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(atoi(argv[1])), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    for (int threads = atoi(argv[2]); threads > 1; threads--) {
        pthread_t thread;
        pthread_create(&thread, NULL, serve, &address);
    }
    serve(&address);
}
