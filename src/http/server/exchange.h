/* libmicrohttpd's calls about a request. The context of each is the HttpLoop. */
#pragma once

#include <microhttpd.h>

/* The request line has come. */
void *exchange_announce(void *context, const char *uri, struct MHD_Connection *connection);
/* Called with the headers, with each part of the body, and then on every iteration until it replies or suspends. */
enum MHD_Result exchange_advance(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                                 const char *version, const char *part, size_t *part_size, void **state);
/* The reply is sent, or the connection has closed. */
void exchange_end(void *context, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode reason);
