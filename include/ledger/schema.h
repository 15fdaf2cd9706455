/* The weir schema's version. */
#pragma once

#include "pg/pg.h"

/* Applies the migrations that are missing. Safe while other processes do the same. */
bool schema_migrate(Pg *pg, Error *err);
/* Applies them in a transaction that it leaves open, for the caller to roll back. */
bool schema_rehearse(Pg *pg, Error *err);
/* Fails, naming the cure, unless every migration of this release is applied. */
bool schema_check(Pg *pg, Error *err);
/* Gives the role what it needs to run weir without owning the schema. */
bool schema_grant(Pg *pg, const char *role, Error *err);
