/* weir journal verify and weir journal dump. */
#include "cli/command.h"
#include "store/inspect.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    const char *queue;
    bool pending;
} JournalOptions;

#define QUEUE_FLAG "queue", SETTING_TEXT, offsetof(JournalOptions, queue), .help = "only this queue"

static const Setting VERIFY_FLAGS[] = {{QUEUE_FLAG}, {0}};
static const Setting DUMP_FLAGS[] = {
    {QUEUE_FLAG},
    {"pending", SETTING_BOOL, offsetof(JournalOptions, pending),
     .help = "leave out the jobs that are known to be written"},
    {0},
};

typedef struct {
    const JournalOptions *options;
    FILE *findings;
    uint64_t intact, faults;
    Buffer queue; /* whose lanes the next three add up; empty before the first */
    uint64_t jobs, rows, pending_rows;
} VerifyTotals;

static void print_finding(void *context, bool harmful, const char *text)
{
    VerifyTotals *totals = context;
    totals->faults += harmful;
    fprintf(totals->findings, "%s: %s.\n", harmful ? "fault" : "note", text);
}

static void count_job(void *context, const char *queue, LaneId lane, const Job *job, bool written)
{
    (void)queue, (void)lane, (void)job, (void)written;
    ((VerifyTotals *)context)->intact++;
}

static void print_queue(VerifyTotals *totals)
{
    if (totals->queue.size)
        printf("queue %s: %" PRIu64 " jobs with %" PRIu64 " rows kept, %" PRIu64 " rows not known to be written\n",
               buffer_text(&totals->queue), totals->jobs, totals->rows, totals->pending_rows);
    buffer_free(&totals->queue);
    totals->queue = (Buffer){0};
    totals->jobs = totals->rows = totals->pending_rows = 0;
}

/* The lanes of one queue come one after another. */
static void count_lane(void *context, const char *queue, const LaneInfo *lane)
{
    VerifyTotals *totals = context;
    if (!span_is(buffer_span(&totals->queue), queue)) {
        print_queue(totals);
        buffer_add_text(&totals->queue, queue);
    }
    totals->jobs += lane->tail.jobs - lane->oldest.jobs;
    totals->rows += lane->tail.rows - lane->oldest.rows;
    totals->pending_rows += lane->tail.rows - MIN(lane->position.start.rows, lane->tail.rows);
}

static void add_options(Buffer *line, Span stored)
{
    for (const char *separator = ""; stored.size; separator = ",") {
        Span value = span_cut(&stored, '\n');
        buffer_add_text(line, separator);
        text_add_json(line, span_cut(&value, '='));
        buffer_add_char(line, ':');
        text_add_json(line, value);
    }
}

static void print_job(void *context, const char *queue, LaneId lane, const Job *job, bool written)
{
    const VerifyTotals *totals = context;
    if (written && totals->options->pending)
        return;
    SCOPED(Buffer) line = {0};
    buffer_printf(&line, "{\"id\":\"%s\",\"queue\":", job_id_format(job_id(lane, job)).text);
    text_add_json(&line, span_of(queue));
    buffer_printf(&line,
                  ",\"lane\":\"%" PRId64 "\",\"number\":%" PRIu64 ",\"accepted_at\":\"%s\",\"rows\":%" PRIu32
                  ",\"written\":%s,\"options\":{",
                  lane, job->start.jobs, clock_format(job->accepted_at).text, job->rows, written ? "true" : "false");
    add_options(&line, job->options);
    buffer_add_text(&line, "},\"body\":");
    text_add_json(&line, job->body);
    buffer_add_char(&line, '}');
    puts(buffer_text(&line));
}

static bool inspect(const Invocation *invocation, const Inspector *inspector, Error *err)
{
    const JournalOptions *options = invocation->options;
    if (invocation->operands.count)
        return inspect_data_dir(invocation->operands.items[0], options->queue, inspector, err);
    AUTO(Config) config = config_load(&invocation->config, err);
    return config && inspect_data_dir(config->server.data_dir, options->queue, inspector, err);
}

static ExitStatus verify(const Invocation *invocation)
{
    Error err;
    VerifyTotals totals = {invocation->options, stdout};
    if (!inspect(invocation, &(Inspector){&totals, count_job, count_lane, print_finding}, &err))
        return command_fail(&err);
    print_queue(&totals);
    printf("intact jobs: %" PRIu64 ", faults: %" PRIu64 "\n", totals.intact, totals.faults);
    return totals.faults ? EXIT_FAILED : EXIT_DONE;
}

static ExitStatus dump(const Invocation *invocation)
{
    Error err;
    VerifyTotals totals = {invocation->options, stderr};
    if (!inspect(invocation, &(Inspector){&totals, print_job, NULL, print_finding}, &err))
        return command_fail(&err);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        error_system(&err, "cannot write the dump");
        return command_fail(&err);
    }
    return totals.faults ? EXIT_FAILED : EXIT_DONE;
}

const Command JOURNAL_VERIFY_COMMAND = {
    .name = "journal verify",
    .operands = "[DATA_DIR]",
    .summary = "checks every record in a data directory, without changing it",
    .max_operands = 1,
    .configured = true,
    .tables = {VERIFY_FLAGS},
    .options_size = sizeof(JournalOptions),
    .run = verify,
};

const Command JOURNAL_DUMP_COMMAND = {
    .name = "journal dump",
    .operands = "[DATA_DIR]",
    .summary = "prints the jobs in a data directory, each as a line of JSON",
    .max_operands = 1,
    .configured = true,
    .tables = {DUMP_FLAGS},
    .options_size = sizeof(JournalOptions),
    .run = dump,
};
