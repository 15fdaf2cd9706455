/* Posts the chunks of one file in order, and follows their jobs to the end. */
#pragma once

#include "../client.h"
#include "checkpoint.h"
#include "progress.h"

typedef struct {
    uint64_t written, before;  /* in rows: by this run, and by an earlier one */
    uint64_t failed;           /* kept as failed rows */
    uint64_t checked, invalid; /* by a dry run, which learns of only the first invalid rows of each chunk */
    uint64_t lost;             /* expired or cancelled */
} RowCounts;

typedef struct {
    ApiClient *client;
    const char *target; /* with the parameters of the posts */
    Micros timeout;     /* how long to keep trying while weir does not answer */
    bool delayed;       /* the jobs have a delay, so post them all before waiting for any */
    ProgressLine *progress;
    SendCheckpoint *checkpoint;
    RowCounts counts;
} FileDelivery;

/* False if the file could not be sent to its end. Even then, `counts` has the rows of the jobs that were followed. */
bool delivery_run(FileDelivery *delivery, Chunker *chunker, Error *err);
/* Has weir check every chunk, and reports the invalid rows. The target must have dry_run. */
bool delivery_check(FileDelivery *delivery, Chunker *chunker, Error *err);
/* Fills in `quote` and `column_names` from the queue's settings, unless they are set. The target must have dry_run. */
bool delivery_fetch_csv_settings(FileDelivery *delivery, JobOptions *options, Arena *arena, Error *err);
/* Saves the checkpoint, or prints a note on why it cannot. */
void delivery_save_checkpoint(FileDelivery *delivery);
