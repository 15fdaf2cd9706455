/* What every part of maintenance works with. Each keeps its own state apart from this. */
#pragma once

#include "maintenance/maintenance.h"

typedef struct {
    Process *process;
    Pool *pool; /* or NULL */
    SharedPg *connection;
    Config *config;
} Context;

/* The shared connection, for work that is simply done again if a crash loses it. */
static inline Pg *context_pg(const Context *context, Error *err)
{
    return shared_pg_use(context->connection, TRANSACTION_NO_SYNC, err);
}

/* When each periodic task is next due. Zero is now. */
typedef struct {
    Micros run_at; /* monotonic */
    Micros took;   /* the last time */
} Pace;

/*
 * For work that has just ended. Work that keeps being slow, as it is while an old transaction keeps dead rows, is put
 * off so that it takes about a two-hundredth of the time.
 */
static inline void pace_note_run(Pace *pace, Micros took, Micros interval)
{
    enum { TIME_SHARE = 200 };
    Micros stretched = MIN(MIN(took, pace->took) * TIME_SHARE, MINUTE);
    *pace = (Pace){clock_monotonic() + MAX(interval, stretched), took};
}

/* The same, for work that began at a monotonic time, and that a raised idle_max makes less frequent. */
static inline void pace_note_idle_run(Pace *pace, const Context *context, Micros began, Micros interval)
{
    pace_note_run(pace, clock_monotonic() - began, MAX(interval, context->config->server.idle_max));
}
