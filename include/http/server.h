/* The HTTP front end. Call these from one thread. */
#pragma once

#include "admin/admin.h"

typedef struct Server Server;

/* Tries the address, the need for a token and the certificate, without listening. Fails with ERROR_USAGE. */
bool server_check(const Config *config, Error *err);
/* Listens and serves. Fails with ERROR_USAGE for an address or certificate that is wrong, else ERROR_SYSTEM. */
Server *server_start(Process *process, Admin *admin, Error *err);
/* Before process_reload: fails where the configuration would leave the server open, or without a certificate. */
bool server_admits(const Server *server, const Config *config, Error *err);
/* After process_reload, or when the certificate may have changed. After a failure the old one still serves. */
bool server_reload(Server *server, Error *err);
/* Keeps the keys of each jwks_url fresh. Call it at least once a second. */
void server_tick(Server *server);
/* From now on /readyz fails, and each reply closes its connection. */
void server_announce_stop(Server *server);
/* From now on posts also get a 503. */
void server_refuse(Server *server);
/* Whether posts that were taken before that are still on their way into their stores. */
bool server_is_storing(const Server *server);
/* Answers what is in flight, and closes. Call admin_end_waits first. */
void server_stop(Server *server);
