/* Finds the command, parses its flags, and prints help. */
#include "cli/commands.h"

#include "util/text.h"

#include <signal.h>
#include <stdio.h>

/* Each is defined in the file that runs it. */
/* clang-format off */
#define EACH_COMMAND(X) \
    X(SERVE_COMMAND) X(WORK_COMMAND) X(CHECK_COMMAND) X(MIGRATE_COMMAND) X(JOURNAL_VERIFY_COMMAND) X(JOURNAL_DUMP_COMMAND) \
    X(PRESET_COMMAND) X(TABLE_COMMAND) X(SOURCE_TRY_COMMAND) \
    X(SEND_COMMAND) X(STATUS_COMMAND) X(PAUSE_COMMAND) X(RESUME_COMMAND) X(DRAIN_COMMAND) X(RESTART_COMMAND) \
    X(JOBS_COMMAND) X(JOB_SHOW_COMMAND) X(JOB_CANCEL_COMMAND) X(JOB_RELEASE_COMMAND) X(PURGE_COMMAND) \
    X(FAILED_SUMMARY_COMMAND) X(FAILED_LIST_COMMAND) X(FAILED_RETRY_COMMAND) X(FAILED_FORGET_COMMAND)
/* clang-format on */

#define DECLARE(command) extern const Command command;
#define LIST(command) &(command),
EACH_COMMAND(DECLARE)
static const Command *const COMMANDS[] = {EACH_COMMAND(LIST)};

static const Setting CONFIG_FLAGS[] = {
    {"config", SETTING_TEXT, .help = "the configuration file"},
    {"table", SETTING_TEXT, .help = "makes a queue for this table, with no file; may be repeated"},
    {"store", SETTING_CHOICE, .help = "the store of the queues that name none", .choices = STORE_NAMES},
    {0},
};

enum { MAX_TABLES = COUNT_OF(((Command *)0)->tables) + 2 };

typedef struct {
    const Setting *items[MAX_TABLES];
    size_t count;
} FlagTables;

static FlagTables flag_tables(const Command *command)
{
    FlagTables tables = {0};
    for (size_t i = 0; i < COUNT_OF(command->tables); i++)
        if (command->tables[i])
            tables.items[tables.count++] = command->tables[i];
    if (command->configured) {
        tables.items[tables.count++] = CONFIG_FLAGS;
        tables.items[tables.count++] = SERVER_SETTINGS;
    }
    return tables;
}

static const char *replace_char(Arena *arena, Span name, char from, char to)
{
    char *copy = (char *)arena_copy(arena, name).data;
    for (char *at = copy; (at = strchr(at, from));)
        *at = to;
    return copy;
}

static void print_commands(FILE *out)
{
    fprintf(out, "weir puts a flood of HTTP POSTs into PostgreSQL, in batches and exactly once.\n\n"
                 "Usage: weir COMMAND [FLAG]...\n\n");
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        fprintf(out, "  %-16s%s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    fprintf(out, "\n`weir COMMAND --help` lists a command's flags, and `weir --version` gives the version.\n");
}

/* What a flag takes, as the help shows it after the name. */
static void add_value_hint(const Setting *flag, Buffer *out)
{
    if (flag->type == SETTING_BOOL) {
        buffer_add_text(out, span_is(span_of(flag->initial), "true") ? "[=false]" : "");
    } else if (flag->type == SETTING_CHOICE) {
        for (const char *const *choice = flag->choices; *choice; choice++)
            if (**choice)
                buffer_printf(out, "%c%s", out->size ? '|' : ' ', *choice);
    } else {
        buffer_add_text(out, " VALUE");
    }
}

static void print_help(const Command *command, Arena *arena)
{
    printf("Usage: weir %s [FLAG]...%s%s\n\n%s\n\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    FlagTables tables = flag_tables(command);
    for (size_t i = 0; i < tables.count; i++)
        for (const Setting *flag = tables.items[i]; flag->name; flag++) {
            SCOPED(Buffer) hint = {0};
            add_value_hint(flag, &hint);
            int width = printf("  --%s%s", replace_char(arena, span_of(flag->name), '_', '-'), buffer_text(&hint));
            printf("%*s%s", MAX(1, 30 - width), "", flag->help);
            if (flag->initial)
                printf(" (default: %s)", flag->initial);
            printf("\n");
        }
}

/* The number of leading arguments that spell the command's name, or 0 if they do not. */
static int words_naming(const Command *command, int count, char **arguments)
{
    Span name = span_of(command->name);
    int words = 0;
    while (name.size)
        if (words == count || !span_is(span_cut(&name, ' '), arguments[words++]))
            return 0;
    return words;
}

static bool refuse_flag(const Command *command, Span key, Arena *arena, Error *err)
{
    FlagTables tables = flag_tables(command);
    const char *nearest = NULL;
    for (size_t i = 0; i < tables.count; i++)
        setting_nearest(tables.items[i], key, &nearest);
    return error_set(err, ERROR_USAGE, "%s has no flag --%s; the nearest is --%s", command->name,
                     text_excerpt(span_of(replace_char(arena, key, '_', '-'))).text,
                     nearest ? replace_char(arena, span_of(nearest), '_', '-') : "help");
}

/* Reads the flag at `*next`, with its value, and steps past both. */
static bool read_flag(const Command *command, char ***next, Invocation *invocation, Error *err)
{
    const char *flag = *(*next)++, *equals = strchr(flag, '=');
    Span rest = span_of(flag + strspn(flag, "-"));
    const char *key = replace_char(&invocation->arena, span_cut(&rest, '='), '-', '_');

    FlagTables tables = flag_tables(command);
    const Setting *setting = NULL, *table = NULL;
    for (size_t i = 0; !setting && i < tables.count; i++)
        setting = setting_find(table = tables.items[i], span_of(key));
    if (!setting)
        return refuse_flag(command, span_of(key), &invocation->arena, err);

    const char *value = equals ? equals + 1 : setting->type == SETTING_BOOL ? "true" : **next ? *(*next)++ : NULL;
    if (!value)
        return error_set(err, ERROR_USAGE, "%s needs a value", flag);
    if (table == SERVER_SETTINGS || (table == CONFIG_FLAGS && strcmp(key, "store") == 0))
        VECTOR_PUSH(&invocation->config.flags, (ConfigFlag){key, value});
    else if (table != CONFIG_FLAGS)
        VECTOR_PUSH(&invocation->flags, (ConfigFlag){key, value});
    else if (strcmp(key, "table") == 0)
        VECTOR_PUSH(&invocation->config.tables, value);
    else
        invocation->config.path = value;
    return table != command->tables[0] ||
           setting_parse(setting, invocation->options, span_of(value), &invocation->arena, err);
}

static void invocation_free(Invocation *invocation)
{
    VECTOR_FREE(&invocation->config.tables);
    VECTOR_FREE(&invocation->config.flags);
    VECTOR_FREE(&invocation->flags);
    VECTOR_FREE(&invocation->operands);
    arena_free(&invocation->arena);
}
DEFINE_SCOPED(Invocation, invocation_free)

static bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static ExitStatus invoke(const Command *command, char **arguments)
{
    SCOPED(Invocation) invocation = {0};
    Error err;
    invocation.options = arena_zeroed(&invocation.arena, 1, command->options_size + 1);
    if (command->tables[0])
        settings_initialize(command->tables[0], invocation.options, &invocation.arena);
    for (bool flags_ended = false; *arguments;) {
        if (flags_ended || (*arguments)[0] != '-' || !(*arguments)[1]) {
            VECTOR_PUSH(&invocation.operands, *arguments++);
        } else if (strcmp(*arguments, "--") == 0) {
            flags_ended = true;
            arguments++;
        } else if (asks_for_help(*arguments)) {
            print_help(command, &invocation.arena);
            return EXIT_DONE;
        } else if (!read_flag(command, &arguments, &invocation, &err)) {
            return command_fail(&err);
        }
    }
    invocation.has_config_flag = invocation.config.path != NULL;
    if (command->configured && !config_input_add_variables(&invocation.config, &err))
        return command_fail(&err);
    if (invocation.operands.count >= command->min_operands && invocation.operands.count <= command->max_operands)
        return command->run(&invocation);
    if (invocation.operands.count > command->max_operands)
        error_set(&err, ERROR_USAGE, "\"%s\" is one argument too many for %s; see weir %s --help",
                  text_excerpt(span_of(invocation.operands.items[command->max_operands])).text, command->name,
                  command->name);
    else
        error_set(&err, ERROR_USAGE, "%s takes %s; see weir %s --help", command->name, command->operands,
                  command->name);
    return command_fail(&err);
}

ExitStatus commands_run(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (argc == 2 && (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0)) {
        printf("weir %s\n", WEIR_VERSION);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        int words = words_naming(COMMANDS[i], argc - 1, argv + 1);
        if (words)
            return invoke(COMMANDS[i], argv + 1 + words);
    }
    for (size_t i = 0; argc > 2 && strcmp(argv[1], "help") == 0 && i < COUNT_OF(COMMANDS); i++)
        if (words_naming(COMMANDS[i], argc - 2, argv + 2))
            return invoke(COMMANDS[i], (char *[]){"--help", NULL});
    if (argc > 1 && (asks_for_help(argv[argc - 1]) || strcmp(argv[1], "help") == 0)) {
        print_commands(stdout);
        return EXIT_DONE;
    }
    if (argc > 1)
        fprintf(stderr, "weir: \"%s\" is not one of the commands below\n\n", text_excerpt(span_of(argv[1])).text);
    print_commands(stderr);
    return EXIT_USAGE;
}
