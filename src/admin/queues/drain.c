/* Draining a queue: waits until the jobs accepted so far have left their lanes. */
#include "../operation.h"
#include "../parameters.h"
#include "lane_marks.h"
#include "util/text.h"

typedef struct {
    Micros timeout;
    Micros began_at; /* wall */
    LaneMarks marks;
    bool has_polled; /* the marks cover what other processes had stored in PostgreSQL */
} Drain;

static bool prepare_drain(Execution *exec, Error *err)
{
    Drain *drain = exec->state;
    Span name = span_of(exec->task->subject);
    exec->deadline += drain->timeout;
    drain->began_at = clock_wall();
    exec->awaited = queues_find(exec->context->process->queues, name);
    if (!exec->awaited)
        return error_set(err, ERROR_NOT_FOUND, "this process has no queue \"%s\"", text_excerpt(name).text);
    drain->marks = lane_marks_take(exec->awaited, &exec->arena);
    return true;
}

static bool has_drained(const Execution *exec)
{
    const Drain *drain = exec->state;
    return lane_marks_are_passed(&drain->marks) && !queue_is_blocked_by(exec->awaited, BLOCKED_BY_RECOVERY);
}

/* The jobs of a URL queue leave their lanes before they are sent. */
static bool has_sent_requests(const Execution *exec, Execution *reader)
{
    AUTO(QueueView) view = queue_view(exec->awaited);
    if (!view->settings || !view->settings->target.sends_requests)
        return true;
    SCOPED(DbCall) unsent = db_queue_call(NULL, "has_unsent_requests", exec->task->subject);
    db_arg(&unsent, "accepted_by", db_time(((Drain *)exec->state)->began_at));
    Error ignored;
    return exec_call(reader, &unsent, &ignored) && !db_get_bool(db_row(&unsent), "has_any");
}

/* Rows in the journal of a process that has gone will not drain by waiting. */
static void answer_drain(Execution *exec, Execution *reader, bool has_own_drained)
{
    SCOPED(DbCall) count = db_queue_call(NULL, "count_stranded_rows", exec->task->subject);
    Error ignored;
    int64_t stranded = exec_call(reader, &count, &ignored) ? db_get_int(db_row(&count), "total") : 0;
    cJSON *reply = cJSON_CreateObject();
    cJSON_AddBoolToObject(reply, "completed", has_own_drained && !stranded);
    if (stranded)
        json_add_integer(reply, "stranded", stranded);
    exec_answer(exec, 200, reply);
}

static void mark_shared_lanes(Execution *exec, Execution *reader, bool *has_polled)
{
    Drain *drain = exec->state;
    if (drain->has_polled)
        return;
    loan_take_shared(&reader->loan);
    *has_polled = *has_polled || maintenance_poll_store(exec->context->maintenance, &(Error){0});
    drain->has_polled = *has_polled;
    if (drain->has_polled)
        drain->marks = lane_marks_take(exec->awaited, &exec->arena);
}

/* Only positions that were read since a drain began count: a failover may have set them back. */
static bool poll_drains(Execution *const *execs, size_t count, Error *err)
{
    bool has_polled = false, has_asked = false, is_synced = false;
    for (size_t i = 0; i < count; i++) {
        Execution *exec = execs[i];
        bool others_may_write = queue_is_shared(exec->awaited);
        if (others_may_write)
            mark_shared_lanes(exec, execs[0], &has_polled);
        if (!has_asked && (others_may_write || has_drained(exec))) {
            has_asked = true;
            loan_take_shared(&execs[0]->loan);
            Maintenance *maintenance = exec->context->maintenance;
            is_synced = count == 1 ? maintenance_sync_queue(maintenance, exec->awaited, err)
                                   : maintenance_sync_positions(maintenance, err);
        }
        bool completed = has_drained(exec) &&
                         (is_synced || !((Drain *)exec->state)->marks.count || exec->is_last_chance) &&
                         has_sent_requests(exec, execs[0]);
        if (completed || exec->is_last_chance)
            answer_drain(exec, execs[0], completed);
    }
    return true;
}

static const Setting DRAIN_PARAMETERS[] = {{PARAMETER(Drain, timeout, SETTING_SECONDS), "30", .max = MAX_REQUEST_WAIT},
                                           {0}};
const Operation DRAIN_QUEUE = {DRAIN_PARAMETERS, sizeof(Drain), prepare_drain, .poll = poll_drains};
