/* Makes a TokenConfig of a [token] section. */
#pragma once

#include "document.h"

/* After section_fill. `config` has the server's settings and the earlier tokens. */
bool token_complete(TokenConfig *token, const Section *section, Config *config, Error *err);
