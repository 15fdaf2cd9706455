/* Ids in JSON. They travel as strings, because they have more digits than cJSON and JavaScript keep. */
#pragma once

#include "util/json.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    char text[24];
} Digits;

static inline Digits json_id(int64_t id)
{
    Digits digits;
    snprintf(digits.text, sizeof digits.text, "%" PRId64, id);
    return digits;
}

static inline void json_add_id(cJSON *object, const char *name, int64_t id)
{
    json_add_text(object, name, json_id(id).text);
}

static inline void json_append_id(cJSON *array, int64_t id)
{
    cJSON_AddItemToArray(array, cJSON_CreateString(json_id(id).text));
}

/* The first object in the array whose member `name` is this text. */
static inline cJSON *json_find(const cJSON *array, const char *name, const char *text)
{
    cJSON *item = array->child;
    while (item && !span_is(span_of(json_text(item, name)), text))
        item = item->next;
    return item;
}
