/* Reading the configuration again while weir runs. */
#pragma once

#include "http/server.h"

/* `server` may be NULL. A configuration that is wrong is logged, and the old one goes on. */
void reload_configuration(const ConfigInput *input, Process *process, Server *server);

/* Notices that a file's content has changed. Zero knows no content. */
typedef struct {
    Buffer loaded, seen;
} FileWatch;

/* True once new content has stood from one call to the next, so that a file half saved is not read. */
bool file_watch_changed(FileWatch *watch, const char *path);
void file_watch_free(FileWatch *watch);
