/* One request, from its headers until its reply is sent and its message is back. Only its loop's thread touches it,
 * except while the checker has its body. */
#pragma once

#include "../routes/routes.h"
#include "client.h"
#include "reply.h"

#define JOBS_PATH "/v1/jobs/"

typedef struct Endpoint Endpoint;

/* Either replies or sends a message. */
typedef void Step(Request *request);
/* Work on the body that any thread may do. It uses that thread's intake, and nothing of the request's loop or client.
 */
typedef void Check(Request *request, Intake *intake);

/* Of the search for a token where a source's `token` says it is. */
typedef enum { TOKEN_NOT_SOUGHT, TOKEN_AWAITS_BODY, TOKEN_SOUGHT } TokenSearch;

/* What one of several sources that share the request's path has made of it. */
typedef struct {
    const SourceConfig *source;
    Queue *queue;
    Post post;
    bool is_repeat, is_sent;
    FirstJob job; /* its lane is 0 if there is none */
    JobState state;
    Task task; /* with `wait`: how the job ended */
} RequestPart;

struct Request {
    HttpLoop *loop;
    Client *client; /* NULL once the connection has closed; then no step runs */
    Request *next_spare;

    Head head;
    RequestIds ids;
    const char *method; /* belongs to the connection */
    Micros began;       /* monotonic */
    const Route *route;
    const char *variables[ROUTE_MAX_VARIABLES];
    VECTOR(Parameter) parameters; /* without `token`. Only for a source can a name come twice */
    VECTOR(Parameter) headers;    /* all of them, if a source needs them */
    SourceRequest to_source;      /* its `source` is NULL for other routes */
    const TokenConfig *token;     /* NULL: the caller is not confined */
    const char *token_name;       /* for the log: also of one that was refused, and of admin_token */
    Config *config;               /* held for the token and the source */
    Span query_token;
    TokenSearch token_search;
    SentToken sent_token;
    const char *stale_jwks_url; /* its keys must be refreshed before the caller can be admitted */
    size_t key_refreshes;
    Arena arena;

    Buffer body;
    uint64_t received; /* bytes of the body, also those that were discarded */
    size_t budget_share;

    Step *next_step; /* set while a message is away */
    Micros suspend_at;
    Task task;
    Check *check; /* for the checker */
    const Endpoint *endpoint;
    Queue *queue;
    Post post;
    FirstJob job; /* that the reply is about; its lane is 0 if there is none */
    bool is_repeat, is_storing, is_waiter;
    bool rows_are_valid, table_refreshed, is_verified;
    uint64_t groups_ended_version; /* as it was before the group was checked */
    VECTOR(RequestPart) parts;     /* none unless its path is shared */
    size_t part_index;
    DecodedBody decoded;
    size_t more_messages; /* that must come back before the one for `next_step` */
    Micros waits_until;   /* monotonic */
    char location[sizeof JOBS_PATH + UUID_LENGTH];

    Reply reply;
    const Error *refusal; /* in the arena; NULL unless it was refused */
    bool is_dropped;      /* by a full queue */
    bool is_logged;
};

Request *request_new(HttpLoop *loop, Client *client);
/* The connection is done with it. It lives on while its message is away. */
void request_release(Request *request);
void requests_free_spare(HttpLoop *loop);

/* Keeps the configuration that its token and its source point into, even across a reload. */
void request_hold_config(Request *request);

/* Charges body_budget for this many bytes in all, or refuses the request. */
bool request_cover(Request *request, size_t size);
/* Frees the body early, for a request that will wait long. */
void request_drop_body(Request *request);

/* Addresses a message that the caller is about to send, and names the step for its return. */
void request_await(Request *request, Message *message, Step *next);
/* Counts the request among those whose jobs are on their way into a store, until its message is back. */
void request_set_storing(Request *request, bool is_storing);
/* Counts it among those that wait for a commit in its queue, or in those of its parts. */
void request_set_waiter(Request *request, bool is_waiter);
/* Clears `request->task` for a new question, which the caller completes. */
Task *request_task(Request *request, const Operation *operation, const char *subject);
/* Sends that task to the admin module. */
void request_ask(Request *request, Step *next);
/* Its message is back. */
void request_continue(Request *request);

/* Replies with a problem. */
void request_refuse(Request *request, const Error *err);
void request_refuse_rows(Request *request, const Error *err, Span row_errors);
