/* Takes one bounded pruning step at a time. */
#include "pruner.h"

#include "util/log.h"

#define MAX_INTERVAL (5 * SECOND)
#define MIN_INTERVAL (500 * MILLISECOND)
/* Before a step that has more to do runs again. */
#define SHORT_PAUSE (20 * MILLISECOND)
enum { ROWS_PER_STEP = 2000, FAILURES_TO_SHOW = 3 };

static const char *const FUNCTIONS[PRUNE_STEPS] = {
    "prune_counts",   "prune_lanes", "prune_commands", "prune_gaps",   "prune_processes", "prune_groups",
    "prune_outcomes", "prune_calls", "prune_keys",     "prune_failed", "prune_returned",  "prune_deleted_keys",
};

void pruner_postpone(Pruner *pruner, Micros delay)
{
    for (size_t i = 0; i < PRUNE_STEPS; i++)
        pruner->steps[i].pace.run_at = clock_steady() + delay;
}

static void explain(const Pruner *pruner, size_t index, Error *problem)
{
    *problem = pruner->steps[index].error;
    error_prefix(problem, "the weir schema is growing, because the step %s keeps failing", FUNCTIONS[index]);
}

static void show_failures(const Pruner *pruner, StatusCache *cache)
{
    Error problem = {0};
    for (size_t i = 0; i < PRUNE_STEPS && !problem.kind; i++)
        if (pruner->steps[i].failures >= FAILURES_TO_SHOW)
            explain(pruner, i, &problem);
    status_cache_set_problem(cache, problem.kind ? problem.message : NULL);
}

static void add_retentions(DbCall *call, const Config *config)
{
    VECTOR_EACH (queue, &config->queues)
        if (queue->failed_retention) {
            db_append(call, "queues", db_text(queue->name));
            db_append(call, "retentions", db_interval(queue->failed_retention));
        }
}

static void run_step(Pruner *pruner, size_t index, const Context *context)
{
    const ServerConfig *server = &context->config->server;
    PruneStep *step = &pruner->steps[index];
    Micros began = clock_steady();
    Pg *pg = context_pg(context, &step->error);
    SCOPED(DbCall) call = db_call(pg, FUNCTIONS[index]);
    db_arg(&call, "history", db_interval(server->history));
    db_arg(&call, "retain", db_interval(server->retain));
    db_arg(&call, "max_rows", db_int(ROWS_PER_STEP));
    if (strcmp(FUNCTIONS[index], "prune_failed") == 0)
        add_retentions(&call, context->config);
    bool ran = pg && db_run(&call, &step->error);
    shared_pg_check(context->connection);

    if (ran) {
        step->failures = 0;
    } else if (shared_pg_is_up(context->connection) && ++step->failures == FAILURES_TO_SHOW) {
        Error problem;
        explain(pruner, index, &problem);
        log_warning("%s", error_for_log(&problem).text);
    }
    if (ran && db_get_bool(db_row(&call), "more"))
        step->pace = (Pace){clock_steady() + SHORT_PAUSE};
    else
        pace_note_idle_run(&step->pace, context, began, MAX(MIN(MAX_INTERVAL, server->history), MIN_INTERVAL));
}

static size_t earliest_step(const Pruner *pruner)
{
    size_t earliest = 0;
    for (size_t i = 1; i < PRUNE_STEPS; i++)
        earliest = pruner->steps[i].pace.run_at < pruner->steps[earliest].pace.run_at ? i : earliest;
    return earliest;
}

Micros pruner_run(Pruner *pruner, const Context *context, StatusCache *cache)
{
    size_t index = earliest_step(pruner);
    if (clock_steady() >= pruner->steps[index].pace.run_at) {
        run_step(pruner, index, context);
        show_failures(pruner, cache);
    }
    return pruner->steps[earliest_step(pruner)].pace.run_at;
}
