/* Whose fault an error is. This is the one place that decides. */
#pragma once

#include "pg/pg.h"

typedef enum {
    FAULT_NONE,
    FAULT_CONNECTION,     /* the server's, and this connection is of no more use */
    FAULT_SERVER,         /* wait and try again. It is a row's only if other rows go through */
    FAULT_TABLE,          /* likewise, but someone has to change the table or its grants */
    FAULT_EXHAUSTED,      /* the server has run out of something. Never a row's, even if other rows go through */
    FAULT_LOCK,           /* a lock wait or a deadlock */
    FAULT_TOO_MANY_LOCKS, /* the transaction is too large: try a smaller one */
    FAULT_TOO_SLOW,       /* the statement is too large: try a smaller one */
    FAULT_NO_PARTITION,   /* the row waits for one */
    FAULT_ROW_TRANSIENT,
    FAULT_ROW_PERMANENT,
} Fault;

/* The latest failure on the connection. `overran`: the statement had run for all of its statement_timeout. */
Fault pg_fault(const Pg *pg, bool overran);
/* Whether the latest failure came from a RAISE. */
bool pg_was_raised(const Pg *pg);

/* `routine` is the function of the server that reported the error. Unlike the message, it is never translated. */
Fault fault_of(const char *sqlstate, const char *routine, bool overran);
/* For an error that PL/pgSQL has caught. FAULT_SERVER where only the routine could tell. */
Fault fault_without_routine(const char *sqlstate, bool was_raised, bool names_constraint);

/* The code that users see. weir's own SQL refuses rows with codes of its own, to be told from a user's RAISE. */
const char *fault_shown_sqlstate(const char *sqlstate);
bool fault_is_rows(Fault fault);
/* A deadlock, a serialization failure or a cancel: once the transaction has rolled back, another may succeed at once.
 */
bool fault_needs_rollback(const char *sqlstate);
/* Whether a type's input function may give this code for a bad value. Those of extensions use nearly any. */
bool fault_may_be_bad_value(const char *sqlstate);
