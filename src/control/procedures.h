/* The tasks that a function in the weir schema carries out. */
#pragma once

#include "requests.h"

/* What a route's request is made from. */
typedef struct {
    Upkeep *upkeep;
    const Task *task;
    Query query;
    Arena arena;
    cJSON *request;
} Draft;

typedef struct {
    const char *function; /* weir.control_NAME */
    const Setting *parameters;
    bool (*prepare)(Draft *draft, Error *err);
    /* Optional: makes the reply from what the function answered. */
    cJSON *(*finish)(const Upkeep *upkeep, const Task *task, const cJSON *reply, Error *err);
    bool steers; /* it changes what workers should do, so they are told before the caller is */
} Procedure;

extern const Procedure PROCEDURES[TASK_KINDS];
