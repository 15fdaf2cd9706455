/* Rewrites the API's document for code generators that read only OpenAPI 3.0. */
#pragma once

#include "util/json.h"

void openapi_convert_to_30(cJSON *document);
