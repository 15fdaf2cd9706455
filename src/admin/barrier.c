/* Narrows the list of batches that were running at first to those that still are. */
#include "barrier.h"

static bool is_running(const DbCall *running, const char *transaction)
{
    DB_EACH_ROW (row, running)
        if (strcmp(db_get_text(row, "transaction"), transaction) == 0)
            return true;
    return false;
}

bool barrier_update(Barrier *barrier, Execution *exec, Error *err)
{
    SCOPED(DbCall) running = db_queue_call(NULL, "running_batches", barrier->queue);
    db_arg(&running, "lane_id", db_int(barrier->lane));
    if (!exec_call(exec, &running, err))
        return false;
    size_t count = 0;
    if (barrier->transactions) {
        for (size_t i = 0; i < barrier->count; i++)
            if (is_running(&running, barrier->transactions[i]))
                barrier->transactions[count++] = barrier->transactions[i];
    } else {
        barrier->transactions = arena_zeroed(&exec->arena, db_row_count(&running) + 1, sizeof(char *));
        DB_EACH_ROW (row, &running)
            barrier->transactions[count++] = db_copy_text(row, "transaction", &exec->arena);
    }

    barrier->count = count;
    return true;
}
