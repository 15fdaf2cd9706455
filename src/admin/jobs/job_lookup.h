/* Looks jobs up, and makes the replies about them. */
#pragma once

#include "../operation.h"

typedef struct {
    JobFacts facts;
    bool
        skip_if_still_queued; /* set by the caller, for a local job: leave it unread while it still waits in its lane */
    bool is_read;
    JobState state;
} JobLookup;

typedef VECTOR(JobLookup *) JobLookups;

/* Starts a look-up with what this process knows. `queue` is the job's, if the caller knows that a lane here has it. */
JobLookup job_lookup_open(const Execution *exec, JobId id, Queue *queue);
/* Likewise for the task's subject. Fails with ERROR_NOT_FOUND if that cannot be a job's id. */
bool job_lookup_open_subject(const Execution *exec, JobLookup *lookup, Error *err);

/* At most two statements for all. The texts in the facts live in the arena. */
bool job_lookups_read(Execution *exec, JobLookup *const *lookups, size_t count, Arena *arena, Error *err);

/* Whether the job is unknown, but may have been accepted a moment ago by a process that has yet to report it. */
bool job_lookup_may_appear(const Execution *exec, const JobLookup *lookup);
/* Fails if the job is unknown, is past `history`, or is in a queue that the token may not use. */
bool job_lookup_check(const JobLookup *lookup, const TokenConfig *token, Error *err);

/* Adds the members of the job's report, but for the errors of its rows. */
void job_lookup_describe(const JobLookup *lookup, cJSON *report);
/* An array with the report on each job, as GET /v1/jobs/{id} gives it. */
cJSON *job_lookups_report(Execution *exec, JobLookup *const *lookups, size_t count, Error *err);
