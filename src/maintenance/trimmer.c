/* The thread that trims. */
#include "trimmer.h"

#include "util/system.h"

/* Older positions may have been undone by a failover, and the jobs before them may be needed again. */
#define MAX_POSITION_AGE (2 * SECOND)

typedef struct {
    SpoolsToTrim spools;
    Micros history, deadline;
} TrimRequest;

struct Trimmer {
    pthread_t thread;
    Wakeup wakeup;
    atomic_bool stopping;

    pthread_mutex_t lock;
    TrimRequest request; /* under lock */
};

/* Frees nothing: returns the request that it replaces. */
static TrimRequest exchange_request(Trimmer *trimmer, TrimRequest request)
{
    LOCKED(&trimmer->lock);
    TrimRequest old = trimmer->request;
    trimmer->request = request;
    return old;
}

static void *run(void *argument)
{
    Trimmer *trimmer = argument;
    for (size_t next = 0; !trimmer->stopping; wakeup_wait(&trimmer->wakeup, NEVER)) {
        TrimRequest request = exchange_request(trimmer, (TrimRequest){0});
        /* It goes on where it ran out of time, so that a slow spool starves no other. */
        for (size_t i = 0; i < request.spools.count && clock_monotonic() < request.deadline; i++)
            spool_trim(request.spools.items[next++ % request.spools.count], request.history);
        VECTOR_FREE(&request.spools);
    }
    return NULL;
}

Trimmer *trimmer_start(void)
{
    Trimmer *trimmer = NEW(Trimmer);
    pthread_mutex_init(&trimmer->lock, NULL);
    wakeup_open(&trimmer->wakeup);
    trimmer->thread = system_thread("trimmer", run, trimmer);
    return trimmer;
}

void trimmer_stop(Trimmer *trimmer)
{
    trimmer->stopping = true;
    wakeup_signal(&trimmer->wakeup);
    pthread_join(trimmer->thread, NULL);
    VECTOR_FREE(&trimmer->request.spools);
    wakeup_close(&trimmer->wakeup);
    pthread_mutex_destroy(&trimmer->lock);
    free(trimmer);
}

void trimmer_request(Trimmer *trimmer, SpoolsToTrim spools, Micros history)
{
    TrimRequest old = exchange_request(trimmer, (TrimRequest){spools, history, clock_monotonic() + MAX_POSITION_AGE});
    VECTOR_FREE(&old.spools);
    wakeup_signal(&trimmer->wakeup);
}
