/*
 * Where PostgreSQL is. Of several hosts, the one that answered last is tried first, so that a silent one costs its
 * connect_timeout once, not with every connection. Any thread.
 */
#pragma once

#include "pg/pg.h"

typedef struct PgAddress PgAddress;

/* `database` is as for pg_open, and is copied. */
PgAddress *pg_address_new(const char *database);
void pg_address_free(PgAddress *address);

Pg *pg_address_connect(PgAddress *address, const atomic_bool *abandon, Error *err);
