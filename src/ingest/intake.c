#include "intake.h"

#include "util/text.h"

Intake *intake_new(Queues *queues)
{
    Intake *intake = NEW(Intake);
    intake->queues = queues;
    intake->decoder = decoder_new();
    return intake;
}

static void inlet_clear(Inlet *inlet)
{
    if (inlet->binder)
        binder_free(inlet->binder);
    if (inlet->view)
        queue_view_unref(inlet->view);
    buffer_free(&inlet->stored_defaults);
    *inlet = (Inlet){.queue = inlet->queue};
}

void intake_free(Intake *intake)
{
    VECTOR_EACH (inlet, &intake->inlets)
        inlet_clear(inlet);
    VECTOR_FREE(&intake->inlets);
    VECTOR_FREE(&intake->writers);
    decoder_free(intake->decoder);
    arena_free(&intake->row_arena);
    free(intake);
}

void intake_flush(Intake *intake)
{
    bells_ring(&intake->writers);
}

static void inlet_renew(Inlet *inlet)
{
    inlet_clear(inlet);
    inlet->view = queue_view(inlet->queue);
    const QueueConfig *settings = inlet->view->settings;
    if (!settings)
        return;
    inlet->spool = queue_spool(inlet->queue, settings->store);
    if (inlet->view->table)
        inlet->binder = binder_new(inlet->view->table, settings);
    inlet->defaults = settings->job;
    /* Left out of the job, so that a change to the queue's retries reaches the jobs that wait. */
    inlet->defaults.max_attempts = 0;
    inlet->defaults.backoff = (Durations){0};
    job_options_encode(&inlet->defaults, &inlet->stored_defaults);
}

static Inlet *inlet_of(Intake *intake, Queue *queue)
{
    VECTOR_EACH (inlet, &intake->inlets)
        if (inlet->queue == queue)
            return inlet;
    VECTOR_PUSH(&intake->inlets, (Inlet){.queue = queue});
    return VECTOR_LAST(&intake->inlets);
}

static void *no_such_queue(Span name, Error *err)
{
    error_set(err, ERROR_NOT_FOUND, "there is no queue \"%s\"; a queue needs a [queue] section or --table",
              text_excerpt(name).text);
    return NULL;
}

Inlet *intake_inlet(Intake *intake, Queue *queue, Error *err)
{
    Inlet *inlet = inlet_of(intake, queue);
    if (!inlet->view || inlet->view->version != queue_version(queue))
        inlet_renew(inlet);
    return inlet->view->settings ? inlet : no_such_queue(span_of(queue_name(queue)), err);
}

Queue *intake_find(Intake *intake, Span name, Error *err)
{
    Queue *queue = queues_find(intake->queues, name);
    if (!queue)
        return no_such_queue(name, err);
    return intake_inlet(intake, queue, err) ? queue : NULL;
}

bool intake_has_room(Intake *intake, Queue *queue, Error *err)
{
    const Inlet *inlet = intake_inlet(intake, queue, err);
    return inlet && (spool_accepts(inlet->spool, err) ||
                     (err->kind == ERROR_FULL && inlet->view->settings->when_full == FULL_DROP));
}
