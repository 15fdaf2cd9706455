#include "transcript.h"

#include <stdio.h>

/* Twice what a group keeps, so that the database sees the excess and marks the cut. */
enum { MOST_BYTES_FOR_GROUP = 2 << 20 };

typedef struct {
    Uuid group;
    size_t bytes;
} Usage;

struct Transcript {
    FlushHandler on_flush;
    void *context;
    Output output;
    VECTOR(Usage) usage;
    size_t kept; /* lines from before the last start */

    Batch *batch;
    size_t from, count;
    OutputLine next; /* for the row that is running; its group is empty if nothing is kept */
};

Transcript *transcript_new(FlushHandler on_flush, void *context)
{
    Transcript *transcript = NEW(Transcript);
    *transcript = (Transcript){on_flush, context};
    return transcript;
}

void transcript_free(Transcript *transcript)
{
    output_free(&transcript->output);
    VECTOR_FREE(&transcript->usage);
    free(transcript);
}

static size_t *bytes_of(Transcript *transcript, const Uuid *group)
{
    VECTOR_EACH (usage, &transcript->usage)
        if (strcmp(usage->group.text, group->text) == 0)
            return &usage->bytes;
    VECTOR_PUSH(&transcript->usage, (Usage){*group});
    return &VECTOR_LAST(&transcript->usage)->bytes;
}

static void enter_row(Transcript *transcript, size_t place)
{
    transcript->next = (OutputLine){0};
    if (place < 1 || place > transcript->count)
        return;
    size_t candidate = transcript->from + place - 1;
    const Part *part = batch_part_of(transcript->batch, candidate);
    if (!part->keeps_output)
        return;
    size_t item = transcript->batch->candidate_items.items[candidate];
    transcript->next = (OutputLine){.job = job_id_format(part->piece.job),
                                    .row = part->piece.first_row + (uint32_t)(item - part->first_item) + 1,
                                    .attempt = (uint32_t)part->piece.attempts + 1};
    snprintf(transcript->next.group.text, sizeof transcript->next.group.text, "%s", part->options->group);
}

static void add_line(Transcript *transcript, const char *text)
{
    size_t *bytes = bytes_of(transcript, &transcript->next.group);
    if (*bytes > MOST_BYTES_FOR_GROUP)
        return;
    *bytes += strlen(text) + 1;
    transcript->next.number++;
    VECTOR_PUSH(&transcript->output, transcript->next);
    VECTOR_LAST(&transcript->output)->text = memory_strdup(text);
}

/* A job's rows run one after another, so its lines are the last ones. */
static void flush_job(Transcript *transcript)
{
    OutputLine *lines = transcript->output.items;
    size_t first = transcript->output.count;
    while (first && !lines[first - 1].flushed && strcmp(lines[first - 1].job.text, transcript->next.job.text) == 0)
        first--;
    for (size_t i = first; i < transcript->output.count; i++) {
        lines[i].flushed = true;
        transcript->on_flush(transcript->context, &lines[i]);
    }
}

static void hear(void *context, const PGresult *notice)
{
    Transcript *transcript = context;
    Span sqlstate = span_of(PQresultErrorField(notice, PG_DIAG_SQLSTATE));
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    if (span_is(sqlstate, SQLSTATE_NEXT_ROW))
        enter_row(transcript, strtoul(message, NULL, 10));
    else if (!*transcript->next.group.text)
        return;
    else if (span_is(sqlstate, SQLSTATE_FLUSH))
        flush_job(transcript);
    else if (span_is(span_of(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED)), "NOTICE"))
        add_line(transcript, message);
}

void transcript_start(Transcript *transcript, Batch *batch, size_t from, size_t count)
{
    transcript->batch = batch;
    transcript->from = from;
    transcript->count = count;
    transcript->kept = transcript->output.count;
    transcript->next = (OutputLine){0};
    pg_on_notice(batch->pg, hear, transcript);
}

void transcript_stop(Transcript *transcript)
{
    pg_on_notice(transcript->batch->pg, NULL, NULL);
}

void transcript_undo(Transcript *transcript)
{
    for (size_t i = transcript->kept; i < transcript->output.count; i++) {
        const OutputLine *line = &transcript->output.items[i];
        *bytes_of(transcript, &line->group) -= strlen(line->text) + 1;
    }
    output_cut(&transcript->output, transcript->kept);
}

Output *transcript_output(Transcript *transcript)
{
    return &transcript->output;
}

void transcript_clear(Transcript *transcript)
{
    output_cut(&transcript->output, 0);
    transcript->usage.count = transcript->kept = 0;
}
