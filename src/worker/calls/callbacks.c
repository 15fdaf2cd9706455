/* Runs the due calls of one SQL callback in a transaction, each under a savepoint. */
#include "callbacks.h"

#include "../write/write.h"
#include "call_payload.h"
#include "metrics/attempts.h"
#include "pg/fault.h"

#include <inttypes.h>

static bool call_function(Pg *pg, const CallbackConfig *callback, const char *worker, Call *call, Error *err)
{
    SCOPED(Buffer) rows = {0};
    SCOPED(Buffer) info = {0};
    int64_t staged = 0;
    for (uint32_t offset = 0; (offset = call_add_rows(call, offset, &rows)); rows.size = 0)
        if (!db_stage_call_rows(pg, ++staged, buffer_span(&rows), err))
            return false;
    call_add_info(call, worker, &info);
    return db_run_call(pg, call, callback->function, staged, buffer_span(&rows), buffer_span(&info), err);
}

/* False if the transaction cannot go on. A call that fails by its own fault uses an attempt. */
static bool run_call(Pg *pg, const CallbackConfig *callback, const char *worker, Call *call, Error *err)
{
    SCOPED(Buffer) sql = {0};
    buffer_printf(&sql, "savepoint attempt; set local statement_timeout = %" PRId64, callback->timeout / MILLISECOND);
    Micros began = clock_steady();
    metrics_begin_attempt(ATTEMPT_OF_CALLBACK, callback->name);
    bool ran = pg_run(pg, buffer_text(&sql), NULL, err) && call_function(pg, callback, worker, call, err) &&
               pg_run(pg, SQL_CHECK_CONSTRAINTS "; release attempt; set local statement_timeout = 0", NULL, err);
    metrics_end_attempt(ATTEMPT_OF_CALLBACK, callback->name, attempt_result(ran, pg_alive(pg)), clock_steady() - began);
    if (ran)
        return true;

    call->signals = false;
    Fault fault = pg_fault(pg, clock_steady() - began >= callback->timeout);
    /* An error that may be this call's own counts against it, or the call would stand before the others for ever. */
    bool is_servers = fault == FAULT_LOCK || fault == FAULT_EXHAUSTED || fault == FAULT_TOO_MANY_LOCKS ||
                      (fault == FAULT_SERVER && fault_needs_rollback(err->sqlstate));
    if (fault == FAULT_CONNECTION || (is_servers && !pg_was_raised(pg)))
        return false;
    Error detail;
    error_set(&detail, ERROR_DATABASE, "%s: %s", err->sqlstate, err->message);
    return pg_run(pg, "rollback to attempt; release attempt", NULL, err) &&
           call_record_failure(pg, callback, call, detail.message, 0, err);
}

static bool run_calls(Pg *pg, const CallbackConfig *callback, const char *category, const char *worker, Calls *calls,
                      Error *err)
{
    SCOPED(Arena) arena = {0};
    CallChoice choice = {callback->name, category, MAX_SAVEPOINTS, NEVER};
    if (!db_begin_calls(pg, err) || !db_take_calls(pg, &choice, &arena, calls, err))
        return false;
    Micros deadline = clock_steady() + BATCH_TIME_BUDGET / 4;
    for (size_t i = 0; i < calls->count; i++) {
        if (!run_call(pg, callback, worker, &calls->items[i], err))
            return false;
        if (clock_steady() > deadline)
            calls->count = i + 1;
    }
    return db_commit_calls(pg, calls, err);
}

Report callbacks_run(Pg *pg, const Assignment *assignment, const Config *config, const char *worker)
{
    const CallbackConfig *callback = config_callback(config, assignment->callback.text);
    if (!callback || !callback->function)
        return (Report){BATCH_EMPTY};
    Report report = {0};
    Calls calls = {0};
    pg_set_timeout(pg, callback->timeout + TIMEOUT_MARGIN);
    if (!run_calls(pg, callback, assignment->waiting_category.text, worker, &calls, &report.error))
        report.status = BATCH_RETRY;
    else
        report.status = calls.count ? BATCH_COMMITTED : BATCH_EMPTY;
    report.leaves_work = report.status == BATCH_COMMITTED;
    pg_rollback(pg);
    VECTOR_FREE(&calls);
    return report;
}
