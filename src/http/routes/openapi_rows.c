/* Gives each column the JSON types that it takes, or returns. */
#include "openapi_rows.h"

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
        return (ValueType){"object"};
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
    case TYPE_HSTORE:
        return (ValueType){"object"};
    case TYPE_OTHER:
    case TYPE_GEOGRAPHY:
        return (ValueType){"string", "object"}; /* an object if it has a cast to json */
    default:
        return value_type(column);
    }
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

void schema_of_any(cJSON *schema, const char *first, bool nullable)
{
    /* Every type is named, because some generators fail on a schema with none. */
    const char *second = strcmp(first, "object") == 0 ? "string" : "object";
    const char *const all[] = {first, "array", second, "number", "boolean", "null"};
    cJSON_AddItemToObject(schema, "type", cJSON_CreateStringArray(all, (int)COUNT_OF(all) - !nullable));
    cJSON_AddTrueToObject(schema, "additionalProperties");
    cJSON_AddObjectToObject(schema, "items");
}

/*
 * In openapi-fetch, a string or an array passes for an object whose keys are all optional, and so does an array of
 * wrong rows. They all have an indexOf, so forbidding that key by name rules them out. No unknown key is allowed
 * anyway.
 */
static void rule_out_strings_and_arrays(cJSON *schema)
{
    if (!json_get(schema, "required")->child && !json_flag(schema, "additionalProperties") &&
        !json_get(json_get(schema, "properties"), "indexOf"))
        cJSON_AddItemToObject(schema, "allOf", cJSON_Parse("[{\"properties\": {\"indexOf\": false}}]"));
}

/* Which way a value goes. */
typedef enum { SENT, SENT_WITH_UNKNOWN_KEYS, RETURNED } Direction;

/* NOLINTBEGIN(misc-no-recursion): no deeper than types are nested */
static void describe_column(cJSON *schema, const Column *column, Direction direction, bool nullable);

static void describe_fields(cJSON *schema, const Column *composite, Direction direction)
{
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    for (const Column *part = composite->parts; part < composite->parts + composite->part_count; part++) {
        describe_column(cJSON_AddObjectToObject(properties, part->name.data), part, direction, true);
        if (direction == RETURNED)
            json_append_text(required, part->name.data);
    }
    if (direction == RETURNED)
        return;
    cJSON_AddBoolToObject(schema, "additionalProperties", direction == SENT_WITH_UNKNOWN_KEYS);
    rule_out_strings_and_arrays(schema);
}

/* Of the column's value, or of one element of its array. */
static void describe_value(cJSON *schema, const Column *column, Direction direction, bool nullable)
{
    if (column->type == TYPE_JSON) {
        schema_of_any(schema, "object", nullable);
        return;
    }
    const ValueType type = direction == RETURNED ? returned_type(column) : value_type(column);
    add_types(schema, type, nullable);
    if (column->type == TYPE_COMPOSITE)
        describe_fields(schema, column, direction);
    else if (strcmp(type.second_type ? type.second_type : type.type, "object") == 0)
        cJSON_AddTrueToObject(schema, "additionalProperties");
    if (column->type == TYPE_TEXT && column->length)
        json_add_integer(schema, "maxLength", (int64_t)column->length);
    if (column->type != TYPE_ENUM)
        return;
    cJSON *labels = cJSON_AddArrayToObject(schema, "enum");
    for (size_t i = 0; i < column->labels.count; i++)
        json_append_text(labels, column->labels.items[i]);
    if (nullable)
        json_append_text(labels, NULL);
}

static void describe_column(cJSON *schema, const Column *column, Direction direction, bool nullable)
{
    json_add_text(schema, "description", column->type_name);
    if (column->is_array) {
        add_types(schema, (ValueType){"array"}, nullable);
        describe_value(cJSON_AddObjectToObject(schema, "items"), column, direction, true);
    } else {
        describe_value(schema, column, direction, nullable);
    }
}
/* NOLINTEND(misc-no-recursion) */

/* Whether a row that only changes or deletes a stored one must still give the column. */
static bool is_always_needed(const RowType *type, size_t column)
{
    const ColumnRoles roles = type->roles[column];
    return (queue_changes_rows(type->queue) && (roles & (ROLE_KEY | ROLE_VERSION))) ||
           ((roles & ROLE_SETTING) && (roles & ROLE_REQUIRED));
}

bool row_type_requires(const RowType *type, size_t column)
{
    const ColumnRoles roles = type->roles[column];
    if (roles & (ROLE_RECEIVED_AT | ROLE_EXTRA)) /* weir fills these */
        return false;
    if (!queue_changes_rows(type->queue))
        return roles & ROLE_REQUIRED;
    const bool may_take_default = type->queue->mode == MODE_UPSERT && !(roles & ROLE_VERSION) &&
                                  (table_columns(type->table)[column].has_default || (roles & ROLE_NULLABLE_KEY));
    return is_always_needed(type, column) && (!may_take_default || (roles & ROLE_REQUIRED));
}

void schema_of_column(cJSON *schema, const RowType *type, size_t column)
{
    const Column *described = &table_columns(type->table)[column];
    const bool needs_value = is_always_needed(type, column) && !(type->roles[column] & ROLE_NULLABLE_KEY);
    describe_column(schema, described, type->ignores_unknown_keys ? SENT_WITH_UNKNOWN_KEYS : SENT,
                    !needs_value && !table_refuses_null(type->table, described));
}

void schema_of_row(cJSON *schema, const RowType *type, const bool *left_out)
{
    const QueueConfig *queue = type->queue;
    json_add_text(schema, "type", "object");
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    cJSON_AddBoolToObject(schema, "additionalProperties", type->ignores_unknown_keys || queue->extra_column);
    for (size_t i = 0; i < table_column_count(type->table); i++) {
        const char *name = table_columns(type->table)[i].name.data;
        if (!(type->roles[i] & ROLE_SETTABLE) || (queue->mode == MODE_DELETE && !is_always_needed(type, i)) ||
            (left_out && left_out[i]))
            continue;
        schema_of_column(cJSON_AddObjectToObject(properties, name), type, i);
        if (row_type_requires(type, i))
            json_append_text(required, name);
    }
    if (queue->delete_when && !json_get(properties, queue->delete_when)) {
        cJSON *flag = cJSON_AddObjectToObject(properties, queue->delete_when);
        json_add_text(flag, "description", "If true or a time, the row with this key is deleted.");
        add_types(flag, (ValueType){"boolean", "string"}, true);
    }
    rule_out_strings_and_arrays(schema);
}

void schema_of_returned(cJSON *schema, const RowType *type)
{
    add_types(schema, (ValueType){"object"}, true);
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    if (type->queue->target.is_function) {
        cJSON *result = cJSON_AddObjectToObject(properties, "result");
        if (table_result(type->table))
            describe_column(result, table_result(type->table), RETURNED, true);
        json_append_text(required, "result");
    }
    for (size_t i = 0; i < table_column_count(type->table); i++) {
        const Column *column = &table_columns(type->table)[i];
        if (!(type->roles[i] & ROLE_RETURNED))
            continue;
        describe_column(cJSON_AddObjectToObject(properties, column->name.data), column, RETURNED, !column->not_null);
        json_append_text(required, column->name.data);
    }
}

void schema_of_one_or_many(cJSON *schema, const char *reference)
{
    cJSON *forms = cJSON_AddArrayToObject(schema, "oneOf");
    json_add_text(json_append_object(forms), "$ref", reference);
    cJSON *many = json_append_object(forms);
    json_add_text(many, "type", "array");
    json_add_text(cJSON_AddObjectToObject(many, "items"), "$ref", reference);
}
