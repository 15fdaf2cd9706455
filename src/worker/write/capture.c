/* Assigns the server's notices to the rows whose function printed them. */
#include "capture.h"

#include <stdio.h>

#define SQLSTATE_NEXT_ROW "WR020"
#define SQLSTATE_FLUSH "WR021"

/* Twice what a group keeps, so that the database sees the excess and marks the cut. */
enum { MAX_BYTES_FOR_GROUP = 2 << 20 };

typedef struct {
    Uuid group;
    size_t bytes;
} Usage;

struct OutputCapture {
    FlushHandler on_flush;
    void *context;
    Output output;
    VECTOR(Usage) usage;
    size_t kept; /* lines from before the last mark */

    const TargetRow *rows;
    size_t count;
    OutputLine next; /* for the row that is running; its group is empty if nothing is kept */
};

OutputCapture *capture_new(FlushHandler on_flush, void *context)
{
    OutputCapture *capture = NEW(OutputCapture);
    *capture = (OutputCapture){on_flush, context};
    return capture;
}

void capture_free(OutputCapture *capture)
{
    output_free(&capture->output);
    VECTOR_FREE(&capture->usage);
    free(capture);
}

static size_t *bytes_of(OutputCapture *capture, const Uuid *group)
{
    VECTOR_EACH (usage, &capture->usage)
        if (strcmp(usage->group.text, group->text) == 0)
            return &usage->bytes;
    VECTOR_PUSH(&capture->usage, (Usage){*group});
    return &VECTOR_LAST(&capture->usage)->bytes;
}

static void enter_row(OutputCapture *capture, size_t place)
{
    capture->next = (OutputLine){0};
    if (place < 1 || place > capture->count)
        return;
    const TargetRow *row = &capture->rows[place - 1];
    const TargetJob *job = row->job;
    if (!job->keeps_output)
        return;
    capture->next = (OutputLine){
        .job = job_id_format(job->rest.id), .row = row->number + 1, .attempt = (uint32_t)job->rest.attempts + 1};
    snprintf(capture->next.group.text, sizeof capture->next.group.text, "%s", job->group);
}

static void add_line(OutputCapture *capture, const char *text)
{
    size_t *bytes = bytes_of(capture, &capture->next.group);
    if (*bytes > MAX_BYTES_FOR_GROUP)
        return;
    *bytes += strlen(text) + 1;
    capture->next.number++;
    VECTOR_PUSH(&capture->output, capture->next);
    VECTOR_LAST(&capture->output)->text = memory_strdup(text);
}

/* A job's rows run one after another, so its lines are the last ones. */
static void flush_job(OutputCapture *capture)
{
    OutputLine *lines = capture->output.items;
    size_t first = capture->output.count;
    while (first && !lines[first - 1].flushed && strcmp(lines[first - 1].job.text, capture->next.job.text) == 0)
        first--;
    for (size_t i = first; i < capture->output.count; i++) {
        lines[i].flushed = true;
        capture->on_flush(capture->context, &lines[i]);
    }
}

static void on_notice(void *context, const PGresult *notice)
{
    OutputCapture *capture = context;
    Span sqlstate = span_of(PQresultErrorField(notice, PG_DIAG_SQLSTATE));
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    if (span_is(sqlstate, SQLSTATE_NEXT_ROW))
        enter_row(capture, strtoul(message, NULL, 10));
    else if (!*capture->next.group.text)
        return;
    else if (span_is(sqlstate, SQLSTATE_FLUSH))
        flush_job(capture);
    else if (span_is(span_of(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED)), "NOTICE"))
        add_line(capture, message);
}

void capture_start(OutputCapture *capture, Pg *pg, const TargetRow *rows, size_t count)
{
    capture->rows = rows;
    capture->count = count;
    capture->next = (OutputLine){0};
    pg_on_notice(pg, on_notice, capture);
}

void capture_stop(Pg *pg)
{
    pg_on_notice(pg, NULL, NULL);
}

void capture_mark(OutputCapture *capture)
{
    capture->kept = capture->output.count;
}

void capture_undo(OutputCapture *capture)
{
    for (size_t i = capture->kept; i < capture->output.count; i++) {
        const OutputLine *line = &capture->output.items[i];
        *bytes_of(capture, &line->group) -= strlen(line->text) + 1;
    }
    output_cut(&capture->output, capture->kept);
}

Output *capture_output(OutputCapture *capture)
{
    return &capture->output;
}

void capture_clear(OutputCapture *capture)
{
    output_cut(&capture->output, 0);
    capture->usage.count = capture->kept = 0;
}
