/* Keeps the sections of a Document, and parses their values into structs. */
#include "document.h"

#include "secret_list.h"
#include "util/file.h"
#include "util/take.h"
#include "util/text.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

const char *const SECTION_NAMES[SECTION_KINDS] = {"server",   "queue",  "category", "redis",   "token",
                                                  "callback", "source", "defaults", "schedule"};

typedef struct {
    const Setting *settings;
    size_t base;
} KeyTable;

enum { MAX_TABLES = 3, MAX_FILE_BYTES = 1 << 20 };

static const KeyTable SECTION_KEYS[SECTION_KINDS][MAX_TABLES] = {
    [SECTION_SERVER] = {{SERVER_SETTINGS}},
    [SECTION_QUEUE] = {{QUEUE_SETTINGS}, {JOB_DEFAULT_SETTINGS, offsetof(QueueConfig, job)}},
    [SECTION_DEFAULTS] = {{QUEUE_SETTINGS}, {JOB_DEFAULT_SETTINGS, offsetof(QueueConfig, job)}},
    [SECTION_CATEGORY] = {{CATEGORY_SETTINGS}},
    [SECTION_REDIS] = {{REDIS_SETTINGS}},
    [SECTION_TOKEN] = {{TOKEN_SETTINGS}},
    [SECTION_CALLBACK] = {{CALLBACK_SETTINGS}},
    [SECTION_SCHEDULE] = {{SCHEDULE_SETTINGS}},
    [SECTION_SOURCE] = {{SOURCE_SETTINGS},
                        {JOB_DEFAULT_SETTINGS, offsetof(SourceConfig, job)},
                        {JOB_PARAMETER_SETTINGS, offsetof(SourceConfig, job)}},
};

void document_free(Document *document)
{
    VECTOR_EACH (section, &document->sections)
        VECTOR_FREE(&section->entries);
    VECTOR_FREE(&document->sections);
    arena_free(&document->arena);
}

const char *document_printf(Document *document, const char *format, ...)
{
    char text[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return arena_strdup(&document->arena, text);
}

Section *document_find(const Document *document, SectionKind kind, Span name)
{
    VECTOR_EACH (section, &document->sections)
        if (section->kind == kind && span_is(name, section->name))
            return section;
    return NULL;
}

Section *document_add(Document *document, SectionKind kind, Span name, const char *origin, Error *err)
{
    const Section *existing = document_find(document, kind, name);
    if (existing) {
        error_set(err, ERROR_USAGE, "this section has begun before (%s); join the two", existing->origin);
        return NULL;
    }
    if (document->sections.count == MAX_SECTIONS) {
        error_set(err, ERROR_USAGE, "there can be no more than %d sections", MAX_SECTIONS);
        return NULL;
    }
    VECTOR_PUSH(&document->sections, (Section){kind, arena_copy(&document->arena, name).data, origin});
    return VECTOR_LAST(&document->sections);
}

static bool find_key(SectionKind kind, Span key, Entry *entry)
{
    for (size_t i = 0; i < MAX_TABLES; i++) {
        entry->setting = setting_find(SECTION_KEYS[kind][i].settings, key);
        entry->base = SECTION_KEYS[kind][i].base;
        if (entry->setting)
            return true;
    }
    return false;
}

bool section_lookup(SectionKind kind, Span key, Entry *entry, Error *err)
{
    if (find_key(kind, key, entry))
        return true;
    const char *nearest = NULL, *owner = NULL;
    for (size_t i = 0; i < MAX_TABLES; i++)
        setting_nearest(SECTION_KEYS[kind][i].settings, key, &nearest);
    for (SectionKind other = 0; !owner && other < SECTION_KINDS; other++)
        owner = find_key(other, key, entry) ? SECTION_NAMES[other] : NULL;
    return error_set(err, ERROR_USAGE, "[%s] has no key \"%s\"%s%s%s; the nearest is %s", SECTION_NAMES[kind],
                     text_excerpt(key).text, owner ? ", which belongs in [" : "", owner ? owner : "", owner ? "]" : "",
                     nearest);
}

bool section_lookup_subkey(Document *document, SectionKind kind, Span key, Entry *entry)
{
    static const Setting COLUMN = {"this column", SETTING_TEXT}, CLAIM = {"this claim", SETTING_NAMES};
    static const Setting HEADER = {"this header", SETTING_TEXT, offsetof(SourceConfig, reply_headers)};
    static const Setting SET = {"this setting", SETTING_TEXT};
    const bool is_queue = kind == SECTION_QUEUE || kind == SECTION_DEFAULTS;
    const Setting *setting = kind == SECTION_SOURCE && take_text(&key, "column.")         ? &COLUMN
                             : kind == SECTION_SOURCE && take_text(&key, "reply_header.") ? &HEADER
                             : kind == SECTION_TOKEN && take_text(&key, "claim.")         ? &CLAIM
                             : is_queue && take_text(&key, "set.")                        ? &SET
                                                                                          : NULL;
    if (!setting || text_valid_prefix(key) < key.size)
        return false;
    if (setting == &COLUMN && key.size > 2 && key.data[0] == '"' && key.data[key.size - 1] == '"')
        key = (Span){key.data + 1, key.size - 2};
    entry->setting = setting;
    entry->subkey = arena_copy(&document->arena, key).data;
    return key.size > 0;
}

bool entry_lists_secrets(SectionKind kind, const Entry *entry)
{
    return kind == SECTION_SOURCE && entry->base + entry->setting->offset == offsetof(SourceConfig, secret);
}

Entry *section_find_same_field(const Section *section, const Entry *entry)
{
    VECTOR_EACH (other, &section->entries)
        if (other->base + other->setting->offset == entry->base + entry->setting->offset &&
            span_is(span_of(other->subkey), entry->subkey))
            return other;
    return NULL;
}

const Entry *section_entry(const Section *section, const char *key)
{
    VECTOR_EACH (entry, &section->entries)
        if (entry->value.size && strcmp(entry->setting->name, key) == 0)
            return entry;
    return NULL;
}

static bool read_limited(const char *path, Buffer *bytes, Error *err)
{
    enum { STEP = 4096 };
    SCOPED(Fd) fd = file_open(path, O_RDONLY, err);
    if (fd < 0)
        return false;
    ssize_t got = 0;
    while (bytes->size <= MAX_FILE_BYTES && (got = read(fd, buffer_room(bytes, STEP), STEP)) > 0)
        bytes->size += (size_t)got;
    if (got < 0)
        return error_system(err, "cannot read %s", path);
    return got == 0 || error_set(err, ERROR_USAGE, "%s is larger than the limit of 1MiB", path);
}

bool text_file_load(const char *path, Buffer *bytes, Span *text, Error *err)
{
    if (!read_limited(path, bytes, err)) {
        err->kind = ERROR_USAGE;
        return false;
    }
    *text = buffer_span(bytes);
    if (memchr(text->data, '\0', text->size))
        return error_set(err, ERROR_USAGE, "%s holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
    take_text(text, "\xEF\xBB\xBF");
    return true;
}

/* Whether the key is NAME_file beside a key NAME. A key such as ca_file only names a file. */
static bool takes_file_content(SectionKind kind, const char *key)
{
    const char *suffix = strrchr(key, '_');
    return suffix && strcmp(suffix, "_file") == 0 && find_key(kind, span_between(key, suffix), &(Entry){0});
}

static bool takes_secrets(const Setting *setting)
{
    return is_one_of(span_of(setting->name), "secret_file jwt_secret_file admin_token_file");
}

/* Adds the file's text, without the blanks around it. */
static bool add_file_content(const Setting *setting, Span path, Buffer *content, Error *err)
{
    SCOPED(Buffer) name = {0};
    SCOPED(Buffer) bytes = {0};
    Span text;
    buffer_add(&name, path);
    if (!text_file_load(buffer_text(&name), &bytes, &text, err))
        return error_prefix(err, "%s", setting->name);
    if (!(text = span_trim(text)).size)
        return error_set(err, ERROR_USAGE, "%s: %s is empty", setting->name, buffer_text(&name));
    if (!takes_secrets(setting) && memchr(text.data, '\n', text.size))
        return error_set(err, ERROR_USAGE, "%s: %s has several lines, and this key takes one", setting->name,
                         buffer_text(&name));
    buffer_add(content, text);
    return true;
}

static bool fill_secrets(const Entry *entry, bool from_files, Names *secrets, Arena *arena, Error *err)
{
    SCOPED(Buffer) lines = {0};
    for (Span paths = entry->value; from_files && paths.size; buffer_add_char(&lines, '\n'))
        if (!add_file_content(entry->setting, span_trim(span_cut(&paths, ',')), &lines, err))
            return false;
    return from_files ? secret_list_of_lines(buffer_span(&lines), arena, secrets, err)
                      : secret_list_parse(entry->value, arena, secrets, err);
}

/* Checks each line as a value of its own. The field gets them all, with a line break between them. */
static bool fill_lines(const Setting *setting, Span lines, char *target, Arena *arena, Error *err)
{
    SCOPED(Buffer) all = {0};
    const bool has_several = memchr(lines.data, '\n', lines.size) != NULL;
    while (lines.size) {
        Span line = span_trim(span_cut(&lines, '\n'));
        if (has_several && peek(line) == '#')
            return error_set(err, ERROR_USAGE, "%s: a line begins with #, but each is a secret; delete it",
                             setting->name);
        if (!setting_parse(setting, target, line, arena, err))
            return false;
        buffer_add_text(&all, all.size && line.size ? "\n" : "");
        buffer_add(&all, line);
    }
    *(const char **)(target + setting->offset) = arena_copy(arena, buffer_span(&all)).data;
    return true;
}

static bool entry_fill(SectionKind kind, const Entry *entry, void *target, Arena *arena, Error *err)
{
    SCOPED(Buffer) content = {0};
    const bool from_file = takes_file_content(kind, entry->setting->name);
    if (entry_lists_secrets(kind, entry))
        return fill_secrets(entry, from_file, &((SourceConfig *)target)->secret, arena, err);
    if (!from_file)
        return setting_parse(entry->setting, (char *)target + entry->base, entry->value, arena, err);
    return add_file_content(entry->setting, entry->value, &content, err) &&
           fill_lines(entry->setting, buffer_span(&content), (char *)target + entry->base, arena, err);
}

bool section_fill(const Section *section, void *target, Arena *arena, Error *err)
{
    const KeyTable *keys = SECTION_KEYS[section->kind];
    for (size_t i = 0; i < MAX_TABLES; i++)
        settings_initialize(keys[i].settings, (char *)target + keys[i].base, arena);
    VECTOR_EACH (entry, &section->entries)
        if (entry->value.size && !entry->subkey && !entry_fill(section->kind, entry, target, arena, err))
            return error_prefix(err, "%s", entry->origin);
    return true;
}
