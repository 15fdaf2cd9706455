/* Keeps the content of a configuration's files, to tell later whether they have changed, or have been cut off. */
#include "files.h"

#include "util/take.h"

#include <sys/stat.h>
#include <xxhash.h>

bool files_read_main(const ConfigInput *input, Config *config, Error *err)
{
    SCOPED(Buffer) bytes = {0};
    Span text = input->text;
    if (text.data)
        take_text(&text, "\xEF\xBB\xBF");
    else if (input->path && !text_file_load(input->path, &bytes, &text, err))
        return false;
    config->text = arena_copy(&config->arena, text);
    config->origin = arena_strdup(&config->arena, input->path ? input->path : "WEIR_CONFIG_TEXT");
    return true;
}

/* Empty if it cannot be read. A pipe is left alone, because a look would use up its content. */
static Span look_at(const char *path, Buffer *bytes)
{
    struct stat status;
    Span text;
    Error ignored;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return is_file && text_file_load(path, bytes, &text, &ignored) ? text : SPAN("");
}

static const ConfigFile *find_file(const Config *config, Span path)
{
    VECTOR_EACH (file, &config->files)
        if (span_is(path, file->path))
            return file;
    return NULL;
}

static void note_file(Config *config, Span path)
{
    if (!path.size || find_file(config, path))
        return;
    SCOPED(Buffer) bytes = {0};
    const char *name = arena_copy(&config->arena, path).data;
    VECTOR_PUSH(&config->files, (ConfigFile){name, arena_copy(&config->arena, look_at(name, &bytes))});
}

static bool names_files(const Setting *setting)
{
    return span_is(span_of(strrchr(setting->name, '_')), "_file") ||
           is_one_of(span_of(setting->name), "tls_cert tls_key");
}

void files_note_named(const Document *document, Config *config)
{
    VECTOR_EACH (section, &document->sections)
        VECTOR_EACH (entry, &section->entries) {
            const char separator = entry->setting->type == SETTING_NAMES ? ',' : '\0';
            for (Span paths = entry->value; paths.size && names_files(entry->setting);)
                note_file(config, span_trim(span_cut(&paths, separator)));
        }
}

uint64_t config_files_changed(const ConfigFile *files, size_t count)
{
    uint64_t hash = 0;
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        SCOPED(Buffer) bytes = {0};
        Span text = look_at(files[i].path, &bytes);
        has_changed = has_changed || !span_equal(text, files[i].text);
        hash = XXH3_64bits_withSeed(text.data, text.size, hash);
    }
    return has_changed ? hash | 1 : 0;
}

static bool is_line_break(char c)
{
    return c == '\n' || c == '\r';
}

static bool ends_a_line(Span text)
{
    return text.size && is_line_break(text.data[text.size - 1]);
}

/* Some files never had a last line break, so its absence alone proves nothing. */
static bool check_not_cut(const char *path, Span before, Span now, Error *err)
{
    const bool ends_pem = now.size > 5 && span_is(span_from(now, now.size - 5), "-----");
    if (span_trim(now).size >= span_trim(before).size || ends_a_line(now) || ends_pem)
        return true;
    bool is_cut = ends_a_line(before) || (span_begins_with(before, now) && !is_line_break(before.data[now.size]));
    return !is_cut || error_set(err, ERROR_USAGE,
                                "%s seems cut off: it is shorter than before, and ends within a line. If it is whole, "
                                "end it with a line break",
                                path);
}

static bool has_tokens(const Config *config)
{
    return config->server.admin_token || config->tokens.count;
}

/* A file cut between two lines looks like an edit, so it is refused only if it loses every token or every queue. */
static bool check_enough_is_left(const Config *running, const Config *fresh, Error *err)
{
    bool loses_tokens = has_tokens(running) && !has_tokens(fresh);
    bool loses_queues = running->queues.count && !fresh->queues.count;
    return !span_begins_with(running->text, fresh->text) || !(loses_tokens || loses_queues) ||
           error_set(err, ERROR_USAGE,
                     "%s seems cut off: it has lost its end, and with it every %s. If it is whole, end it with a "
                     "comment",
                     fresh->origin, loses_tokens ? "token" : "queue");
}

bool config_check_files_are_whole(const Config *running, const Config *fresh, Error *err)
{
    if (span_trim(running->text).size && !span_trim(fresh->text).size)
        return error_set(err, ERROR_USAGE, "%s is empty", fresh->origin);
    VECTOR_EACH (file, &fresh->files) {
        const ConfigFile *before = find_file(running, span_of(file->path));
        if (before && !check_not_cut(file->path, before->text, file->text, err))
            return false;
    }
    return check_not_cut(fresh->origin, running->text, fresh->text, err) && check_enough_is_left(running, fresh, err);
}
