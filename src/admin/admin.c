/* The admin thread's loop, and the wiring of its parts. */
#include "admin/admin.h"

#include "jobs/waits.h"
#include "status_thread.h"
#include "steps.h"
#include "util/system.h"

#include <poll.h>

#define MAX_START_WAIT (2 * SECOND)

struct Admin {
    AdminContext context;
    StatusThread *status;
    Steps steps;
    Waits waits;
    Mailbox mailbox;
    Wakeup started;
    pthread_t thread;
    atomic_bool ends_waits, stopping;
};

static void admit_tasks(Admin *admin)
{
    MessageList messages = mailbox_collect(&admin->mailbox);
    for (Message *message; (message = message_list_take(&messages));) {
        PendingCall *call = call_new(&admin->context, (Task *)message);
        if (call && call->task->operation->poll)
            waits_add(&admin->waits, call);
        else if (call)
            steps_add(&admin->steps, call);
    }
}

static void sleep_until(Admin *admin, Micros deadline)
{
    Process *process = admin->context.process;
    struct pollfd wakeups[] = {
        {admin->mailbox.wakeup.fd, POLLIN}, {process->progress.fd, POLLIN}, {process->awaited_batch.fd, POLLIN}};
    poll(wakeups, COUNT_OF(wakeups), clock_poll_timeout(deadline));
    if (wakeups[0].revents)
        wakeup_clear(&admin->mailbox.wakeup);
    if (wakeups[1].revents) {
        wakeup_clear(&process->progress);
        waits_reset_backoff(&admin->waits);
        maintenance_reset_backoff(admin->context.maintenance);
    }
    if (wakeups[2].revents) {
        wakeup_clear(&process->awaited_batch);
        waits_reset_backoff(&admin->waits);
    }
}

static void *run(void *argument)
{
    Admin *admin = argument;
    const AdminContext *context = &admin->context;
    while (!admin->stopping) {
        Micros maintenance_at = maintenance_run(context->maintenance);
        if (maintenance_has_polled(context->maintenance) || shared_pg_has_failed(context->connection))
            wakeup_signal(&admin->started);
        admit_tasks(admin);
        bool affected_workers = false;
        Micros steps_at = steps_run(&admin->steps, admin->ends_waits, &affected_workers);
        if (affected_workers)
            waits_reset_backoff(&admin->waits);
        Micros waits_at = waits_run(&admin->waits, admin->ends_waits);
        shared_pg_check(context->connection);
        sleep_until(admin, affected_workers ? 0 : MIN(maintenance_at, MIN(steps_at, waits_at)));
    }
    return NULL;
}

Admin *admin_start(Process *process, Pool *pool)
{
    AUTO(Config) config = process_config(process);
    Admin *admin = NEW(Admin);
    mailbox_open(&admin->mailbox);
    wakeup_open(&admin->started);
    Wakeup *wakeup = &admin->mailbox.wakeup;
    SharedPg *connection = shared_pg_open(process->database, config->server.auto_migrate, wakeup);
    admin->status = status_thread_start(process, pool, connection, wakeup);
    Maintenance *maintenance = maintenance_new(process, pool, connection, status_thread_cache(admin->status));
    admin->context = (AdminContext){process, connection, maintenance};
    admin->thread = system_thread("admin", run, admin);
    wakeup_wait(&admin->started, clock_steady() + MAX_START_WAIT);
    return admin;
}

void admin_end_waits(Admin *admin)
{
    admin->ends_waits = true;
    wakeup_signal(&admin->mailbox.wakeup);
}

void admin_stop(Admin *admin)
{
    admin->stopping = true;
    wakeup_signal(&admin->mailbox.wakeup);
    pthread_join(admin->thread, NULL);
    maintenance_free(admin->context.maintenance);
    status_thread_stop(admin->status);
    shared_pg_close(admin->context.connection);
    VECTOR_FREE(&admin->steps);
    VECTOR_FREE(&admin->waits.calls);
    wakeup_close(&admin->started);
    mailbox_close(&admin->mailbox);
    free(admin);
}

void admin_submit(Admin *admin, Task *task)
{
    if (task->operation->report)
        status_thread_submit(admin->status, task);
    else
        mailbox_post(&admin->mailbox, &task->message);
}

bool admin_has_polled(const Admin *admin)
{
    return maintenance_has_polled(admin->context.maintenance);
}
