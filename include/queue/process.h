/* The parts that all threads of a process share. Each guards its own state. */
#pragma once

#include "auth/link_key.h"
#include "pg/address.h"
#include "queue/queues.h"
#include "util/budget.h"

typedef struct LiveConfig LiveConfig;
typedef struct StateWriter StateWriter;

typedef struct {
    bool takes_posts, has_workers;
} ProcessRoles;

typedef struct {
    char name[96]; /* of this run, in the weir schema: host, process id and a random part */
    LiveConfig *config;
    Stores *stores;
    StateWriter *state_writer;
    Queues *queues;
    PgAddress *database;
    ProcessRoles roles;
    CommitListeners commit_listeners;

    Wakeup work;          /* for the scheduler: there may be work */
    Wakeup progress;      /* for maintenance: there is more work to look for, or output to store */
    Wakeup awaited_batch; /* for the poll of waiting clients: a batch has ended in a queue that clients wait on */
    /*
     * The id in weir.installation, once the schema is found in order. No batch runs before, or against another.
     * Queues are blocked for a new id before it shows here, so read it before you ask whether a queue is blocked.
     */
    _Atomic int64_t installation;
    _Atomic Micros posted_at;     /* monotonic: when a store was last given jobs */
    atomic_bool reaches_database; /* maintenance has its connection */
    atomic_bool refuses_posts;    /* it is stopping */
    Budget replies;
    LinkKey link_key;
} Process;

/* Opens the stores, every configured queue, and every other queue that has a journal. */
Process *process_open(Config *config, ProcessRoles roles, Error *err);
void process_close(Process *process);
/* Adds, changes and retires queues. After a failure the old settings still hold. One thread at a time. */
bool process_reload(Process *process, Config *config, Error *err);

/* A new reference to the configuration as it now stands. */
Config *process_config(const Process *process);
/* Takes no lock; grows with each reload. */
uint64_t process_config_version(const Process *process);

/*
 * Makes `*share` cover a reply of this size, until it is called with 0. Replies may take half as much memory as
 * body_budget gives requests. Fails with ERROR_FULL; `err` may be NULL.
 */
bool process_cover_reply(Process *process, size_t *share, size_t size, Error *err);
