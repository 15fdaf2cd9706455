/* The transaction in which a URL queue's sender records its answers and leases further requests. */
#pragma once

#include "../assignment.h"

/* Leaves no transaction open on a connection that is still alive. */
Report lease_exchange_run(Pg *pg, const Assignment *assignment);
