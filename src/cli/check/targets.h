/* The part of `weir check` that checks each queue, source and callback against the database. */
#pragma once

#include "inspection.h"
#include "pg/pg.h"

/* Needs an open transaction that has the weir schema. The caller rolls it back. */
void check_targets(Inspection *inspection, Pg *pg);
