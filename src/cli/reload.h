/* Reading the configuration again while weir runs. */
#pragma once

#include "http/server.h"

/* Hashes from config_files_changed: at the last check, and at the last attempt to reload. */
typedef struct {
    uint64_t seen, tried;
} FileWatch;

/* The caller sets the first four. One thread at a time. */
typedef struct {
    const ConfigInput *input;
    Process *process;
    Server *server; /* or NULL */
    bool watches_main_file;
    FileWatch main_file, named_files;
    Micros look_at;
} Reloader;

/* A configuration that is wrong is logged, and the old one goes on. */
void reloader_reload(const Reloader *reloader);
/* Reloads when a file has changed. Call it several times a second. */
void reloader_tick(Reloader *reloader);
