/* What the functions of jobs print, for their groups. */
#pragma once

#include "job/job.h"
#include "pg/pg.h"

typedef struct {
    Uuid group, job;
    uint32_t row, attempt, number; /* with the job, these name the line, so that it is kept once */
    bool flushed;
    char *text; /* owned by the list */
} OutputLine;

typedef VECTOR(OutputLine) Output;

/* Frees the lines from `count` on. */
void output_cut(Output *output, size_t count);
void output_free(Output *output);
DEFINE_SCOPED(Output, output_free)

bool ledger_add_output(Pg *pg, const Output *output, Error *err);
