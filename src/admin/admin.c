/* The thread that runs maintenance, and the wiring of the others. */
#include "admin/admin.h"

#include "status_thread.h"
#include "util/system.h"
#include "waits.h"

#include <poll.h>

#define MAX_START_WAIT (2 * SECOND)

struct Admin {
    AdminContext context;
    SharedPg *connection;
    StatusThread *status;
    Pruner *pruner;
    Runner *runner;
    Waits *waits;
    Wakeup maintenance_due, started;
    pthread_t thread;
    atomic_bool stopping;
};

/* Returns the monotonic time at which more will be due. */
static Micros maintain(Admin *admin, bool has_progressed)
{
    Maintenance *maintenance = admin->context.maintenance;
    SCOPED(Loan) loan = {admin->context.lender, LOAN_URGENT};
    loan_take_shared(&loan);
    if (has_progressed)
        maintenance_reset_backoff(maintenance);
    Micros due_at = maintenance_run(maintenance);
    if (maintenance_has_polled(maintenance) || shared_pg_has_failed(admin->connection))
        wakeup_signal(&admin->started);
    if (has_progressed)
        wakeup_signal(&admin->context.process->awaited_batch);
    return due_at;
}

static void *run(void *argument)
{
    Admin *admin = argument;
    Wakeup *progress = &admin->context.process->progress;
    for (bool has_progressed = false; !admin->stopping;) {
        Micros due_at = maintain(admin, has_progressed);
        struct pollfd wakeups[] = {{admin->maintenance_due.fd, POLLIN}, {progress->fd, POLLIN}};
        poll(wakeups, COUNT_OF(wakeups), clock_poll_timeout(due_at));
        if (wakeups[0].revents)
            wakeup_clear(&admin->maintenance_due);
        if ((has_progressed = wakeups[1].revents))
            wakeup_clear(progress);
    }
    return NULL;
}

Admin *admin_start(Process *process, Pool *pool)
{
    AUTO(Config) config = process_config(process);
    Admin *admin = NEW(Admin);
    wakeup_open(&admin->maintenance_due);
    wakeup_open(&admin->started);
    admin->connection = shared_pg_open(process->database, config->server.auto_migrate, &admin->maintenance_due);
    admin->status = status_thread_start(process, pool, admin->connection, &admin->maintenance_due);
    StatusCache *cache = status_thread_cache(admin->status);
    Lender *lender = lender_new(process, pool, admin->connection);
    admin->pruner = pruner_start(process, lender, admin->connection, cache);
    admin->context =
        (AdminContext){process, lender, maintenance_new(process, pool, admin->connection, cache, admin->pruner)};
    admin->runner = runner_new();
    admin->waits = waits_start(&admin->context, admin->runner);
    admin->thread = system_thread("maintenance", run, admin);
    wakeup_wait(&admin->started, clock_monotonic() + MAX_START_WAIT);
    return admin;
}

void admin_end_waits(Admin *admin)
{
    admin->context.stopping = true;
    lender_halt(admin->context.lender);
    wakeup_signal(&admin->context.process->awaited_batch);
}

void admin_stop(Admin *admin)
{
    waits_stop(admin->waits);
    runner_free(admin->runner);
    admin->stopping = true;
    wakeup_signal(&admin->maintenance_due);
    pthread_join(admin->thread, NULL);
    pruner_stop(admin->pruner);
    lender_free(admin->context.lender);
    maintenance_free(admin->context.maintenance);
    status_thread_stop(admin->status);
    shared_pg_close(admin->connection);
    wakeup_close(&admin->started);
    wakeup_close(&admin->maintenance_due);
    free(admin);
}

void admin_submit(Admin *admin, Task *task)
{
    if (task->operation->report)
        status_thread_submit(admin->status, task);
    else
        waits_submit(admin->waits, task);
}

bool admin_has_polled(const Admin *admin)
{
    return maintenance_has_polled(admin->context.maintenance);
}
