/* What a server's settings mean for the jobs in it. */
#pragma once

#include "connection.h"

/* Adds a sentence on what a 202 is worth. Fails with ERROR_USAGE if the server could discard jobs to make room. */
bool examine_server(Connection *connection, Buffer *worth, Error *err);
/* Whether it takes writes now. */
bool examine_writes(Connection *connection, Error *err);
