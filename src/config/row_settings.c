/*
 * Checks a queue's set.NAME keys. A sender chooses their values, so only an application's own settings may be named.
 * PostgreSQL's, which have no dot, would let a row choose its role, its search_path or its timeouts. weir's and
 * PL/pgSQL's steer the write itself.
 */
#include "row_settings.h"

#include "util/text.h"

#include <ctype.h>

/* Whether it is two or more words with dots between them, as PostgreSQL wants the name of a custom setting. */
static bool is_custom_name(const char *name)
{
    for (const char *c = name;; c++) {
        bool starts_word = c == name || c[-1] == '.', is_letter = isalpha((unsigned char)*c) || *c == '_';
        if (!is_letter && (starts_word || !(is_digit(*c) || strchr(".$", *c))))
            return false;
        if (!*c)
            return strchr(name, '.');
    }
}

static bool check_name(const QueueConfig *queue, const char *name, Error *err)
{
    Span rest = span_of(name), prefix = span_cut(&rest, '.');
    if (!queue->target.is_described)
        return error_set(err, ERROR_USAGE, "it needs a table or a function, and this queue has a %s",
                         queue->target.key);
    if (!is_custom_name(name))
        return error_set(err, ERROR_USAGE,
                         "name a setting of your own, of letters, digits and _ with a dot, as in set.app.tenant_id. "
                         "Rows may not change PostgreSQL's settings, such as role");
    if (span_is_like(prefix, "weir") || span_is_like(prefix, "plpgsql"))
        return error_set(err, ERROR_USAGE, "rows may not change how they are written; use a prefix such as app");
    for (size_t i = 0; i < queue->set.count; i++)
        if (span_is_like(queue->set.items[i].name, name))
            return error_set(err, ERROR_USAGE, "it is given twice, since PostgreSQL ignores its case; keep one");
    return true;
}

bool row_settings_complete(QueueConfig *queue, const Section *section, Arena *arena, Error *err)
{
    Parameter *items = arena_zeroed(arena, section->entries.count + 1, sizeof *items);
    queue->set.items = items;
    VECTOR_EACH (entry, &section->entries) {
        if (!entry->subkey || !entry->value.size)
            continue;
        if (!check_name(queue, entry->subkey, err))
            return error_prefix(err, "%s: set.%s", entry->origin, text_excerpt(span_of(entry->subkey)).text);
        items[queue->set.count++] =
            (Parameter){arena_copy(arena, span_of(entry->subkey)), arena_copy(arena, entry->value)};
    }
    return true;
}
