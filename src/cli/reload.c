/* Reloads the configuration, and notices when its files change. */
#include "reload.h"

#define LOOK_INTERVAL (500 * MILLISECOND)

/* A reload cannot change these, except for the password in `database`. */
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
        if (span_equal(buffer_span(&before), buffer_span(&after)) ||
            (strcmp(setting->name, "database") == 0 &&
             pg_differs_only_in_password(buffer_text(&before), buffer_text(&after))))
            continue;
        Error ignored;
        setting_parse(setting, &fresh->server, buffer_span(&before), &fresh->arena, &ignored);
        log_warning("%s has changed, which takes effect only at the next start", setting->name);
    }
}

static void reload_from(const Reloader *reloader, const ConfigInput *input)
{
    Error err;
    Server *server = reloader->server;
    AUTO(Config) running = process_config(reloader->process);
    AUTO(Config) fresh = config_load(input, &err);
    bool is_whole = fresh && config_check_files_are_whole(running, fresh, &err);
    if (is_whole)
        keep_fixed_keys(running, fresh);
    if (!is_whole || (server && !(server_admits(server, fresh, &err) && stores_check_data_dir(fresh, &err))) ||
        !process_reload(reloader->process, fresh, &err)) {
        log_error("not reloaded, so the old settings go on: %s", error_for_log(&err).text);
        return;
    }
    pg_address_set_password(reloader->process->database, fresh->server.database);
    log_configure(fresh->server.log_level, fresh->server.log_format);
    if (server && !server_reload(server, &err))
        log_error("reloaded, but the old certificate goes on: %s", error_for_log(&err).text);
    else
        log_info("reloaded the configuration");
}

void reloader_reload(const Reloader *reloader)
{
    reload_from(reloader, reloader->input);
}

/* True once for each change, when two checks in a row see the same content. So a half-saved file is not read. */
static bool has_settled(FileWatch *watch, const ConfigFile *files, size_t count)
{
    uint64_t now = config_files_changed(files, count);
    bool is_due = now == watch->seen && now != watch->tried;
    watch->seen = now;
    if (is_due)
        watch->tried = now;
    return is_due && now;
}

void reloader_tick(Reloader *reloader)
{
    if (clock_monotonic() < reloader->look_at)
        return;
    reloader->look_at = clock_monotonic() + LOOK_INTERVAL;
    AUTO(Config) running = process_config(reloader->process);
    bool watches = reloader->watches_main_file;
    if (watches && has_settled(&reloader->main_file, &(ConfigFile){running->origin, running->text}, 1)) {
        reloader_reload(reloader);
    } else if (has_settled(&reloader->named_files, running->files.items, running->files.count)) {
        /* Reuse the main file's running text, so that only the changed secrets and keys take effect. */
        ConfigInput input = *reloader->input;
        input.text = running->text;
        reload_from(reloader, &input);
        reloader->main_file.tried = 0; /* it may have been refused for one of these files */
    }
}
