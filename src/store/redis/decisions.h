/* The driver's functions for pages of decisions. */
#pragma once

#include "../driver.h"

bool redis_append_decisions(Spool *spool, DecisionPage page, Span bytes, Error *err);
bool redis_read_decisions(Spool *spool, DecisionPage page, Buffer *bytes, Error *err);
