/* Rules that involve several keys: defaults that depend on other keys, and combinations that are refused. */
#pragma once

#include "document.h"

/* Prefixes the error with where the key was given, or else with where its section begins. Returns false. */
bool prefix_origin(const Section *section, const char *key, Error *err);
/* For a function that has `section` and `err`. */
#define REFUSE(key, ...) (error_set(err, ERROR_USAGE, __VA_ARGS__), prefix_origin(section, key, err))

/* Each validates and completes a struct after section_fill. `config` has the sections that were built earlier. */
bool server_complete(ServerConfig *server, const Section *section, Error *err);
bool queue_complete(QueueConfig *queue, const Section *section, const Config *config, Error *err);
bool schedule_complete(ScheduleConfig *schedule, const Section *section, const Config *config, Error *err);
bool callback_complete(QueueConfig *callback, const Section *section, Error *err);
/* The first key that the queue's other keys rule out, or NULL. */
const char *queue_unfit_key(QueueConfig *queue, const Section *section);

/* Each kind of target, by its TargetKind, without a name. */
extern const TargetConfig TARGETS[TARGET_KINDS];
