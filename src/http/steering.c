/* The routes that control answers. */
#include "handlers.h"

#include "metrics/metrics.h"

void steering_relay(Request *request)
{
    Task *task = &request->task;
    if (task->kind == TASK_GROUP || task->kind == TASK_GROUP_CLOSE)
        request->loop->shared->group_news++;
    if (!task->status) {
        request_refuse(request, &task->error);
        return;
    }
    Reply *reply = &request->reply;
    buffer_free(&reply->body);
    reply->body = task->reply;
    task->reply = (Buffer){0};
    bool is_text = task->kind == TASK_METRICS && task->status == MHD_HTTP_OK;
    reply_begin(reply, task->status, is_text ? "text/plain; version=0.0.4; charset=utf-8" : NULL);
    reply_add_header(reply, "Cache-Control", "no-store");
    metrics_count_refusal(task->status);
}

void steering_handle(Request *request)
{
    Task *task = request_task(request, request->route->task, request->variables[0]);
    task->item = request->variables[1];
    task->parameters = request->parameters.items;
    task->parameter_count = request->parameters.count;
    task->body = buffer_span(&request->body);
    request_ask(request, steering_relay);
}
