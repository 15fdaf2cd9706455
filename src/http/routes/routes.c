/* The table of routes, and the search in it. */
#include "routes.h"

#include "handlers.h"

/*
 * The first match counts. access.c checks the permission, and any queue that the request names. A route that lists
 * things, or finds one by its id, leaves out those for which token_has_queue is false.
 */
static const Route ROUTES[] = {
    {"POST", "/v1/queues/{queue}/rows", ACCESS_POSTER, rows_handle, .admit = rows_admit},
    {"GET", "/v1/jobs", ACCESS_READER, admin_routes_handle, &LIST_JOBS},
    {"GET", "/v1/jobs/{id}", ACCESS_FOLLOWER, admin_routes_handle, &GET_JOB},
    {"DELETE", "/v1/jobs/{id}", ACCESS_CONTROLLER, admin_routes_handle, &CANCEL_JOB},
    {"POST", "/v1/jobs/{id}/release", ACCESS_CONTROLLER, admin_routes_handle, &RELEASE_JOB},
    {"GET", "/v1/queues", ACCESS_READER, admin_routes_handle, &LIST_QUEUES},
    {"GET", "/v1/queues/{queue}", ACCESS_READER, admin_routes_handle, &GET_QUEUE},
    {"POST", "/v1/queues/{queue}/drain", ACCESS_CONTROLLER, admin_routes_handle, &DRAIN_QUEUE},
    {"POST", "/v1/queues/{queue}/pause", ACCESS_CONTROLLER, admin_routes_handle, &PAUSE_QUEUE},
    {"POST", "/v1/queues/{queue}/resume", ACCESS_CONTROLLER, admin_routes_handle, &RESUME_QUEUE},
    {"POST", "/v1/queues/{queue}/purge", ACCESS_CONTROLLER, admin_routes_handle, &PURGE_QUEUE},
    {"GET", "/v1/queues/{queue}/history", ACCESS_READER, admin_routes_handle, &GET_HISTORY},
    {"GET", "/v1/history", ACCESS_READER, admin_routes_handle, &GET_HISTORY},
    {"GET", "/v1/queues/{queue}/failed", ACCESS_READER, admin_routes_handle, &LIST_FAILED},
    {"DELETE", "/v1/queues/{queue}/failed", ACCESS_CONTROLLER, admin_routes_handle, &FORGET_FAILED},
    {"GET", "/v1/queues/{queue}/failed/summary", ACCESS_READER, admin_routes_handle, &SUMMARIZE_FAILED},
    {"POST", "/v1/queues/{queue}/failed/retry", ACCESS_CONTROLLER, admin_routes_handle, &RETRY_FAILED},
    {"PUT", "/v1/queues/{queue}/failed/{id}", ACCESS_CONTROLLER, admin_routes_handle, &FIX_FAILED},
    {"GET", "/v1/categories", ACCESS_READER, admin_routes_handle, &LIST_CATEGORIES},
    {"GET", "/v1/categories/{name}", ACCESS_READER, admin_routes_handle, &GET_CATEGORY},
    {"PUT", "/v1/categories/{name}", ACCESS_ADMIN, admin_routes_handle, &PUT_CATEGORY},
    {"DELETE", "/v1/categories/{name}", ACCESS_ADMIN, admin_routes_handle, &DELETE_CATEGORY},
    {"GET", "/v1/workers", ACCESS_READER, admin_routes_handle, &LIST_WORKERS},
    {"POST", "/v1/workers/restart", ACCESS_ADMIN, admin_routes_handle, &RESTART_WORKERS},
    {"POST", "/v1/groups", ACCESS_PRIVATE_POSTER, admin_routes_handle, &CREATE_GROUP},
    {"GET", "/v1/groups/{id}", ACCESS_FOLLOWER, admin_routes_handle, &GET_GROUP},
    {"POST", "/v1/groups/{id}/close", ACCESS_PRIVATE_POSTER, admin_routes_handle, &CLOSE_GROUP},
    {"GET", "/v1/calls", ACCESS_READER, admin_routes_handle, &LIST_CALLS},
    {"DELETE", "/v1/calls", ACCESS_CONTROLLER, admin_routes_handle, &DROP_CALLS},
    {"POST", "/v1/calls/retry", ACCESS_CONTROLLER, admin_routes_handle, &RETRY_CALLS},
    {"GET", "/v1/schedules", ACCESS_READER, admin_routes_handle, &LIST_SCHEDULES},
    {"GET", "/v1/sources", ACCESS_READER, admin_routes_handle, &LIST_SOURCES},
    {"POST", "/v1/sources/{name}/try", ACCESS_CONTROLLER, source_trial_handle, .admit = source_trial_admit},
    {"GET", "/metrics", ACCESS_METRICS, admin_routes_handle, &GET_METRICS},
    {"GET", "/healthz", ACCESS_ANYONE, pages_health},
    {"GET", "/readyz", ACCESS_ANYONE, pages_readiness},
    {"GET", "/openapi.json", ACCESS_READER, openapi_handle},
    {"GET", "/", ACCESS_ANYONE, pages_dashboard},
    {"GET", "/dashboard/{file}", ACCESS_ANYONE, pages_dashboard},
    {0},
};

static bool path_matches(const char *pattern, const char *path, Span *variables)
{
    for (int i = 0; i < ROUTE_MAX_VARIABLES; i++)
        variables[i] = (Span){0};
    for (; *pattern; pattern++) {
        if (*pattern != '{') {
            if (*pattern != *path++)
                return false;
            continue;
        }
        *variables = span_between(path, strchrnul(path, '/'));
        if (!variables->size)
            return false;
        path += variables++->size;
        pattern = strchr(pattern, '}');
    }
    return !*path;
}

const Route *route_find(const char *method, const char *path, Span variables[ROUTE_MAX_VARIABLES])
{
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (const Route *route = ROUTES; route->method; route++)
        if (strcmp(route->method, method) == 0 && path_matches(route->path, path, variables))
            return route;
    return NULL;
}

const char *route_queue(const Route *route, const char *const variables[ROUTE_MAX_VARIABLES])
{
    return span_begins_with(span_of(route->path), SPAN("/v1/queues/{queue}")) ? variables[0] : NULL;
}

void route_list_methods(const char *path, Buffer *out)
{
    Span variables[ROUTE_MAX_VARIABLES];
    for (const Route *route = ROUTES; route->method; route++)
        if (path_matches(route->path, path, variables))
            buffer_printf(out, "%s, %s", route->method, strcmp(route->method, "GET") == 0 ? "HEAD, " : "");
    if (out->size)
        buffer_add_text(out, "OPTIONS");
}
