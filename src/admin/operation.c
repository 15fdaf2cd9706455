/* The life of an execution, and what all operations use. */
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

Execution *exec_new(const AdminContext *context, Task *task)
{
    const Operation *operation = task->operation;
    Execution *exec = NEW(Execution);
    *exec = (Execution){task, context, process_config(context->process), .began = clock_monotonic()};
    exec->deadline = exec->began;
    exec->loan = (Loan){context->lender, operation->is_long ? LOAN_LONG : LOAN_SHORT};
    exec->state = arena_zeroed(&exec->arena, 1, operation->state_size + 1);
    Error err;
    if (parameters_read_query(task, operation->parameters, exec->state, &exec->arena, &err) &&
        (!operation->prepare || operation->prepare(exec, &err)))
        return exec;
    exec_fail(exec, &err);
    exec_finish(exec);
    return NULL;
}

void exec_finish(Execution *exec)
{
    assert(exec->is_answered);
    loan_end(&exec->loan);
    message_return(&exec->task->message);
    config_unref(exec->config);
    arena_free(&exec->arena);
    free(exec);
}

bool exec_reserve(Execution *exec, size_t bytes, Error *err)
{
    return process_cover_reply(exec->context->process, &exec->task->reply_share, bytes, err);
}

bool exec_answer(Execution *exec, int status, cJSON *reply)
{
    assert(!exec->is_answered);
    if (!reply)
        return false;
    Task *task = exec->task;
    exec->is_answered = true;
    task->status = status;
    json_print(reply, &task->reply);
    cJSON_Delete(reply);
    Error err;
    if (task->reply.size > task->reply_share && !exec_reserve(exec, task->reply.size, &err))
        exec_fail(exec, &err);
    return true;
}

void exec_fail(Execution *exec, const Error *err)
{
    exec->is_answered = true;
    exec->task->status = 0;
    exec->task->error = *err;
    task_free_reply(exec->task, exec->context->process);
}

Pg *exec_pg(Execution *exec, Error *err)
{
    return loan_pg(&exec->loan, TRANSACTION_DURABLE, err);
}

bool exec_call_all(Execution *exec, DbCall *const *calls, size_t count, Error *err)
{
    do {
        Pg *pg = exec_pg(exec, err);
        if (!pg)
            return false;
        for (size_t i = 0; i < count; i++)
            if (calls[i])
                calls[i]->pg = pg;
        if (db_run_all(calls, count, err))
            return true;
    } while (exec->loan.kind != LOAN_URGENT && exec_pause_for_lock(exec, err));
    return false;
}

bool exec_call(Execution *exec, DbCall *db, Error *err)
{
    return exec_call_all(exec, &db, 1, err);
}

bool exec_next_step(Execution *exec)
{
    loan_end(&exec->loan);
    exec->deadline = MAX(exec->deadline, clock_monotonic() + STALL_TIMEOUT);
    exec->pause = 0;
    return !exec->context->stopping;
}

static bool sleep_if_time_is_left(Execution *exec, Micros time)
{
    loan_end(&exec->loan);
    if (exec->context->stopping || clock_monotonic() >= exec->deadline)
        return false;
    usleep((useconds_t)time);
    return true;
}

bool exec_pause(Execution *exec)
{
    exec->pause = MIN(exec->pause + PAUSE_STEP, MAX_PAUSE);
    return sleep_if_time_is_left(exec, exec->pause);
}

bool exec_pause_for_lock(Execution *exec, const Error *err)
{
    return error_is_lock_wait(err) && sleep_if_time_is_left(exec, PAUSE_AFTER_LOCK);
}

void exec_add_token_queues(const Execution *exec, DbCall *db)
{
    static const char *ALL[] = {"*"};
    Names queues = exec->task->token ? exec->task->token->queues : (Names){ALL, COUNT_OF(ALL)};
    for (size_t i = 0; i < queues.count; i++)
        db_append(db, "token_queues", db_text(queues.items[i]));
}

bool exec_check_queue(Execution *exec, Error *err)
{
    return exec_check_queue_named(exec, exec->task->subject, err);
}

bool exec_check_queue_named(Execution *exec, const char *queue, Error *err)
{
    Span name = span_of(queue);
    if (queues_find(exec->context->process->queues, name))
        return true;
    if (config_name_is_valid(name)) {
        SCOPED(DbCall) known = db_queue_call(NULL, "knows_queue", name.data);
        if (!exec_call(exec, &known, err))
            return false;
        if (db_get_bool(db_row(&known), "is_known"))
            return true;
    }
    return error_set(err, ERROR_NOT_FOUND, "there is no queue \"%s\"", text_excerpt(name).text);
}
