/* Adds the values of `returning` to reports on jobs. */
#pragma once

#include "../operation.h"
#include "db/returned.h"

typedef VECTOR(ReturnedRow) ReturnedRows;

/* The stored values of some jobs. Name those with db_append_returned_job on `chunks`, and then read them. */
typedef struct {
    DbCall chunks;
    ReturnedRows rows; /* by job and row */
} ReturnedValues;

ReturnedValues returned_values_open(void);
bool returned_values_read(ReturnedValues *values, Execution *exec, Error *err);
void returned_values_free(ReturnedValues *values);
DEFINE_SCOPED(ReturnedValues, returned_values_free)

/* These add `returned` to a printed report. False for a job whose values were never kept, or are not all there now. */
bool returned_add_to_reply(const ReturnedValues *values, const JobFacts *job, Buffer *reply);
/* For a job that wrote no row. If it never reached its table, nothing was kept of it. */
void returned_add_nulls(uint32_t rows, Buffer *reply);
