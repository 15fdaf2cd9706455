/* Spools in a temporary directory, and what a front end and a worker would do with it. */
#pragma once

#include "store/spool.h"

#include "../run.h"

enum { RIG_MAX_QUEUES = 16 };

typedef struct {
    char home[256];
    Path data_dir;
    char url[64];
    pid_t redis_server;
    Config config;
    RedisConfig server;
    StoreKind kind;
    SpoolLimits limits;
    Stores *stores;
    Pg *pg; /* these three are for STORE_POSTGRES */
    PgAddress *address;
    QueueConfig queue;
    size_t queues; /* how many are opened */
    Spool *spools[RIG_MAX_QUEUES];
    Spool *spool; /* the one that the functions below use: at first, the first */
    Wakeup work;
    Mailbox mailbox;
    Jobs jobs;
    LaneInfos lanes;
    Error err;
} Rig;

extern Rig rig;

/* For tests that each begin with rig_set_up. */
TCase *rig_tests(void);

/* Makes the directory, and for STORE_REDIS starts a server. */
void rig_set_up(StoreKind kind);
bool rig_open(void);
void rig_close(void);
void rig_reopen(void);

typedef struct {
    Append append;
    Error failure;
    Buffer body;
} Post;

/* A body that tells its serial, and differs all along from that of any other. */
void rig_body(uint64_t serial, size_t size, Buffer *out);
uint64_t rig_serial(const Job *job);
/* Makes the append, for `rig.spool`. */
void rig_prepare(Post *post, uint64_t serial, uint32_t rows, size_t size);
/* False if it was refused at once. The first leaves it to rig_flush, which sends those of all queues together. */
bool rig_append(Post *post, uint64_t serial, uint32_t rows, size_t size);
void rig_flush(void);
bool rig_send(Post *post, uint64_t serial, uint32_t rows, size_t size);
void rig_await(size_t posts);
/* Waits for the answer: the lane, or 0 with the reason in `rig.err`. */
LaneId rig_post(uint64_t serial, uint32_t rows, size_t size);

/* Refreshes `rig.lanes`, and returns their count. */
size_t rig_list_lanes(void);
/* Zero if there is no such lane. */
LaneInfo rig_lane(LaneId id);
/* Reads the lane from `from` to its tail, as "0 1 lost(2) 4". */
const char *rig_serials(LaneId id, LaneOffset from);
/* For the first time. It also tells PostgreSQL, if that is the store. */
void rig_advance(LaneId lane, Position position);
/* Moves every lane's position to its tail. */
void rig_drain(void);

/* Calls `visit` for each file below the directory. */
void rig_each_file(const char *directory, void (*visit)(const char *path, off_t size));
int64_t rig_disk_used(void);
void rig_remove_tree(const char *directory);

#define EVENTUALLY(condition)                                                                                          \
    for (Micros deadline = clock_monotonic() + 20 * SECOND; !(condition);                                              \
         wakeup_wait(&rig.work, clock_monotonic() + 2000))                                                             \
    ck_assert_msg(clock_monotonic() < deadline, "never true: %s", #condition)
