/* Reads and builds cJSON values. */
#include "util/json.h"

#include <inttypes.h>
#include <stdio.h>

cJSON *json_get(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

const char *json_text(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(json_get(object, name));
}

int64_t json_integer(const cJSON *object, const char *name)
{
    const cJSON *member = json_get(object, name);
    if (cJSON_IsString(member) || cJSON_IsRaw(member))
        return strtoll(member->valuestring, NULL, 10);
    return cJSON_IsNumber(member) ? (int64_t)MAX(MIN(member->valuedouble, 9e18), -9e18) : 0;
}

bool json_flag(const cJSON *object, const char *name)
{
    return cJSON_IsTrue(json_get(object, name));
}

cJSON *json_find_text(const cJSON *array, const char *text)
{
    cJSON *item;
    cJSON_ArrayForEach (item, array)
        if (cJSON_IsString(item) && strcmp(item->valuestring, text) == 0)
            return item;
    return NULL;
}

void json_add_integer(cJSON *object, const char *name, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    cJSON_AddRawToObject(object, name, digits);
}

void json_add_text(cJSON *object, const char *name, const char *text)
{
    cJSON_AddItemToObject(object, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_add_id(cJSON *object, const char *name, int64_t id)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, id);
    json_add_text(object, name, digits);
}

void json_add_time(cJSON *object, const char *name, Micros wall)
{
    json_add_text(object, name, wall == NEVER ? NULL : clock_format(wall).text);
}

void json_append_text(cJSON *array, const char *text)
{
    cJSON_AddItemToArray(array, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_set(cJSON *object, const char *name, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    cJSON_AddItemToObject(object, name, value);
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

void json_print(const cJSON *json, Buffer *out)
{
    AUTO(char) text = cJSON_PrintUnformatted(json);
    buffer_add_text(out, text);
}
