/* One call of weir.store_append: a group of blocks from each spool that has jobs waiting. On the writer's thread. */
#pragma once

#include "../multi_queue.h"
#include "postgres.h"

typedef struct {
    Spool *spool;
    size_t slot;
    MessageList messages; /* empty once they have gone back */
    Block *block;
} SentBlock;

typedef struct {
    VECTOR(SentBlock) blocks;
    size_t bytes;
    DbCall call;
    MultiQueueBatch multi_queue; /* if it has any, the call stores all its blocks or none */
} AppendCall;

AppendCall append_call_open(const PostgresStore *store, Pg *pg);
void append_call_free(AppendCall *appends);
DEFINE_SCOPED(AppendCall, append_call_free)

bool append_call_is_full(const AppendCall *appends);
/* Takes appends that wait in the spool. */
void append_call_add(AppendCall *appends, Spool *spool);
/* After the call has succeeded: answers the appends. Those that met a claim wait again, and it then returns false. */
bool append_call_finish(AppendCall *appends);
/* Takes the batch. The call must get nothing else. */
void append_call_add_multi_queue(AppendCall *appends, MultiQueueBatch batch);
/* As append_call_finish, for such a call. Those that must be sent again are added to `again`. */
bool append_call_finish_multi_queue(AppendCall *appends, MessageList *again);
/* Sends back, as not stored, the appends that have not gone back yet. */
void append_call_fail(AppendCall *appends, const Error *err);
