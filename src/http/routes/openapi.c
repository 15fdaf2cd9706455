/* /openapi.json: openapi.yaml, with an operation for each queue whose rows are typed after its table. */
#include "handlers.h"

#include "openapi.json.h"
#include "openapi_30.h"
#include "source_list.h"
#include "util/json.h"

#define ANY_ROWS_PATH "/v1/queues/{queue}/rows"

typedef struct {
    const char *type, *second_type, *format;
} ValueType;

/* Most JSON libraries round what has more than 53 bits, so such numbers may also come as strings. */
static ValueType value_type(const Column *column)
{
    switch (column->type) {
    case TYPE_INTEGER:
        return column->bytes == 8 ? (ValueType){"integer", "string", "int64"} : (ValueType){"integer", NULL, "int32"};
    case TYPE_NUMERIC:
    case TYPE_MONEY:
        return (ValueType){"number", "string"};
    case TYPE_FLOAT:
        return (ValueType){"number"};
    case TYPE_BOOL:
        return (ValueType){"boolean"};
    case TYPE_UUID:
        return (ValueType){"string", NULL, "uuid"};
    case TYPE_DATE:
        return (ValueType){"string", NULL, "date"};
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return (ValueType){"string", "number"};
    case TYPE_COMPOSITE:
    case TYPE_HSTORE:
    case TYPE_GEOGRAPHY:
        return (ValueType){"string", "object"};
    default:
        return (ValueType){"string"};
    }
}

/* As PostgreSQL's to_json writes it, which makes strings of NaN and Infinity. */
static ValueType returned_type(const Column *column)
{
    switch (column->type) {
    case TYPE_INTEGER:
        return (ValueType){"integer", NULL, value_type(column).format};
    case TYPE_FLOAT:
        return (ValueType){"number", "string"};
    case TYPE_MONEY:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return (ValueType){"string"};
    case TYPE_COMPOSITE:
    case TYPE_HSTORE:
        return (ValueType){"object"};
    case TYPE_OTHER:
    case TYPE_GEOGRAPHY:
        return (ValueType){"string", "object"}; /* an object if it has a cast to json */
    default:
        return value_type(column);
    }
}

static void append_text(cJSON *array, const char *text)
{
    cJSON_AddItemToArray(array, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static void add_types(cJSON *schema, ValueType type, bool nullable)
{
    const char *names[3] = {type.type, type.second_type};
    int count = type.second_type ? 2 : 1;
    if (nullable)
        names[count++] = "null";
    cJSON_AddItemToObject(schema, "type",
                          count == 1 ? cJSON_CreateString(names[0]) : cJSON_CreateStringArray(names, count));
    if (type.format)
        json_add_text(schema, "format", type.format);
}

/* Of the column's value, or of one element of its array. */
static void describe_value(cJSON *schema, const Column *column, ValueType type, bool nullable)
{
    if (column->type == TYPE_JSON) { /* every type is named, because some generators fail on a schema with none */
        static const char *const ALL[] = {"object", "array", "string", "number", "boolean", "null"};
        cJSON_AddItemToObject(schema, "type", cJSON_CreateStringArray(ALL, (int)COUNT_OF(ALL) - !nullable));
        cJSON_AddTrueToObject(schema, "additionalProperties");
        cJSON_AddObjectToObject(schema, "items");
        return;
    }
    add_types(schema, type, nullable);
    if (column->type == TYPE_TEXT && column->length)
        json_add_integer(schema, "maxLength", (int64_t)column->length);
    if (column->type != TYPE_ENUM)
        return;
    cJSON *labels = cJSON_AddArrayToObject(schema, "enum");
    for (size_t i = 0; i < column->labels.count; i++)
        append_text(labels, column->labels.items[i]);
    if (nullable)
        append_text(labels, NULL);
}

static void describe_column(cJSON *schema, const Column *column, ValueType type, bool nullable)
{
    json_add_text(schema, "description", column->type_name);
    if (column->is_array) {
        add_types(schema, (ValueType){"array"}, nullable);
        describe_value(cJSON_AddObjectToObject(schema, "items"), column, type, true);
    } else {
        describe_value(schema, column, type, nullable);
    }
}

static bool is_required(ColumnRoles roles, const QueueConfig *queue)
{
    if (!queue_adds_rows(queue))
        return (roles & (ROLE_KEY | ROLE_VERSION)) && !(roles & ROLE_RECEIVED_AT);
    /* An upsert needs only the key of a row that exists. */
    return (roles & ROLE_REQUIRED) && (queue->mode != MODE_UPSERT || (roles & ROLE_KEY));
}

static void describe_row(cJSON *schema, const Table *table, const QueueConfig *queue)
{
    json_add_text(schema, "type", "object");
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    cJSON_AddBoolToObject(schema, "additionalProperties",
                          queue->job.unknown_keys == UNKNOWN_IGNORE || queue->extra_column);
    AUTO(ColumnRoles) roles = table_roles(table, queue);
    for (size_t i = 0; i < table_column_count(table); i++) {
        const Column *column = &table_columns(table)[i];
        bool finds_row = roles[i] & (ROLE_KEY | ROLE_VERSION);
        if (!(roles[i] & ROLE_SETTABLE) || (queue->mode == MODE_DELETE && !finds_row))
            continue;
        describe_column(cJSON_AddObjectToObject(properties, column->name.data), column, value_type(column),
                        !table_refuses_null(table, column));
        if (is_required(roles[i], queue))
            append_text(required, column->name.data);
    }
    if (queue->delete_when && !json_get(properties, queue->delete_when)) {
        cJSON *flag = cJSON_AddObjectToObject(properties, queue->delete_when);
        json_add_text(flag, "description", "If true, the row with this key is deleted.");
        add_types(flag, (ValueType){"boolean"}, true);
    }
}

static void describe_returned(cJSON *schema, const Table *table, const QueueConfig *queue)
{
    add_types(schema, (ValueType){"object"}, true);
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    if (queue->target.is_function) {
        cJSON *result = cJSON_AddObjectToObject(properties, "result");
        if (table_result(table))
            describe_column(result, table_result(table), returned_type(table_result(table)), true);
        append_text(required, "result");
    }
    AUTO(ColumnRoles) roles = table_roles(table, queue);
    for (size_t i = 0; i < table_column_count(table); i++) {
        const Column *column = &table_columns(table)[i];
        if (!(roles[i] & ROLE_RETURNED))
            continue;
        describe_column(cJSON_AddObjectToObject(properties, column->name.data), column, returned_type(column),
                        !column->not_null);
        append_text(required, column->name.data);
    }
}

static const char *joined(Arena *arena, const char *before, const char *name, const char *after)
{
    SCOPED(Buffer) text = {0};
    buffer_printf(&text, "%s%s%s", before, name, after);
    return arena_copy(arena, buffer_span(&text)).data;
}

static void replace_text(cJSON *object, const char *name, const char *text)
{
    cJSON_ReplaceItemInObjectCaseSensitive(object, name, cJSON_CreateString(text));
}

/* openapi.yaml gives the body as one row or an array of them. */
static void refer_to_row(cJSON *operation, const char *reference)
{
    cJSON *content = json_get(json_get(json_get(operation, "requestBody"), "content"), "application/json");
    cJSON *forms = json_get(json_get(content, "schema"), "oneOf");
    replace_text(cJSON_GetArrayItem(forms, 0), "$ref", reference);
    replace_text(json_get(cJSON_GetArrayItem(forms, 1), "items"), "$ref", reference);
}

/* Every reply of success gets a schema with the typed `returned`, so that a program need not tell them apart. */
static void add_returned(cJSON *operation, cJSON *schemas, const QueueView *view, Arena *arena)
{
    static const char *const REPLIES[][2] = {{"200", "Job"}, {"201", "Job"}, {"202", "Acceptance"}};
    const char *queue = view->settings->name, *item = joined(arena, "Returned_", queue, "");
    describe_returned(cJSON_AddObjectToObject(schemas, item), view->table, view->settings);
    for (size_t i = 0; i < COUNT_OF(REPLIES); i++) {
        const char *name = joined(arena, REPLIES[i][1], "_", queue);
        cJSON *content = json_get(json_get(json_get(operation, "responses"), REPLIES[i][0]), "content");
        replace_text(json_get(json_get(content, "application/json"), "schema"), "$ref",
                     joined(arena, "#/components/schemas/", name, ""));
        if (json_get(schemas, name))
            continue;
        cJSON *reply = cJSON_Duplicate(json_get(schemas, REPLIES[i][1]), true);
        cJSON *list = cJSON_Duplicate(json_get(schemas, "Returned"), true);
        cJSON_DeleteItemFromObjectCaseSensitive(list, "items");
        json_add_text(cJSON_AddObjectToObject(list, "items"), "$ref", joined(arena, "#/components/schemas/", item, ""));
        cJSON_DeleteItemFromObjectCaseSensitive(json_get(reply, "properties"), "returned");
        cJSON_AddItemToObject(json_get(reply, "properties"), "returned", list);
        cJSON_AddItemToObject(schemas, name, reply);
    }
}

static void add_queue(cJSON *document, const QueueView *view, Arena *arena)
{
    const char *name = view->settings->name;
    cJSON *paths = json_get(document, "paths");
    cJSON *operation = cJSON_Duplicate(json_get(json_get(paths, ANY_ROWS_PATH), "post"), true);
    cJSON_AddItemToObject(cJSON_AddObjectToObject(paths, joined(arena, "/v1/queues/", name, "/rows")), "post",
                          operation);
    replace_text(operation, "operationId", joined(arena, "postRows_", name, ""));
    replace_text(operation, "summary", joined(arena, "Post rows to ", name, ""));
    if (!view->table)
        return;
    cJSON *schemas = json_get(json_get(document, "components"), "schemas");
    if (view->settings->returning.count)
        add_returned(operation, schemas, view, arena);
    if (table_traits(view->table)->takes_json)
        return;
    describe_row(cJSON_AddObjectToObject(schemas, joined(arena, "Row_", name, "")), view->table, view->settings);
    refer_to_row(operation, joined(arena, "#/components/schemas/Row_", name, ""));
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
    cJSON *paths = json_get(document, "paths");
    source_list_add_operations(paths, json_get(json_get(paths, ANY_ROWS_PATH), "post"), request->loop->config,
                               request->token, &request->arena);
    if (is_30)
        openapi_convert_to_30(document);
    json_print(document, &request->reply.body);
    reply_begin(&request->reply, MHD_HTTP_OK, NULL);
}
