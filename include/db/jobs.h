/* What PostgreSQL knows of a job. */
#pragma once

#include "db/call.h"
#include "job/state.h"

/* Adds a job to a call of read_jobs or find_moved_jobs. */
void db_append_job(DbCall *call, JobId id);
/* From a row of read_jobs. It keeps the job's id, and the queue of one that is local. */
void db_get_job_facts(DbRow row, Arena *arena, JobFacts *facts);
