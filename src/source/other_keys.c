/*
 * Drops a row's key if it could set a mapped column, or if a selector reads it and it is no column itself. Spelling is
 * compared as loosely as it ever is, because a worker may meet the row after the table or its aliases have changed.
 */
#include "other_keys.h"

#include "table/names.h"
#include "util/take.h"

#include <xxhash.h>

void other_keys_free(OtherKeysFilter *filter)
{
    for (size_t i = 0; i < COUNT_OF(filter->names); i++)
        if (filter->names[i].data)
            buffer_free(&filter->names[i]);
}

static bool are_alike(const OtherKeysFilter *filter, Span a, Span b)
{
    return names_match(a, b, filter->from_csv ? MATCH_LETTERS : MATCH_WORDS);
}

static bool is_mapped_name(const OtherKeysFilter *filter, Span name)
{
    const SourceConfig *source = filter->source;
    for (size_t i = 0; i < source->column_count; i++)
        if (are_alike(filter, name, span_of(source->columns[i].name)))
            return true;
    return false;
}

/* Whether a column of this name is mapped, as itself or by an alias. */
static bool is_mapped_column(const OtherKeysFilter *filter, Span name)
{
    Names aliases = filter->target->queue->aliases;
    for (size_t i = 0; i < aliases.count; i++) {
        Alias alias = alias_parse(aliases.items[i]);
        if (are_alike(filter, alias.column, name) && is_mapped_name(filter, alias.name))
            return true;
    }
    return is_mapped_name(filter, name);
}

static bool resembles_mapped(const OtherKeysFilter *filter, Span key)
{
    Names aliases = filter->target->queue->aliases;
    if (key.size > 2 && span_is(span_from(key, key.size - 2), "[]")) /* how a form names an array */
        key.size -= 2;
    for (size_t i = 0; i < aliases.count; i++) {
        Alias alias = alias_parse(aliases.items[i]);
        if (are_alike(filter, alias.name, key) && is_mapped_column(filter, alias.column))
            return true;
    }
    return is_mapped_column(filter, key);
}

static bool is_undecided(const OtherKeysFilter *filter)
{
    return !filter->target->binder && filter->target->queue->target.is_described;
}

/* A key that only conditions read is in no column, so it stays wherever unknown keys are kept. */
static bool is_used_up(const OtherKeysFilter *filter, const PathNode *key)
{
    const SourceTarget *target = filter->target;
    bool takes_any_key =
        target->queue->extra_column || !(is_undecided(filter) || binder_known_columns(target->binder).has);
    return key && (key->is_copied || !takes_any_key);
}

static bool decide(const OtherKeysFilter *filter, Span key)
{
    const SourceConfig *source = filter->source;
    Binder *binder = filter->target->binder;
    int column = binder ? binder_find_column(binder, key, filter->from_csv) : COLUMN_UNKNOWN;
    if (column < 0)
        return !resembles_mapped(filter, key) &&
               (is_undecided(filter) || !is_used_up(filter, path_tree_find(source->paths->row, key)));
    for (size_t i = 0; i < source->column_count; i++)
        if (binder_find_column(binder, span_of(source->columns[i].name), filter->from_csv) == column)
            return false;
    return true;
}

bool other_keys_passes(OtherKeysFilter *filter, Span key)
{
    size_t slot = XXH3_64bits(key.data, key.size) % COUNT_OF(filter->decided);
    KeyDecision *decision = &filter->decided[slot];
    if (!decision->name.data || !span_equal(decision->name, key)) {
        filter->names[slot].size = 0;
        buffer_add(&filter->names[slot], key);
        *decision = (KeyDecision){buffer_span(&filter->names[slot]), decide(filter, key)};
    }
    return decision->passes;
}

static bool is_printable(char c)
{
    return (unsigned char)c >= ' ';
}

Names other_keys_undecided(const OtherKeysFilter *filter, Arena *arena)
{
    const BodyPaths *paths = filter->source->paths;
    if (!is_undecided(filter) || filter->source->other_keys == OTHER_KEYS_DROP)
        return (Names){0};
    Names keys = {arena_zeroed(arena, paths->node_count, sizeof(char *)), 0};
    for (const PathNode *node = paths->row->first_child; node; node = node->next_sibling) {
        Span rest = node->step.name;
        bool can_be_stored = take_while(&rest, is_printable).size && !rest.size;
        if (can_be_stored && is_used_up(filter, node))
            keys.items[keys.count++] = arena_copy(arena, node->step.name).data;
    }
    return keys;
}
