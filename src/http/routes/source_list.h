/* The sources' part of /openapi.json. */
#pragma once

#include "config/config.h"
#include "util/json.h"

/* Adds an operation for each path of each source, modelled on that of a plain post. */
void source_list_add_operations(cJSON *paths, const cJSON *plain_post, const Config *config, const TokenConfig *token,
                                Arena *arena);
