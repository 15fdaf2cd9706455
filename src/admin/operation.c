/* The life of a pending call, and what all operations use. */
#include "operation.h"

#include "parameters.h"
#include "util/text.h"

#include <assert.h>
#include <unistd.h>

#define PAUSE_STEP (2 * MILLISECOND)
#define MAX_PAUSE (50 * MILLISECOND)
#define PAUSE_AFTER_LOCK (100 * MILLISECOND)

void task_free_reply(Task *task, Process *process)
{
    buffer_free(&task->reply);
    process_cover_reply(process, &task->reply_share, 0, NULL);
}

PendingCall *call_new(const AdminContext *context, Task *task)
{
    const Operation *operation = task->operation;
    PendingCall *call = NEW(PendingCall);
    *call = (PendingCall){task, context, process_config(context->process), .began = clock_steady()};
    call->deadline = call->began;
    call->loan = (Loan){context->lender, operation->is_long ? LOAN_LONG : LOAN_SHORT};
    call->state = arena_zeroed(&call->arena, 1, operation->state_size + 1);
    Error err;
    if (parameters_read_query(task, operation->parameters, call->state, &call->arena, &err) &&
        (!operation->prepare || operation->prepare(call, &err)))
        return call;
    call_fail(call, &err);
    call_finish(call);
    return NULL;
}

void call_finish(PendingCall *call)
{
    assert(call->is_answered);
    loan_end(&call->loan);
    message_return(&call->task->message);
    config_unref(call->config);
    arena_free(&call->arena);
    free(call);
}

bool call_reserve(PendingCall *call, size_t bytes, Error *err)
{
    return process_cover_reply(call->context->process, &call->task->reply_share, bytes, err);
}

bool call_answer(PendingCall *call, int status, cJSON *reply)
{
    assert(!call->is_answered);
    if (!reply)
        return false;
    Task *task = call->task;
    call->is_answered = true;
    task->status = status;
    json_print(reply, &task->reply);
    cJSON_Delete(reply);
    Error err;
    if (task->reply.size > task->reply_share && !call_reserve(call, task->reply.size, &err))
        call_fail(call, &err);
    return true;
}

void call_fail(PendingCall *call, const Error *err)
{
    call->is_answered = true;
    call->task->status = 0;
    call->task->error = *err;
    task_free_reply(call->task, call->context->process);
}

Pg *call_pg(PendingCall *call, Error *err)
{
    return loan_pg(&call->loan, TRANSACTION_DURABLE, err);
}

bool call_run_all(PendingCall *call, DbCall *const *calls, size_t count, Error *err)
{
    do {
        Pg *pg = call_pg(call, err);
        if (!pg)
            return false;
        for (size_t i = 0; i < count; i++)
            if (calls[i])
                calls[i]->pg = pg;
        if (db_run_all(calls, count, err))
            return true;
    } while (call->loan.kind != LOAN_URGENT && call_pause_for_lock(call, err));
    return false;
}

bool call_run(PendingCall *call, DbCall *db, Error *err)
{
    return call_run_all(call, &db, 1, err);
}

bool call_next_step(PendingCall *call)
{
    loan_end(&call->loan);
    call->deadline = MAX(call->deadline, clock_steady() + STALL_TIMEOUT);
    call->pause = 0;
    return !call->context->stopping;
}

static bool sleep_if_time_is_left(PendingCall *call, Micros time)
{
    loan_end(&call->loan);
    if (call->context->stopping || clock_steady() >= call->deadline)
        return false;
    usleep((useconds_t)time);
    return true;
}

bool call_pause(PendingCall *call)
{
    call->pause = MIN(call->pause + PAUSE_STEP, MAX_PAUSE);
    return sleep_if_time_is_left(call, call->pause);
}

bool call_pause_for_lock(PendingCall *call, const Error *err)
{
    return error_is_lock_wait(err) && sleep_if_time_is_left(call, PAUSE_AFTER_LOCK);
}

void call_add_token_queues(const PendingCall *call, DbCall *db)
{
    static const char *ALL[] = {"*"};
    Names queues = call->task->token ? call->task->token->queues : (Names){ALL, COUNT_OF(ALL)};
    for (size_t i = 0; i < queues.count; i++)
        db_append(db, "token_queues", db_text(queues.items[i]));
}

bool call_check_queue(PendingCall *call, Error *err)
{
    return call_check_queue_named(call, call->task->subject, err);
}

bool call_check_queue_named(PendingCall *call, const char *queue, Error *err)
{
    Span name = span_of(queue);
    if (queues_find(call->context->process->queues, name))
        return true;
    if (config_name_is_valid(name)) {
        SCOPED(DbCall) known = db_call(NULL, "knows_queue");
        db_arg(&known, "queue_name", db_text(name.data));
        if (!call_run(call, &known, err))
            return false;
        if (db_get_bool(db_row(&known), "is_known"))
            return true;
    }
    return error_set(err, ERROR_NOT_FOUND, "there is no queue \"%s\"", text_excerpt(name).text);
}
