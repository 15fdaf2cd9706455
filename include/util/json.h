/*
 * Helpers over cJSON, for admin requests and replies. Never use it for row values: it rounds numbers and cuts strings.
 */
#pragma once

#include "util/buffer.h"
#include "util/clock.h"

#include <cjson/cJSON.h>
#include <stdint.h>

DEFINE_AUTO(cJSON, cJSON_Delete)

/* A missing member, or one of another type, gives NULL, 0 or false. Names match exactly. */
cJSON *json_get(const cJSON *object, const char *name);
const char *json_text(const cJSON *object, const char *name);
/* Takes a number, or a string of digits: cJSON rounds numbers above 2^53. */
int64_t json_integer(const cJSON *object, const char *name);
bool json_flag(const cJSON *object, const char *name);
/* The first item of an array that is this string, or NULL. */
cJSON *json_find_text(const cJSON *array, const char *text);

/* Exact even above 2^53. */
void json_add_integer(cJSON *object, const char *name, int64_t value);
/* As a string, because JavaScript would round it. */
void json_add_id(cJSON *object, const char *name, int64_t id);
/* As RFC 3339. NEVER becomes null. */
void json_add_time(cJSON *object, const char *name, Micros wall);
/* NULL becomes null. */
void json_add_text(cJSON *object, const char *name, const char *text);
void json_append_text(cJSON *array, const char *text);
/* Takes `value`, in place of any member of that name. */
void json_set(cJSON *object, const char *name, cJSON *value);
cJSON *json_append_object(cJSON *array);
void json_print(const cJSON *json, Buffer *out);
