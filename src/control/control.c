#include "control/control.h"

#include "steps.h"
#include "util/system.h"
#include "waits.h"

#include <poll.h>

#define LONGEST_START (2 * SECOND)
#define LAST_WORDS_PATIENCE SECOND

struct Control {
    Upkeep upkeep;
    Errands errands;
    Waits waits;
    Mailbox mailbox;
    Bell started;
    pthread_t thread;
    atomic_bool hurried, stopping;
};

static void admit_tasks(Control *control)
{
    Letters letters = mailbox_collect(&control->mailbox);
    for (Letter *letter; (letter = letters_take(&letters));) {
        Task *task = (Task *)letter;
        if (waits_take(task->kind))
            waits_admit(&control->waits, &control->upkeep, task);
        else
            steps_admit(&control->errands, &control->upkeep, task);
    }
}

static void sleep_until(Control *control, Micros deadline)
{
    Bell *progress = queues_progress_bell(control->upkeep.queues);
    struct pollfd bells[] = {{control->mailbox.bell.fd, POLLIN}, {progress->fd, POLLIN}};
    poll(bells, COUNT_OF(bells), clock_poll_timeout(deadline));
    if (bells[0].revents)
        bell_clear(&control->mailbox.bell);
    if (bells[1].revents) {
        bell_clear(progress);
        waits_stir(&control->waits);
        upkeep_stir(&control->upkeep);
    }
}

static void *run(void *argument)
{
    Control *control = argument;
    Upkeep *upkeep = &control->upkeep;
    while (!control->stopping) {
        Micros upkeep_at = upkeep_run(upkeep);
        if (upkeep->has_looked || link_has_failed(upkeep->link))
            bell_ring(&control->started);
        admit_tasks(control);
        bool steered = false;
        Micros step_at = steps_run(&control->errands, upkeep, control->hurried, &steered);
        if (steered)
            waits_stir(&control->waits);
        Micros waits_at = waits_run(&control->waits, upkeep, control->hurried);
        sleep_until(control, steered ? 0 : MIN(upkeep_at, MIN(step_at, waits_at)));
    }
    link_set_patience(upkeep->link, LAST_WORDS_PATIENCE);
    heartbeat_send(upkeep, true);
    return NULL;
}

Control *control_start(Queues *queues, Pool *pool)
{
    Control *control = NEW(Control);
    mailbox_open(&control->mailbox);
    bell_open(&control->started);
    Upkeep *upkeep = &control->upkeep;
    upkeep->queues = queues;
    upkeep->pool = pool;
    upkeep->link = link_open(queues, &control->mailbox.bell);
    upkeep->desk = desk_start(queues, pool, upkeep->link, &control->mailbox.bell);
    upkeep_open(upkeep);
    control->thread = system_thread("control", run, control);
    bell_wait(&control->started, clock_steady() + LONGEST_START);
    return control;
}

void control_hurry(Control *control)
{
    control->hurried = true;
    bell_ring(&control->mailbox.bell);
}

void control_stop(Control *control)
{
    control->stopping = true;
    bell_ring(&control->mailbox.bell);
    pthread_join(control->thread, NULL);
    desk_stop(control->upkeep.desk);
    link_close(control->upkeep.link);
    upkeep_close(&control->upkeep);
    VECTOR_FREE(&control->errands);
    VECTOR_FREE(&control->waits.list);
    bell_close(&control->started);
    mailbox_close(&control->mailbox);
    free(control);
}

void control_submit(Control *control, Task *task)
{
    if (desk_takes(task->kind))
        desk_submit(control->upkeep.desk, task);
    else
        mailbox_post(&control->mailbox, &task->letter);
}

bool control_has_looked(const Control *control)
{
    return control->upkeep.has_looked;
}
