/*
 * Rewrites the API's document as OpenAPI 3.0. Most generators also make poor code of a choice between types, so each
 * value gets one type, a body is always an array, and an operation has one type for its successful replies.
 */
#include "openapi_30.h"

#define SCHEMAS "#/components/schemas/"
/* In Go, NewGroup is also the constructor of Group. */
#define CLASHING_NAME "NewGroup"
#define FREE_NAME "GroupSettings"

/* The first type. But an exact decimal is sent as a string, since generators would make it a floating-point number. */
static void choose_type(cJSON *schema, const cJSON *types, bool is_returned)
{
    const char *type = types->child->valuestring;
    if (!is_returned && strcmp(type, "number") == 0 && json_find_text(types, "string"))
        type = "string";
    if (json_find_text(types, "null"))
        cJSON_AddTrueToObject(schema, "nullable");
    cJSON *labels = json_get(schema, "enum");
    if (labels && json_find_text(types, "null")) /* the last label is null, which generators cannot name */
        cJSON_DeleteItemFromArray(labels, cJSON_GetArraySize(labels) - 1);
    if (strcmp(type, "array") != 0)
        cJSON_DeleteItemFromObjectCaseSensitive(schema, "items");
    if (strcmp(type, "object") != 0)
        cJSON_DeleteItemFromObjectCaseSensitive(schema, "additionalProperties");
    json_set(schema, "type", cJSON_CreateString(type));
}

/* Keywords are told from properties of the same name by their values, which are no objects. */
static void convert_schemas(cJSON *node, bool is_returned)
{
    cJSON *types = json_get(node, "type"), *choices = json_get(node, "oneOf");
    if (cJSON_IsArray(types))
        choose_type(node, types, is_returned);
    if (cJSON_IsArray(choices)) {
        AUTO(cJSON) last = cJSON_DetachItemFromArray(choices, cJSON_GetArraySize(choices) - 1);
        cJSON_DeleteItemFromObjectCaseSensitive(node, "oneOf");
        for (cJSON *member = last->child; member; member = member->next)
            json_set(node, member->string, cJSON_Duplicate(member, true));
    }
    if (cJSON_IsArray(json_get(node, "allOf"))) /* it only helps TypeScript */
        cJSON_DeleteItemFromObjectCaseSensitive(node, "allOf");
    const char *constant = json_text(node, "const");
    if (constant) {
        cJSON_AddItemToObject(node, "enum", cJSON_CreateStringArray(&constant, 1));
        cJSON_DeleteItemFromObjectCaseSensitive(node, "const");
    }
    const char *reference = json_text(node, "$ref");
    if (reference)
        cJSON_DeleteItemFromObjectCaseSensitive(node, "description");
    if (reference && strcmp(reference, SCHEMAS CLASHING_NAME) == 0)
        json_set(node, "$ref", cJSON_CreateString(SCHEMAS FREE_NAME));
    if (json_text(node, "type") && strcmp(json_text(node, "type"), "number") == 0 && !json_get(node, "format"))
        json_add_text(node, "format", "double");              /* the default is 32 bits in several languages */
    if (cJSON_IsTrue(json_get(node, "additionalProperties"))) /* the default; generators read it as "any object" */
        cJSON_DeleteItemFromObjectCaseSensitive(node, "additionalProperties");
    if (cJSON_IsArray(json_get(node, "required")) && !json_get(node, "required")->child)
        cJSON_DeleteItemFromObjectCaseSensitive(node, "required");
    for (cJSON *child = node->child; child; child = child->next)
        convert_schemas(child, is_returned);
}

static cJSON *resolve(const cJSON *schemas, cJSON *schema)
{
    const char *reference = json_text(schema, "$ref");
    return reference ? json_get(schemas, strrchr(reference, '/') + 1) : schema;
}

/* Makes `schema` also describe what `other` does. */
static void widen(const cJSON *schemas, cJSON *schema, cJSON *other)
{
    schema = resolve(schemas, schema);
    other = resolve(schemas, other);
    if (!schema || !other || schema == other)
        return;
    cJSON *item, *labels = json_get(schema, "enum"), *required = json_get(schema, "required");
    cJSON_ArrayForEach (item, json_get(other, "enum"))
        if (labels && cJSON_IsString(item) && !json_find_text(labels, item->valuestring))
            cJSON_AddItemToArray(labels, cJSON_Duplicate(item, false));
    for (int i = cJSON_GetArraySize(required); i--;)
        if (!json_find_text(json_get(other, "required"), cJSON_GetArrayItem(required, i)->valuestring))
            cJSON_DeleteItemFromArray(required, i);
    cJSON *properties = json_get(schema, "properties");
    cJSON_ArrayForEach (item, json_get(other, "properties")) {
        if (json_get(properties, item->string))
            widen(schemas, json_get(properties, item->string), item);
        else if (properties)
            cJSON_AddItemToObject(properties, item->string, cJSON_Duplicate(item, true));
    }
}

/* Generated clients decode every successful reply as the first one that is listed. */
static void merge_replies(const cJSON *schemas, const cJSON *operation)
{
    cJSON *reply, *first = NULL;
    cJSON_ArrayForEach (reply, json_get(operation, "responses")) {
        cJSON *schema = json_get(json_get(json_get(reply, "content"), "application/json"), "schema");
        if (reply->string[0] != '2')
            continue;
        first = first ? first : schema;
        widen(schemas, first, schema);
    }
}

void openapi_convert_to_30(cJSON *document)
{
    cJSON *schemas = json_get(json_get(document, "components"), "schemas"), *path, *operation;
    cJSON_AddItemToObject(schemas, FREE_NAME, cJSON_DetachItemFromObjectCaseSensitive(schemas, CLASHING_NAME));
    cJSON_ArrayForEach (path, json_get(document, "paths"))
        cJSON_ArrayForEach (operation, path)
            merge_replies(schemas, operation);
    convert_schemas(json_get(document, "paths"), false);
    cJSON *group, *component;
    cJSON_ArrayForEach (group, json_get(document, "components"))
        cJSON_ArrayForEach (component, group)
            convert_schemas(component, span_begins_with(span_of(component->string), span_of("Returned_")));
    cJSON_ReplaceItemInObjectCaseSensitive(document, "openapi", cJSON_CreateString("3.0.3"));
}
