/* The step that gives a batch's rows to its target, and finds those that PostgreSQL refuses. */
#pragma once

#include "../batch/step.h"
#include "capture.h"

typedef struct {
    Written written;
    WriteFacts facts;
    Error error;         /* has a kind if it has kept the other rows from being written */
    bool must_roll_back; /* nothing may be committed */
} WriteResult;

/* Gives each row that is not written its outcome. `taken` has the batch's jobs from weir.jobs. */
WriteResult batch_write(const BatchContext *batch, const WaitingJobs *taken, Chunk *chunk, OutputCapture *capture);

/*
 * Checks deferred constraints now, and leaves each as it was declared. Only a rollback can do the second: SET
 * CONSTRAINTS ALL DEFERRED would also defer those that are INITIALLY IMMEDIATE.
 */
#define SQL_CHECK_CONSTRAINTS                                                                                          \
    "savepoint checking; set constraints all immediate; rollback to checking; release checking"
