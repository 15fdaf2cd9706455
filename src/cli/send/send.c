/* weir send: loads files, and writes no row twice when it is run again. */
#include "cli/command.h"

#include "input_flags.h"
#include "queue.h"
#include "util/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    ClientOptions client;
    InputOptions input;
    const char *source;
    int64_t from_line;
    bool again, dry_run;
    Micros timeout;
} SendOptions;

#define FIELD(name, type) #name, type, offsetof(SendOptions, name)

static const Setting SEND_SETTINGS[] = {
    CLIENT_SETTINGS,
    {FIELD(source, SETTING_TEXT), .help = "send through this source, and name no queue"},
    INPUT_SETTINGS(SendOptions),
    {FIELD(dry_run, SETTING_BOOL), .help = "check the rows against the table, and write nothing"},
    {FIELD(from_line, SETTING_COUNT), .help = "leave out the rows that begin before this line", .min = 1},
    {FIELD(again, SETTING_BOOL), .help = "write the rows even if an earlier run has written them"},
    {"patience", SETTING_SECONDS, offsetof(SendOptions, timeout), "60s",
     "how long to keep trying if weir stops answering"},
    {0},
};

typedef struct {
    const Invocation *invocation;
    const SendOptions *options;
    Names paths;
    InputSpec input; /* with no path */
    SendQueue queue;
    ApiClient *client;
} SendContext;

/* One file. */
typedef struct {
    const SendContext *sender;
    InputSpec input;
    InputDigest identity;
    ProgressLine progress;
    SendCheckpoint *checkpoint;
} Load;

/*
 * The seed of a file's keys. It includes the base name, so that two files that begin alike are both written, but not
 * the directory.
 */
static InputDigest identify(const SendContext *sender, size_t operand)
{
    const char *const *paths = sender->paths.items;
    size_t same_names = 0;
    for (size_t i = 0; i < operand; i++)
        same_names += strcmp(basename(paths[i]), basename(paths[operand])) == 0;
    SCOPED(Buffer) text = {0};
    buffer_printf(&text, "%zu %" PRId64 " %s", same_names, sender->options->from_line, basename(paths[operand]));
    if (sender->queue.source) /* two sources may make different rows of one file */
        buffer_printf(&text, "/%s", sender->queue.source);
    return digest_of(buffer_span(&text), NULL);
}

static Chunker *open_chunker(const Load *load, Error *err)
{
    char salt[24];
    snprintf(salt, sizeof salt, "%" PRId64, load->checkpoint->salt);
    ChunkPlan plan = {.seed = digest_of(span_of(salt), &load->identity),
                      .from_line = (uint64_t)load->sender->options->from_line,
                      .whole = load->sender->input.options.atomic,
                      .keeps_shape = load->sender->queue.source,
                      .halvings = &load->checkpoint->halvings};
    return chunker_open(&load->input, &plan, err);
}

static void load_checkpoint(Load *load)
{
    const SendContext *sender = load->sender;
    struct stat status;
    AUTO(char) path = strcmp(load->input.path, "-") == 0 ? NULL : realpath(load->input.path, NULL);
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        if (!sender->options->again)
            progress_note(&load->progress,
                          "this is no file, so a second run writes no row twice only if it gets the same rows within "
                          "the queue's idempotency_window");
        return;
    }
    SCOPED(Buffer) name = {0};
    buffer_printf(&name, "%s\n%s\n%s", client_url(sender->client), sender->queue.name, path);
    Error err;
    if (!checkpoint_load(load->checkpoint, digest_of(buffer_span(&name), &load->identity), &err))
        progress_note(&load->progress, "a changed file or expired keys will not be noticed: %s", err.message);
}

/* Reads the part of the file that was already sent. Returns why resending it could write a row twice, or NULL. */
static const char *find_duplicate_risk(const Load *load)
{
    const SendCheckpoint *checkpoint = load->checkpoint;
    Error err;
    AUTO(Chunker) chunker = open_chunker(load, &err);
    InputChunk chunk = {0};
    for (uint64_t i = 0; chunker && i < checkpoint->sent.chunks && chunker_peek(chunker, &chunk, &err) == DECODED_ROW;
         i++)
        chunker_advance(chunker, &chunk);
    if (strcmp(chunk.key.text, checkpoint->sent.key.text) != 0)
        return "it has changed since, or is now read with other flags";
    /* Leave a tenth of the window for resending the chunks. */
    if (clock_wall() - checkpoint->started_at > load->sender->queue.window / 10 * 9)
        return "the keys of that run have expired or are about to (idempotency_window)";
    return NULL;
}

/* Decides whether to resume an earlier run or to start a new one. */
static bool plan_run(Load *load, Error *err)
{
    SendCheckpoint *checkpoint = load->checkpoint;
    bool again = load->sender->options->again;
    /* An interrupted run with --again is resumed like any other. */
    if (checkpoint->sent.chunks && (!again || (checkpoint->salt && !checkpoint->finished))) {
        const char *risk = find_duplicate_risk(load);
        if (!risk)
            return true;
        if (!again)
            return error_set(err, ERROR_CONFLICT,
                             "not sent, because rows could be written twice: a run at %s sent it up to line %" PRIu64
                             ", and %s. Add --again to send all of it, or --from-line %" PRIu64 " for the rest",
                             clock_format(checkpoint->started_at).text, checkpoint->sent.line, risk,
                             checkpoint->sent.line + 1);
    }
    checkpoint->started_at = clock_wall();
    checkpoint->sent = (SentExtent){0};
    checkpoint->halvings.count = 0;
    checkpoint->finished = false;
    if (again)
        checkpoint->salt = (int64_t)(system_random() >> 12) + 1; /* JSON keeps 53 bits */
    return true;
}

/* A flag with the value zero, such as --on-invalid reject, still overrides the queue. --dry-run implies --on-invalid
 * reject. */
static bool is_given(const SendContext *sender, const char *name)
{
    const Invocation *invocation = sender->invocation;
    for (size_t i = 0; i < invocation->flags.count; i++)
        if (strcmp(invocation->flags.items[i].key, name) == 0)
            return true;
    return sender->options->dry_run && strcmp(name, "on_invalid") == 0;
}

static void build_target(const SendContext *sender, const JobOptions *options, Buffer *target)
{
    send_queue_add_target(&sender->queue, target);
    const Setting *const tables[] = {JOB_DEFAULT_SETTINGS, JOB_PARAMETER_SETTINGS};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Setting *setting = tables[i]; setting->name; setting++) {
            if (setting_is_zero(setting, options) && !is_given(sender, setting->name))
                continue;
            SCOPED(Buffer) value = {0};
            setting_format(setting, options, &value);
            target_add_parameter(target, setting->name, buffer_text(&value));
        }
}

static void print_counts(Load *load, const RowCounts *counts)
{
    progress_hide(&load->progress);
    printf("%s: %" PRIu64 " row%s written", load->progress.name, counts->written, counts->written == 1 ? "" : "s");
    if (counts->failed)
        printf(", %" PRIu64 " failed (see weir failed list %s)", counts->failed, load->sender->queue.name);
    if (counts->lost)
        printf(", %" PRIu64 " expired or cancelled", counts->lost);
    if (counts->before)
        printf(", %" PRIu64 " already written by an earlier run%s", counts->before,
               counts->written ? "" : " (--again writes them once more)");
    printf("\n");
    fflush(stdout);
}

/* Clears `clean` if a row was not written. */
static bool deliver(Load *load, bool *clean, Error *err)
{
    const SendContext *sender = load->sender;
    load_checkpoint(load);
    AUTO(Chunker) chunker = plan_run(load, err) ? open_chunker(load, err) : NULL;
    if (!chunker)
        return false;
    SCOPED(Buffer) target = {0};
    build_target(sender, input_options(chunker_input(chunker)), &target);
    FileDelivery delivery = {.client = sender->client,
                             .target = buffer_text(&target),
                             .timeout = sender->options->timeout,
                             .delayed = job_delay(&sender->input.options, clock_wall()) > 0,
                             .remakes_rows = sender->queue.remakes_rows,
                             .progress = &load->progress,
                             .checkpoint = load->checkpoint};
    bool finished = delivery_run(&delivery, chunker, err);
    if (finished) {
        load->checkpoint->finished = true;
        delivery_save_checkpoint(&delivery);
    }
    const RowCounts *counts = &delivery.counts;
    if (finished || counts->written || counts->before || counts->failed || counts->lost)
        print_counts(load, counts);
    *clean &= !counts->failed && !counts->lost;
    return finished;
}

/* For --dry-run. Clears `clean` if a row is invalid. */
static bool check(Load *load, bool *clean, Error *err)
{
    const SendContext *sender = load->sender;
    AUTO(Chunker) chunker = open_chunker(load, err);
    if (!chunker)
        return false;
    SCOPED(Buffer) target = {0};
    build_target(sender, input_options(chunker_input(chunker)), &target);
    target_add_parameter(&target, "dry_run", "true");
    FileDelivery delivery = {sender->client,
                             buffer_text(&target),
                             sender->options->timeout,
                             .remakes_rows = sender->queue.remakes_rows,
                             .progress = &load->progress,
                             .checkpoint = load->checkpoint};
    if (!delivery_check(&delivery, chunker, err))
        return false;
    const RowCounts *counts = &delivery.counts;
    progress_hide(&load->progress);
    printf("%s: %" PRIu64 " row%s checked", load->progress.name, counts->checked, counts->checked == 1 ? "" : "s");
    if (counts->invalid)
        printf(", at least %" PRIu64 " invalid", counts->invalid);
    printf("; nothing was written\n");
    *clean &= !counts->invalid;
    return true;
}

/* Whether an earlier operand is the same file, as happens with overlapping shell patterns. */
static bool was_named_before(const SendContext *sender, size_t operand)
{
    const char *const *paths = sender->paths.items;
    struct stat file, earlier;
    if (stat(paths[operand], &file) != 0)
        return false;
    for (size_t i = 0; i < operand; i++)
        if (strcmp(basename(paths[i]), basename(paths[operand])) == 0 && stat(paths[i], &earlier) == 0 &&
            earlier.st_dev == file.st_dev && earlier.st_ino == file.st_ino)
            return true;
    return false;
}

static bool send_file(const SendContext *sender, size_t operand, bool *clean, Error *err)
{
    const char *path = sender->paths.items[operand];
    SCOPED(SendCheckpoint) checkpoint = {0};
    Load load = {.sender = sender,
                 .input = sender->input,
                 .identity = identify(sender, operand),
                 .progress = progress_start(strcmp(path, "-") == 0 ? "standard input" : path),
                 .checkpoint = &checkpoint};
    load.input.path = path;
    if (was_named_before(sender, operand)) {
        progress_note(&load.progress, "named more than once, and sent only once");
        return true;
    }
    bool sent = sender->options->dry_run ? check(&load, clean, err) : deliver(&load, clean, err);
    progress_hide(&load.progress);
    return sent || error_prefix(err, "%s", load.progress.name);
}

static bool read_arguments(SendContext *sender, Arena *arena, Error *err)
{
    const Invocation *invocation = sender->invocation;
    size_t first_path = sender->options->source ? 0 : 1;
    sender->queue = (SendQueue){first_path ? invocation->operands.items[0] : NULL, sender->options->source};
    sender->paths = (Names){invocation->operands.items + first_path, invocation->operands.count - first_path};
    if (!sender->paths.count)
        return error_set(err, ERROR_USAGE, "send takes QUEUE FILE..., or --source NAME FILE...; see weir send --help");
    if (!input_spec_read(&sender->input, &sender->options->input, invocation, arena, err))
        return false;
    if (sender->input.options.unique)
        return error_set(err, ERROR_USAGE,
                         "--unique would make each chunk of a file a duplicate of the one before; leave it out");
    if (sender->options->dry_run) /* with keep, weir would name no row */
        sender->input.options.on_invalid = INVALID_REJECT;
    for (size_t i = 0; i < sender->paths.count; i++) {
        const char *path = sender->paths.items[i];
        if (strcmp(path, "-") != 0 && access(path, R_OK) != 0)
            return error_system(err, "%scannot read %s", i || first_path ? "" : "--source takes only files, and weir ",
                                path);
    }
    return true;
}

static ExitStatus run_send(const Invocation *invocation)
{
    Error err;
    SCOPED(Arena) arena = {0};
    SendContext sender = {.invocation = invocation, .options = invocation->options};
    AUTO(ApiClient) client = read_arguments(&sender, &arena, &err) ? client_new(&sender.options->client, &err) : NULL;
    sender.client = client;
    if (!client || !send_queue_ask(&sender.queue, client, sender.options->timeout, &sender.input.options, &arena, &err))
        return command_fail(&err);
    bool clean = true;
    for (size_t i = 0; i < sender.paths.count; i++)
        if (!send_file(&sender, i, &clean, &err))
            return command_fail(&err);
    return clean ? EXIT_DONE : EXIT_FAILED;
}

const Command SEND_COMMAND = {
    .name = "send",
    .operands = "QUEUE FILE...",
    .summary = "loads files of any size into a queue; - is standard input",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .tables = {SEND_SETTINGS, JOB_DEFAULT_SETTINGS, JOB_PARAMETER_SETTINGS},
    .options_size = sizeof(SendOptions),
    .run = run_send,
};
