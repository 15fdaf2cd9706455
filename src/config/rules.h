/* What holds between keys: defaults that depend on others, and combinations that could not work. */
#pragma once

#include "document.h"

/* Each completes the struct that section_fill made of the section. `config` holds what was completed before it. */
bool server_complete(ServerConfig *server, const Section *section, Error *err);
bool queue_complete(QueueConfig *queue, const Section *section, const Config *config, Error *err);
bool token_complete(const TokenConfig *token, const Section *section, const Config *config, Error *err);
bool callback_complete(const CallbackConfig *callback, const Section *section, Error *err);
