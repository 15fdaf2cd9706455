/*
 * The name and the delay of recent jobs, as far as a fixed space can tell. Any thread.
 * PostgreSQL learns them only when a worker meets the job, which is never while its queue is paused.
 */
#pragma once

#include "ingest/post.h"

typedef struct Labels Labels;

typedef struct {
    char name[JOB_LONGEST_NAME + 1]; /* empty if it has none */
    Micros run_at;                   /* 0 if it has no delay */
} Label;

Labels *labels_new(void);
void labels_free(Labels *labels);
/* For a post that has been stored. */
void labels_remember(Labels *labels, const Post *post);
bool labels_recall(Labels *labels, JobId id, Label *label);
