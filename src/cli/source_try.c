/* weir source try: shows what a source would make of a sample request, by a configuration file or by a running weir. */
#include "cli/command.h"
#include "client.h"
#include "db/schema.h"
#include "decode/json.h"
#include "source/source.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_SAMPLE_BYTES = 1 << 30, READ_BYTES = 1 << 16 };

typedef struct {
    ClientOptions client;
    const char *claims;
    bool json;
    const char *repeated; /* only a place to parse into */
} TryOptions;

static const Setting TRY_SETTINGS[] = {
    {"header", SETTING_TEXT, offsetof(TryOptions, repeated), .help = "a header, as 'Name: value'; may be repeated"},
    {"query", SETTING_TEXT, offsetof(TryOptions, repeated), .help = "a parameter, as name=value; may be repeated"},
    {"claims", SETTING_TEXT, offsetof(TryOptions, claims), .help = "a JSON object, in place of a JWT's claims"},
    {"json", SETTING_BOOL, offsetof(TryOptions, json), .help = "print the report as JSON"},
    CLIENT_SETTINGS,
    {0},
};

typedef struct {
    const char *source_name;
    Parameters headers, query; /* each name and value ends with a NUL */
    Span body;
} SampleRequest;

static bool read_pairs(const Invocation *invocation, const char *flag, char separator, Arena *arena, Parameters *pairs,
                       Error *err)
{
    Parameter *items = arena_zeroed(arena, invocation->flags.count + 3, sizeof *items); /* with room for add_header */
    *pairs = (Parameters){items};
    VECTOR_EACH (given, &invocation->flags) {
        if (strcmp(given->key, flag) != 0)
            continue;
        Span value = span_of(given->value), name = span_trim(span_cut(&value, separator));
        if (!name.size || !strchr(given->value, separator) || strpbrk(given->value, "\r\n"))
            return error_set(err, ERROR_USAGE, "--%s takes a name, %c and a value, on one line", flag, separator);
        items[pairs->count++] = (Parameter){arena_copy(arena, name), arena_copy(arena, span_trim(value))};
    }
    return true;
}

/* Unless the value is NULL, or the sample has that header. */
static void add_header(SampleRequest *sample, const char *name, const char *value)
{
    if (value && !header_find(sample->headers, span_of(name)).data)
        ((Parameter *)sample->headers.items)[sample->headers.count++] = (Parameter){span_of(name), span_of(value)};
}

DEFINE_AUTO(FILE, fclose)

static bool read_body(const char *path, Buffer *body, Error *err)
{
    AUTO(FILE) file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    while (file && !feof(file) && !ferror(file) && body->size <= MAX_SAMPLE_BYTES)
        body->size += fread(buffer_room(body, READ_BYTES), 1, READ_BYTES, file);
    if (!file || ferror(file))
        return error_system(err, "cannot read %s", path);
    return body->size <= MAX_SAMPLE_BYTES || error_set(err, ERROR_TOO_LARGE, "%s is larger than any max_body", path);
}

static bool read_sample(const Invocation *invocation, Arena *arena, Buffer *body, SampleRequest *sample, Error *err)
{
    const char *path = invocation->operands.items[1], *claims = ((const TryOptions *)invocation->options)->claims;
    SourceRequest assumed = {0};
    if (!read_pairs(invocation, "header", ':', arena, &sample->headers, err) ||
        !read_pairs(invocation, "query", '=', arena, &sample->query, err) ||
        !source_assume_claims(&assumed, span_of(claims), arena, err) || !read_body(path, body, err))
        return false;
    FileType type = file_type_by_name(span_of(path));
    add_header(sample, "Content-Type", type.content_type ? type.content_type : "application/json");
    add_header(sample, "Content-Encoding", type.gzip ? "gzip" : NULL);
    add_header(sample, "Weir-Claims", assumed.claims.data);
    sample->source_name = invocation->operands.items[0];
    sample->body = buffer_span(body);
    return true;
}

/* If the weir schema is missing or old, it is migrated in a transaction that is rolled back. */
static Table *describe_target(const Config *config, const QueueConfig *queue, Error *err)
{
    AUTO(Pg) pg = pg_open(config->server.database, NULL, err);
    if (!pg)
        return NULL;
    bool has_schema = schema_check(pg, err) || (config->server.auto_migrate && schema_dry_run(pg, err));
    Table *table = has_schema ? table_describe(pg, queue, err) : NULL;
    pg_rollback(pg);
    return table;
}

static bool try_with_file(const Invocation *invocation, const SampleRequest *sample, Buffer *report, Error *err)
{
    SCOPED(Arena) arena = {0};
    AUTO(Config) config = config_load(&invocation->config, err);
    if (!config)
        return false;
    SourceRequest request = {config_source(config, sample->source_name), sample->headers, sample->query, "127.0.0.1",
                             header_find(sample->headers, SPAN("Weir-Claims"))};
    if (!request.source)
        return error_set(err, ERROR_USAGE, "%s has no [source %s]", config->origin,
                         text_excerpt(span_of(sample->source_name)).text);
    if (sample->body.size > (size_t)request.source->max_body)
        return error_set(err, ERROR_TOO_LARGE, "the body is larger than max_body");
    const QueueConfig *queue = config_queue(config, request.source->queue);
    AUTO(Table) table = queue->target.is_described ? describe_target(config, queue, err) : NULL;
    if (!table && queue->target.is_described)
        fprintf(stderr, "weir: the rows cannot be checked against the table: %s\n", err->message);
    AUTO(Binder) binder = table ? binder_new(table, queue) : NULL;
    SentBody sent = {sample->body, header_find(sample->headers, SPAN("Content-Type")).data,
                     header_find(sample->headers, SPAN("Content-Encoding")).data, (size_t)request.source->max_body,
                     binder_known_columns(binder)};
    JobOptions options = queue->job;
    options.key = header_find(sample->headers, SPAN("Idempotency-Key")).data;
    return source_assume_claims(&request, request.claims, &arena, err) &&
           source_set_options(request.source, &options, &arena, err) &&
           source_try(&request, &(SourceTarget){queue, binder}, &sent, options, report, err);
}

static bool try_with_server(const TryOptions *options, const SampleRequest *sample, Buffer *report, Error *err)
{
    if (!config_name_is_valid(span_of(sample->source_name)))
        return error_set(err, ERROR_USAGE, "\"%s\" cannot be a source's name",
                         text_excerpt(span_of(sample->source_name)).text);
    SCOPED(Buffer) target = {0};
    buffer_printf(&target, "/v1/sources/%s/try", sample->source_name);
    for (size_t i = 0; i < sample->query.count; i++)
        target_add_parameter(&target, sample->query.items[i].name.data, sample->query.items[i].value.data);
    ApiRequest request = {"POST", buffer_text(&target), sample->body, .headers = sample->headers};
    SCOPED(ApiReply) reply = {0};
    AUTO(ApiClient) client = client_new(&options->client, err);
    if (!client || !client_call(client, &request, &reply, err))
        return false;
    buffer_add(report, buffer_span(&reply.text));
    return true;
}

/* From the report's text, because cJSON would round their numbers. */
static int64_t print_rows(Span report)
{
    SCOPED(Arena) arena = {0};
    SCOPED(Buffer) line = {0};
    Field rows = json_member(report, "sample", &arena);
    if (rows.kind != VALUE_ARRAY)
        return 0;
    int64_t count = 0;
    JsonElements elements = json_elements(&rows);
    for (Field row; json_next_element(&elements, &row); count++, line.size = 0) {
        add_printable(&line, arena_copy(&arena, json_value_text(&row)).data);
        puts(buffer_text(&line));
    }
    fflush(stdout);
    return count;
}

/* Adds nothing for NULL. */
static void add_line(Buffer *out, const char *text)
{
    add_printable(out, text);
    buffer_add_text(out, text ? "\n" : "");
}

static void print_verdict(const cJSON *report, int64_t shown)
{
    SCOPED(Buffer) text = {0};
    const cJSON *errors = json_get(report, "errors");
    for (const cJSON *error = errors ? errors->child : NULL; error; error = error->next) {
        buffer_printf(&text, "row %" PRId64 ": ", json_integer(error, "row"));
        add_printable(&text, json_text(error, "detail"));
        buffer_add_char(&text, '\n');
    }
    add_line(&text, json_text(report, "signature_error"));
    add_line(&text, json_text(report, "token_error"));
    if (json_flag(report, "token_unchecked"))
        buffer_add_text(&text, "The sender also needs a token, which was not checked.\n");
    int64_t rows = json_integer(report, "rows"), filtered = json_integer(report, "filtered");
    if (filtered)
        buffer_printf(&text, "when leaves out %" PRId64 " row%s. ", filtered, filtered == 1 ? "" : "s");
    fprintf(stderr,
            "%s%" PRId64 " row%s (%" PRId64 " shown), %" PRId64
            " invalid%s. The request would be %s. Nothing was stored.\n",
            buffer_text(&text), rows, rows == 1 ? "" : "s", shown, json_integer(report, "invalid"),
            json_flag(report, "checked") ? "" : ", not checked against a table",
            json_flag(report, "accepted") ? "accepted" : "refused");
}

static ExitStatus try_source(const Invocation *invocation)
{
    const TryOptions *options = invocation->options;
    SCOPED(Arena) arena = {0};
    SCOPED(Buffer) body = {0};
    SCOPED(Buffer) text = {0};
    SampleRequest sample;
    Error err;
    const ConfigInput *input = &invocation->config;
    /* --url overrides WEIR_CONFIG and WEIR_CONFIG_TEXT, which a container has for its server. */
    const bool is_local = invocation->has_config_flag || ((input->path || input->text.data) && !options->client.url);
    if (is_local ? options->client.url != NULL : input->flags.count > 0) {
        error_set(&err, ERROR_USAGE, "give either --config, with any flags of [server], or --url");
        return command_fail(&err);
    }
    if (!read_sample(invocation, &arena, &body, &sample, &err) ||
        !(is_local ? try_with_file(invocation, &sample, &text, &err) : try_with_server(options, &sample, &text, &err)))
        return command_fail(&err);
    AUTO(cJSON) report = cJSON_Parse(buffer_text(&text));
    if (options->json)
        puts(buffer_text(&text));
    else
        print_verdict(report, print_rows(span_trim(buffer_span(&text))));
    return json_integer(report, "invalid") ? EXIT_FAILED : EXIT_DONE;
}

const Command SOURCE_TRY_COMMAND = {
    .name = "source try",
    .operands = "NAME FILE",
    .summary = "shows the rows that a source would make of a body, by --config or by a running weir",
    .min_operands = 2,
    .max_operands = 2,
    .configured = true,
    .tables = {TRY_SETTINGS},
    .options_size = sizeof(TryOptions),
    .run = try_source,
};
