/* Copies [defaults] into a queue's section, without the keys that do not suit it, such as a mode for a function. */
#include "defaults.h"

#include "rules.h"

/* For a key that says where a queue's rows come from or go. */
static bool check_absent(const Section *defaults, const char *key, Error *err)
{
    const Entry *entry = section_entry(defaults, key);
    return !entry ||
           error_set(err, ERROR_USAGE, "%s: %s cannot be in [defaults]; give it in a [queue NAME]", entry->origin, key);
}

bool defaults_check(const Section *defaults, Error *err)
{
    for (TargetKind kind = 0; kind < TARGET_KINDS; kind++)
        if (!check_absent(defaults, TARGETS[kind].key, err))
            return false;
    SCOPED(Arena) arena = {0};
    return check_absent(defaults, "source_list", err) && section_fill(defaults, &(QueueConfig){0}, &arena, err);
}

/* The entry that the queue's other keys rule out, or NULL. A bad value is left for the real reading to report. */
static const Entry *find_unfit_entry(const Section *section)
{
    SCOPED(Arena) arena = {0};
    QueueConfig queue = {section->name};
    Error ignored;
    const char *key = section_fill(section, &queue, &arena, &ignored) ? queue_unfit_key(&queue, section) : NULL;
    Entry wanted = {0};
    return key && section_lookup(SECTION_QUEUE, span_of(key), &wanted, &ignored)
               ? section_find_same_field(section, &wanted)
               : NULL;
}

void defaults_apply(const Section *defaults, Section *queue)
{
    size_t own_count = queue->entries.count;
    VECTOR_EACH (entry, &defaults->entries)
        if (!section_find_same_field(queue, entry) && !(entry->subkey && section_entry(queue, "url")))
            VECTOR_PUSH(&queue->entries, *entry);
    for (const Entry *unfit; (unfit = find_unfit_entry(queue)) && unfit >= queue->entries.items + own_count;) {
        size_t index = (size_t)(unfit - queue->entries.items);
        VECTOR_REMOVE(&queue->entries, index);
    }
}
