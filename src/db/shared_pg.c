/* Keeps the shared connection open. The connector thread hands each new one over, and sleeps until it is dropped. */
#include "db/shared_pg.h"

#include "db/backend.h"
#include "db/schema.h"
#include "metrics/metrics.h"
#include "shared_pg.sql.h"
#include "util/log.h"
#include "util/system.h"

/* A little more than the statement_timeout in SQL_SHARED_SETTINGS. */
#define CALL_TIMEOUT (4500 * MILLISECOND)
#define LONG_CALL_TIMEOUT (30500 * MILLISECOND) /* likewise, for SQL_LONG_TIMEOUT */
#define FIRST_PAUSE (50 * MILLISECOND)
#define MAX_PAUSE (500 * MILLISECOND)

struct SharedPg {
    PgAddress *address;
    Backend last_backend; /* the connector's */
    bool has_connected;   /* the connector's */
    Wakeup *changed;
    Wakeup reconnect;
    pthread_t connector;
    atomic_bool auto_migrate, closing, up, failed, superseded;
    _Atomic(Pg *) opened; /* on its way from the connector to the user */
    Pg *pg;               /* the user's */
    Micros timeout;       /* the user's */

    pthread_mutex_t lock;
    Error why_down; /* under lock */
};

static void close_pg(Pg *pg)
{
    if (pg)
        metrics_add(METRIC_DB_CONNECTIONS, -1);
    pg_close(pg);
}

static void note_failure(SharedPg *connection, const Error *err)
{
    bool is_new;
    {
        LOCKED(&connection->lock);
        is_new = strcmp(connection->why_down.message, err->message) != 0;
        connection->why_down = *err;
    }
    if (is_new && !connection->closing)
        log_warning("%s", error_for_log(err).text);
    connection->superseded = strcmp(err->sqlstate, SQLSTATE_OTHER_BUILD) == 0;
    connection->failed = true;
}

/* The last connection was given up, but its backend may not have noticed. */
static bool replace_backend(SharedPg *connection, Pg *pg, Error *err)
{
    Backend last = connection->last_backend;
    SCOPED(DbCall) end_last = db_call(pg, "watch_backends");
    db_append_backend(&end_last, last, true);
    return (!last.pid || last.started_at == NEVER || db_run(&end_last, err)) &&
           db_identify_backend(pg, &connection->last_backend, err);
}

static Pg *open_pg(SharedPg *connection, Error *err)
{
    Pg *pg = pg_address_connect(connection->address, &connection->closing, err);
    if (!pg)
        return NULL;
    metrics_add(METRIC_DB_CONNECTIONS, 1);
    if ((connection->auto_migrate ? schema_migrate(pg, !connection->has_connected, err) : schema_check(pg, err)) &&
        replace_backend(connection, pg, err)) {
        connection->has_connected = true;
        pg_on_late(pg, pg_cancel_once, pg);
        return pg;
    }
    close_pg(pg);
    return NULL;
}

static void *run_connector(void *argument)
{
    SharedPg *connection = argument;
    for (Micros pause = FIRST_PAUSE; !connection->closing;) {
        Error err;
        Pg *pg = open_pg(connection, &err);
        if (pg)
            connection->opened = pg;
        else
            note_failure(connection, &err);
        wakeup_signal(connection->changed);
        if (pg) {
            while (!connection->closing && (connection->opened || connection->up))
                wakeup_wait(&connection->reconnect, NEVER);
            pause = FIRST_PAUSE;
        }
        if (!connection->closing)
            wakeup_wait(&connection->reconnect, clock_monotonic() + pause);
        pause = MIN(2 * pause, MAX_PAUSE);
    }
    return NULL;
}

SharedPg *shared_pg_open(PgAddress *address, bool auto_migrate, Wakeup *changed)
{
    SharedPg *connection = NEW(SharedPg);
    *connection = (SharedPg){address, .changed = changed, .timeout = CALL_TIMEOUT, .auto_migrate = auto_migrate};
    pthread_mutex_init(&connection->lock, NULL);
    error_set(&connection->why_down, ERROR_DATABASE, "PostgreSQL has not answered yet");
    wakeup_open(&connection->reconnect);
    connection->connector = system_thread("connector", run_connector, connection);
    return connection;
}

void shared_pg_close(SharedPg *connection)
{
    connection->closing = true;
    wakeup_signal(&connection->reconnect);
    pthread_join(connection->connector, NULL);
    close_pg(connection->opened);
    close_pg(connection->pg);
    wakeup_close(&connection->reconnect);
    pthread_mutex_destroy(&connection->lock);
    free(connection);
}

void shared_pg_set_auto_migrate(SharedPg *connection, bool auto_migrate)
{
    connection->auto_migrate = auto_migrate;
}

bool shared_pg_is_up(const SharedPg *connection)
{
    return connection->up;
}

bool shared_pg_has_failed(const SharedPg *connection)
{
    return connection->failed;
}

bool shared_pg_is_superseded(const SharedPg *connection)
{
    return !connection->up && connection->superseded;
}

bool shared_pg_why_down(SharedPg *connection, Error *err)
{
    LOCKED(&connection->lock);
    return error_set(err, ERROR_DATABASE, "%s", connection->why_down.message);
}

bool shared_pg_take_new(SharedPg *connection)
{
    if (!connection->opened)
        return false;
    connection->pg = connection->opened;
    connection->up = true;
    connection->opened = NULL;
    if (atomic_exchange(&connection->failed, false))
        log_info("connected to PostgreSQL");
    LOCKED(&connection->lock);
    error_set(&connection->why_down, ERROR_DATABASE, "the connection to PostgreSQL is being opened");
    return true;
}

void shared_pg_set_timeout(SharedPg *connection, Micros timeout)
{
    connection->timeout = timeout;
}

/* A new connection finds the writable server, and makes or checks the schema again. */
static bool needs_new_connection(const Error *err)
{
    static const char *const CODES[] = {"25006", "3F000", "42P01", "42883", "08P01", SQLSTATE_OTHER_BUILD};
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (strcmp(err->sqlstate, CODES[i]) == 0)
            return true;
    return false;
}

void shared_pg_check(SharedPg *connection)
{
    Error err;
    if (!connection->pg || !pg_take_error(connection->pg, &err) ||
        (pg_alive(connection->pg) && !needs_new_connection(&err)))
        return;
    note_failure(connection, &err);
    close_pg(TAKE(connection->pg));
    connection->up = false;
    wakeup_signal(&connection->reconnect);
}

#define BEGIN_ANY_BUILD DB_BEGIN, SQL_SHARED_SETTINGS
#define BEGIN BEGIN_ANY_BUILD, SCHEMA_CHECK_BUILD
#define BEGIN_SNAPSHOT "begin isolation level repeatable read read only", SQL_SHARED_SETTINGS, SCHEMA_CHECK_BUILD

static const char *const SHORT_PRELUDES[][6] = {
    [TRANSACTION_DURABLE] = {BEGIN, SQL_COMMIT_WITH_SYNC},
    [TRANSACTION_NO_SYNC] = {BEGIN, SQL_COMMIT_WITHOUT_SYNC},
    [TRANSACTION_SNAPSHOT] = {BEGIN_SNAPSHOT},
};
static const char *const LONG_PRELUDES[][6] = {
    [TRANSACTION_DURABLE] = {BEGIN, SQL_COMMIT_WITH_SYNC, SQL_LONG_TIMEOUT},
    [TRANSACTION_NO_SYNC] = {BEGIN, SQL_COMMIT_WITHOUT_SYNC, SQL_LONG_TIMEOUT},
    [TRANSACTION_SNAPSHOT] = {BEGIN_SNAPSHOT, SQL_LONG_TIMEOUT},
};

Pg *shared_pg_use(SharedPg *connection, TransactionKind kind, Error *err)
{
    shared_pg_check(connection);
    if (!connection->pg) {
        shared_pg_why_down(connection, err);
        return NULL;
    }
    pg_set_auto_transaction(connection->pg, SHORT_PRELUDES[kind]);
    pg_set_timeout(connection->pg, connection->timeout);
    return connection->pg;
}

void db_use_for_long_steps(Pg *pg, TransactionKind kind)
{
    pg_set_auto_transaction(pg, LONG_PRELUDES[kind]);
    pg_set_timeout(pg, LONG_CALL_TIMEOUT);
}

void db_use_for_stable_calls(Pg *pg)
{
    static const char *const PRELUDE[] = {BEGIN_ANY_BUILD, SQL_COMMIT_WITH_SYNC, SQL_LONG_TIMEOUT, NULL};
    pg_set_auto_transaction(pg, PRELUDE);
    pg_set_timeout(pg, LONG_CALL_TIMEOUT);
}

bool error_is_lock_wait(const Error *err)
{
    return strcmp(err->sqlstate, "55P03") == 0 || strcmp(err->sqlstate, "40P01") == 0;
}
