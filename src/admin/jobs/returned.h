/* Adds the values of `returning` to reports on jobs. */
#pragma once

#include "job_lookup.h"

typedef struct {
    const JobFacts *facts;
    cJSON *report;
} ReportedJob;

/* One statement for all. A job whose values were never kept, or are not all there any more, gets no `returned`. */
bool returned_add_to_reports(PendingCall *call, const ReportedJob *jobs, size_t count, Error *err);
/* For a job that wrote no row. If it never reached its table, nothing was kept of it. */
void returned_default_to_nulls(cJSON *report, uint32_t rows);
