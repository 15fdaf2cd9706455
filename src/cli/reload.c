/* Reloads the configuration, and notices when its file changes. */
#include "reload.h"

/* These shape what is already open. */
static const char *const FIXED_KEYS[] = {"listen",         "data_dir",    "database",
                                         "db_connections", "max_clients", "http_threads"};

/* Keeps the running value of each, so that every part of the process goes on seeing the same one. */
static void keep_fixed_keys(const Config *running, Config *fresh)
{
    for (size_t i = 0; i < COUNT_OF(FIXED_KEYS); i++) {
        const Setting *setting = setting_find(SERVER_SETTINGS, span_of(FIXED_KEYS[i]));
        SCOPED(Buffer) before = {0};
        SCOPED(Buffer) after = {0};
        if (!setting_is_zero(setting, &running->server))
            setting_format(setting, &running->server, &before);
        if (!setting_is_zero(setting, &fresh->server))
            setting_format(setting, &fresh->server, &after);
        if (span_equal(buffer_span(&before), buffer_span(&after)))
            continue;
        Error ignored;
        setting_parse(setting, &fresh->server, buffer_span(&before), &fresh->arena, &ignored);
        log_warning("%s has changed, which takes effect only at the next start", setting->name);
    }
}

void reload_configuration(const ConfigInput *input, Process *process, Server *server)
{
    Error err;
    AUTO(Config) running = process_config(process);
    AUTO(Config) fresh = config_load(input, &err);
    if (fresh)
        keep_fixed_keys(running, fresh);
    if (!fresh || (server && !(server_admits(server, fresh, &err) && stores_check_data_dir(fresh, &err))) ||
        !process_reload(process, fresh, &err)) {
        log_error("not reloaded, so the old settings go on: %s", error_for_log(&err).text);
        return;
    }
    log_configure(fresh->server.log_level, fresh->server.log_format);
    if (server && !server_reload(server, &err))
        log_error("reloaded, but the old certificate goes on: %s", error_for_log(&err).text);
    else
        log_info("reloaded the configuration");
}

static void copy(Buffer *to, const Buffer *from)
{
    to->size = 0;
    buffer_add(to, buffer_span(from));
}

bool file_watch_changed(FileWatch *watch, const char *path)
{
    SCOPED(Buffer) now = {0};
    Error ignored;
    if (!file_load(path, &now, &ignored) || !now.size)
        return false;
    bool stood = span_equal(buffer_span(&now), buffer_span(&watch->seen));
    bool changed = stood && !span_equal(buffer_span(&now), buffer_span(&watch->loaded));
    if (changed || !watch->loaded.size)
        copy(&watch->loaded, &now);
    copy(&watch->seen, &now);
    return changed;
}

void file_watch_free(FileWatch *watch)
{
    buffer_free(&watch->loaded);
    buffer_free(&watch->seen);
}
