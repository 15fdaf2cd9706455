/* One thread with its own libmicrohttpd daemon and its own clients. */
#pragma once

#include "auth/jwt_cache.h"
#include "certificate.h"
#include "listener.h"
#include "shared.h"

#include <sys/queue.h>

typedef struct Checker Checker;
typedef struct Client Client;
typedef struct Lookup Lookup;
typedef struct Request Request;

/* That a group took posts a moment ago. */
typedef struct {
    Uuid group;
    const TokenConfig *token; /* only compared */
    uint64_t groups_ended_version;
    Micros until;
} OpenGroup;

/* The look-ups that requests wait for, by a hash of their job's lane. */
typedef struct {
    LIST_HEAD(, Lookup) list;
    LaneId lane; /* of the latest commit */
    uint64_t next_job;
} LookupBucket;

/* Only its own thread touches it, apart from the mailbox and the atomic fields. */
typedef struct {
    Shared *shared;
    pthread_t thread;
    struct MHD_Daemon *daemon;
    Mailbox mailbox;
    CommitListener listener;
    atomic_bool stopping;
    atomic_int storing; /* requests whose jobs are on their way into a store */

    Micros now; /* monotonic, at the start of this iteration */
    Config *config;
    uint64_t config_version;
    Intake *intake;
    Checker *checker; /* or NULL */
    OpenGroup open_groups[16];

    LIST_HEAD(, Client) clients;
    LookupBucket lookups[64];
    Micros lookups_due_at;    /* monotonic */
    Certificate *certificate; /* for new connections */
    int arrivals;             /* connections added since the last MHD_run */
    Request *spare;           /* a list of those that can be used again */
    size_t spare_count;
    size_t requests; /* in flight, with or without a client */
    bool parked;     /* in this iteration, a request has waited without being suspended */
    bool progress;   /* this iteration has left work for the next */

    JwtCache jwt_cache;
} HttpLoop;

HttpLoop *loop_start(Shared *shared, Error *err);
/* Any thread. Takes over the descriptor, the reference, and one count in `connections`. */
void loop_adopt(HttpLoop *loop, int fd, const SocketAddress *peer, Certificate *certificate);
/* Has it answer what is in flight, and end. Nothing is adopted afterwards. */
void loop_finish(HttpLoop *loop);
/* Waits for that end. */
void loop_free(HttpLoop *loop);
