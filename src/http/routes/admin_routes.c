/* Hands the admin routes to their operations, and relays the answers. */
#include "handlers.h"
#include "metrics/metrics.h"

void admin_routes_relay(Request *request)
{
    Task *task = &request->task;
    if (task->shows_group)
        request->loop->shared->groups_ended_version++;
    if (!task->status) {
        request_refuse(request, &task->error);
        return;
    }
    Reply *reply = &request->reply;
    buffer_free(&reply->body);
    reply->body = task->reply;
    reply->share = task->reply_share;
    task->reply = (Buffer){0};
    task->reply_share = 0;
    reply_begin(reply, task->status, task->content_type);
    reply_add_header(reply, "Cache-Control", "no-store");
    metrics_count_refusal(task->status);
}

void admin_routes_handle(Request *request)
{
    Task *task = request_task(request, request->route->operation, request->variables[0]);
    task->user = request->to_source.user;
    task->item = request->variables[1];
    task->parameters = request->parameters.items;
    task->parameter_count = request->parameters.count;
    task->body = buffer_span(&request->body);
    request_ask(request, admin_routes_relay);
}
