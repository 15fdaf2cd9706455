/* The rules for sources that have a path in common. */
#pragma once

#include "document.h"

/* Checks a complete source against those that `config` already has. */
bool shared_paths_check(const SourceConfig *source, const Section *section, const Config *config, Error *err);
