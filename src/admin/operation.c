/* The life of a pending call, and what all operations use. */
#include "operation.h"

#include "parameters.h"
#include "util/text.h"

#include <assert.h>

PendingCall *call_new(const AdminContext *context, Task *task)
{
    const Operation *operation = task->operation;
    PendingCall *call = NEW(PendingCall);
    *call = (PendingCall){task, context, process_config(context->process), .began = clock_steady()};
    call->deadline = call->began;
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
    if (call->task->operation->free_state)
        call->task->operation->free_state(call->state);
    message_return(&call->task->message);
    config_unref(call->config);
    arena_free(&call->arena);
    free(call);
}

StepResult call_answer(PendingCall *call, int status, cJSON *reply)
{
    assert(!call->is_answered);
    call->is_answered = true;
    call->task->status = status;
    json_print(reply, &call->task->reply);
    cJSON_Delete(reply);
    return STEP_ANSWERED;
}

void call_fail(PendingCall *call, const Error *err)
{
    assert(!call->is_answered);
    call->is_answered = true;
    call->task->error = *err;
}

Pg *call_pg(PendingCall *call, Error *err)
{
    return shared_pg_use(call->context->connection, TRANSACTION_DURABLE, err);
}

bool call_run(PendingCall *call, DbCall *db, Error *err)
{
    db->pg = call_pg(call, err);
    return db->pg && db_run(db, err);
}

bool call_run_long(PendingCall *call, DbCall *db, Error *err)
{
    db->pg = shared_pg_use(call->context->connection, TRANSACTION_LONG, err);
    return db->pg && db_run(db, err);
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
