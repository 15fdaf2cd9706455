/* /openapi.json: openapi.yaml, with an operation for each queue and source, typed after its table. */
#include "handlers.h"

#include "openapi.json.h"
#include "openapi_30.h"
#include "openapi_sources.h"
#include "source_list.h"
#include "util/json.h"

#define SCHEMAS "#/components/schemas/"
#define ANY_ROWS_PATH "/v1/queues/{queue}/rows"

static void replace_text(cJSON *object, const char *name, const char *text)
{
    cJSON_ReplaceItemInObjectCaseSensitive(object, name, cJSON_CreateString(text));
}

/* Returns its schema. Generators join the bodies of all media types, so an untyped one would let any body compile. */
static cJSON *set_only_body(cJSON *operation, const char *media_type)
{
    cJSON *body = json_get(operation, "requestBody");
    cJSON_DeleteItemFromObjectCaseSensitive(body, "content");
    return cJSON_AddObjectToObject(cJSON_AddObjectToObject(cJSON_AddObjectToObject(body, "content"), media_type),
                                   "schema");
}

/* Every reply of success gets a schema with the typed `returned`, so that a program need not tell them apart. */
static void add_returned(cJSON *operation, cJSON *schemas, const RowType *type, Arena *arena)
{
    static const char *const REPLIES[][2] = {{"200", "Job"}, {"201", "Job"}, {"202", "Acceptance"}};
    const char *queue = type->queue->name, *item = arena_printf(arena, "Returned_%s", queue);
    schema_of_returned(cJSON_AddObjectToObject(schemas, item), type);
    for (size_t i = 0; i < COUNT_OF(REPLIES); i++) {
        const char *name = arena_printf(arena, "%s_%s", REPLIES[i][1], queue);
        cJSON *content = json_get(json_get(json_get(operation, "responses"), REPLIES[i][0]), "content");
        replace_text(json_get(json_get(content, "application/json"), "schema"), "$ref",
                     arena_printf(arena, SCHEMAS "%s", name));
        if (json_get(schemas, name))
            continue;
        cJSON *reply = cJSON_Duplicate(json_get(schemas, REPLIES[i][1]), true);
        cJSON *list = cJSON_Duplicate(json_get(schemas, "Returned"), true);
        cJSON_DeleteItemFromObjectCaseSensitive(list, "items");
        json_add_text(cJSON_AddObjectToObject(list, "items"), "$ref", arena_printf(arena, SCHEMAS "%s", item));
        json_set(json_get(reply, "properties"), "returned", list);
        cJSON_AddItemToObject(schemas, name, reply);
    }
}

static bool has_columns(const QueueView *view)
{
    return view->table && !table_traits(view->table)->takes_json;
}

static void add_queue(cJSON *document, const QueueView *view, Arena *arena)
{
    const char *name = view->settings->name;
    cJSON *paths = json_get(document, "paths");
    cJSON *operation = cJSON_Duplicate(json_get(json_get(paths, ANY_ROWS_PATH), "post"), true);
    cJSON_AddItemToObject(cJSON_AddObjectToObject(paths, arena_printf(arena, "/v1/queues/%s/rows", name)), "post",
                          operation);
    replace_text(operation, "operationId", arena_printf(arena, "postRows_%s", name));
    replace_text(operation, "summary", arena_printf(arena, "Post rows to %s", name));
    cJSON *schemas = json_get(json_get(document, "components"), "schemas");
    AUTO(ColumnRoles) roles = view->table ? table_roles(view->table, view->settings) : NULL;
    const RowType type = {view->table, view->settings, roles, view->settings->job.unknown_keys == UNKNOWN_IGNORE};
    const char *row = has_columns(view) ? arena_printf(arena, "Row_%s", name) : "Row";
    if (view->table && view->settings->returning.count)
        add_returned(operation, schemas, &type, arena);
    if (has_columns(view))
        schema_of_row(cJSON_AddObjectToObject(schemas, row), &type, NULL);
    schema_of_one_or_many(set_only_body(operation, "application/json"), arena_printf(arena, SCHEMAS "%s", row));
}

/* NULL for a source whose body is one JSON value, or may be. */
static const char *other_media_type(const SourceConfig *source)
{
    static const char *const TYPES[SENT_FORMATS] = {
        [SENT_AS_NDJSON] = "application/x-ndjson",       [SENT_AS_CSV] = "text/csv",
        [SENT_AS_TSV] = "text/tab-separated-values",     [SENT_AS_FORM] = "application/x-www-form-urlencoded",
        [SENT_AS_PROMETHEUS] = "application/x-protobuf",
    };
    return TYPES[source->format];
}

static void add_document(cJSON *schemas, const char *name, const SourceConfig *source, const QueueView *view)
{
    AUTO(ColumnRoles) roles = has_columns(view) ? table_roles(view->table, view->settings) : NULL;
    const JobOptions *options = source->job.unknown_keys ? &source->job : &view->settings->job;
    const RowType type = {view->table, view->settings, roles, options->unknown_keys == UNKNOWN_IGNORE};
    schema_of_document(cJSON_AddObjectToObject(schemas, name), source, roles ? &type : NULL);
}

static void add_source_body(cJSON *document, const Config *config, const SourceConfig *source, const QueueView *view,
                            Arena *arena)
{
    const char *name = arena_printf(arena, "Body_%s", source->name), *other = other_media_type(source);
    if (!other)
        add_document(json_get(json_get(document, "components"), "schemas"), name, source, view);
    for (size_t i = 0; i < source->path.count; i++) {
        cJSON *operation = json_get(json_get(json_get(document, "paths"), source->path.items[i]), "post");
        cJSON *schema = set_only_body(operation, other ? other : "application/json");
        if (other)
            json_add_text(schema, "type", "string");
        else if (config_source_at(config, source->path.items[i]) != source) /* no one source describes a shared path */
            schema_of_any(schema, "string", true);
        else if (source->rows)
            json_add_text(schema, "$ref", arena_printf(arena, SCHEMAS "%s", name));
        else
            schema_of_one_or_many(schema, arena_printf(arena, SCHEMAS "%s", name));
    }
}

static void add_sources(cJSON *document, Request *request)
{
    const Config *config = request->loop->config;
    cJSON *paths = json_get(document, "paths");
    source_list_add_operations(paths, json_get(json_get(paths, ANY_ROWS_PATH), "post"), config, request->token,
                               &request->arena);
    VECTOR_EACH (source, &config->sources) {
        Queue *queue = queues_find(request->loop->shared->process->queues, span_of(source->queue));
        AUTO(QueueView) view = queue ? queue_view(queue) : NULL;
        if (view && view->settings && token_has_queue(request->token, source->queue))
            add_source_body(document, config, source, view, &request->arena);
    }
}

static bool read_version(const Request *request, bool *is_30, Error *err)
{
    VECTOR_EACH (parameter, &request->parameters) {
        if (!span_is(parameter->name, "version"))
            continue;
        *is_30 = span_is(parameter->value, "3.0");
        if (!*is_30 && !span_is(parameter->value, "3.1"))
            return error_set(err, ERROR_USAGE, "version %s; give 3.0 or 3.1",
                             parameter->value.size ? "is not known" : "has no value");
    }
    return true;
}

void openapi_handle(Request *request)
{
    Error err;
    bool is_30 = false;
    if (!read_version(request, &is_30, &err)) {
        request_refuse(request, &err);
        return;
    }
    Queues *queues = request->loop->shared->process->queues;
    AUTO(cJSON) document = cJSON_Parse(FILE_OPENAPI_JSON);
    for (size_t i = 0; i < queues_count(queues); i++) {
        AUTO(QueueView) view = queue_view(queues_at(queues, i));
        if (view->settings && !callback_of_queue(view->settings->name) &&
            token_has_queue(request->token, view->settings->name))
            add_queue(document, view, &request->arena);
    }
    add_sources(document, request);
    if (is_30)
        openapi_convert_to_30(document);
    json_print(document, &request->reply.body);
    reply_begin(&request->reply, MHD_HTTP_OK, NULL);
}
