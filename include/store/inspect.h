/* Reads a data directory without changing or locking it. */
#pragma once

#include "store/spool.h"

/* A function may be NULL. */
typedef struct {
    void *context;
    /* An intact job. `written` goes by the position that the directory last noted. */
    void (*job)(void *context, const char *queue, LaneId lane, const Job *job, bool written);
    /* After its jobs. */
    void (*lane)(void *context, const char *queue, const LaneInfo *lane);
    /* What was found, and its cure. `harmful` if jobs are lost or cannot be read. */
    void (*finding)(void *context, bool harmful, const char *text);
} Inspector;

/* Walks one queue's journal, or with NULL all of them. Fails only if it cannot begin. */
bool inspect_data_dir(const char *path, const char *queue, const Inspector *inspector, Error *err);
