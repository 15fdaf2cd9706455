/* Runs one assignment on the worker's connection, and reports to the queue what blocks it. */
#include "worker.h"

#include "metrics/metrics.h"
#include "requests/lease_exchange.h"

void worker_disconnect(Worker *worker)
{
    if (worker->pg)
        backends_disconnect(worker->slot, TAKE(worker->pg));
    worker->backend_pid = 0;
}

bool worker_reconnect(Worker *worker)
{
    if (worker->pg && !pg_answers(worker->pg, SECOND))
        worker_disconnect(worker);
    Error ignored;
    if (!worker->pg)
        worker->pg = backends_connect(worker->backends, worker->abandon, &worker->slot, &ignored);
    return worker->pg;
}

void worker_note_backend(Worker *worker, int pid)
{
    worker->backend_pid = pid;
    backend_slot_use(worker->slot, true, pid);
}

static void tell_queue(const Assignment *assignment, const Report *report)
{
    enum { QUIET_RETRIES = 3 };
    Queue *queue = assignment->queue;
    const Error *error = &report->error;
    if (report->status == BATCH_COMMITTED && queue_is_blocked_by(queue, BLOCKED_BY_BATCH))
        queue_set_blocked(queue, BLOCKED_BY_BATCH, NULL);
    if (report->status == BATCH_RETRY)
        log_debug("queue %s: a batch was rolled back (%s)", queue_name(queue), error->sqlstate);
    if (report->status != BATCH_BLOCKED &&
        (report->status != BATCH_RETRY || assignment->limits.work.failures < QUIET_RETRIES))
        return;
    if (!queue_is_blocked_by(queue, BLOCKED_BY_BATCH))
        log_warning("queue %s is blocked: %s; see `weir status`", queue_name(queue), error_for_log(error).text);
    Error reason = *error;
    if (*error->sqlstate)
        error_set(&reason, error->kind, "%s (%s)", error->message, error->sqlstate);
    queue_set_blocked(queue, BLOCKED_BY_BATCH, reason.message);
}

Report worker_run(Worker *worker, const Assignment *assignment)
{
    Report report = {BATCH_BLOCKED};
    if (!worker->pg)
        worker->pg = backends_connect(worker->backends, worker->abandon, &worker->slot, &report.error);
    if (worker->pg) {
        backend_slot_use(worker->slot, true, 0);
        if (assignment->sender)
            report = lease_exchange_run(worker->pg, assignment);
        else
            report = batch_run(worker->runner, worker->pg, assignment);
        backend_slot_use(worker->slot, false, 0);
        bool failed = report.status == BATCH_RETRY || report.status == BATCH_BLOCKED;
        metrics_add(METRIC_BATCH_RETRIES, failed);
        if (!pg_alive(worker->pg) ||
            (failed && *report.error.sqlstate && fault_of(report.error.sqlstate, NULL, false) == FAULT_CONNECTION))
            worker_disconnect(worker);
    }
    tell_queue(assignment, &report);
    return report;
}
