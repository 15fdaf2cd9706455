/* A fixed-size table of recent jobs' names and delays. */
#include "ingest/recent_jobs.h"

#include <stdio.h>

/* A new job takes the place of whichever shares its slot. */
enum { SLOTS = 1 << 14 };

typedef struct {
    JobId id;
    RecentJob recent;
} JobSlot;

struct RecentJobs {
    pthread_mutex_t lock;
    JobSlot slots[SLOTS]; /* under lock */
};

RecentJobs *recent_jobs_new(void)
{
    RecentJobs *recent_jobs = NEW(RecentJobs);
    pthread_mutex_init(&recent_jobs->lock, NULL);
    return recent_jobs;
}

void recent_jobs_free(RecentJobs *recent_jobs)
{
    free(recent_jobs);
}

static JobSlot *slot_of(RecentJobs *recent_jobs, JobId id)
{
    return &recent_jobs->slots[((uint64_t)id.lane + id.number) % SLOTS];
}

void recent_jobs_add(RecentJobs *recent_jobs, const Post *post)
{
    const JobOptions *options = &post->options;
    const Job *job = &post->append.job;
    Micros delay = job_delay(options, job->accepted_at);
    if (!options->name && !delay)
        return;
    JobSlot slot = {job_id(post->append.lane, job)};
    if (options->name)
        snprintf(slot.recent.name, sizeof slot.recent.name, "%s", options->name);
    if (delay) /* a job that would expire first is due then, to be expired */
        slot.recent.run_at = job->accepted_at + MIN(delay, options->ttl ? options->ttl : NEVER);
    LOCKED(&recent_jobs->lock);
    *slot_of(recent_jobs, slot.id) = slot;
}

bool recent_jobs_find(RecentJobs *recent_jobs, JobId id, RecentJob *recent)
{
    LOCKED(&recent_jobs->lock);
    const JobSlot *slot = slot_of(recent_jobs, id);
    if (slot->id.lane != id.lane || slot->id.number != id.number)
        return false;
    *recent = slot->recent;
    return true;
}
