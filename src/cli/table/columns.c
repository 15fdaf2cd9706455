/* Names columns by the rules with which weir matches keys: loosely for a CSV header, and by case alone for JSON. */
#include "columns.h"

#include "table/names.h"
#include "util/take.h"
#include "util/text.h"

#include <unicase.h>
#include <unictype.h>
#include <unistr.h>

enum { MAX_NAME = 63, MAX_SUFFIX = sizeof "_1600" - 1 };

static const char SYSTEM_COLUMNS[] = "tableoid xmin cmin xmax cmax ctid";

typedef struct {
    const SurveyKey *keys;
    size_t key_count;
    VECTOR(Span) taken; /* normalized by MATCH_LETTERS: the keys' names, then those of mapped columns */
    PlannedColumns columns;
    Arena *arena;
} Planner;

void columns_add_step(Buffer *path, Span name)
{
    bool is_plain = name.size && !is_digit(name.data[0]);
    for (size_t i = 0; i < name.size; i++)
        is_plain &= is_letter(name.data[i]) || is_digit(name.data[i]) || name.data[i] == '_';
    buffer_add_text(path, is_plain ? "." : "['");
    while (name.size) {
        char c = peek(name);
        if (take_text(&name, "\u00a0"))
            buffer_add_text(path, "\\u00a0");
        else if ((unsigned char)c < ' ' || strchr("'\"\\$;#", c))
            buffer_printf(path, "\\u%04x", peek(take_bytes(&name, 1)));
        else
            buffer_add(path, take_bytes(&name, 1));
    }
    buffer_add_text(path, is_plain ? "" : "']");
}

/* "Body (HTML)" and "bodyHtml" become body_html. */
static Span in_snake_case(Span name, Arena *arena)
{
    SCOPED(Buffer) out = {0};
    bool at_gap = false, after_lower = false;
    while (name.size) {
        ucs4_t c;
        take_bytes(&name, (size_t)u8_mbtouc(&c, (const uint8_t *)name.data, name.size));
        bool is_kept =
            uc_is_general_category_withtable(c, UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_M | UC_CATEGORY_MASK_N);
        if (is_kept && out.size && (at_gap || (after_lower && uc_is_upper(c))))
            buffer_add_char(&out, '_');
        if (is_kept)
            out.size += (size_t)u8_uctomb((uint8_t *)buffer_room(&out, 6), uc_tolower(c), 6);
        at_gap = !is_kept;
        after_lower = uc_is_lower(c);
    }
    return arena_copy(arena, buffer_span(&out));
}

static bool can_name_a_column(Span name)
{
    return name.size && name.size <= MAX_NAME && !(is_one_of(name, SYSTEM_COLUMNS) && name.data[0] >= 'a');
}

/* The column's name, for a key that resembles no other key. */
static Span usual_name(const SurveyKey *key, Arena *arena)
{
    Span name = key->is_in_json ? name_normalize(key->name, MATCH_FOLDED, arena) : in_snake_case(key->name, arena);
    if (is_one_of(name, SYSTEM_COLUMNS))
        name = span_of(key->is_in_json ? arena_printf(arena, "%c%s", name.data[0] & ~0x20, name.data + 1)
                                       : arena_printf(arena, "%s_", name.data));
    return can_name_a_column(name) && names_match(name, key->name, key->is_in_json ? MATCH_FOLDED : MATCH_LETTERS)
               ? name
               : key->name;
}

static bool is_taken(const Planner *planner, Span name)
{
    Span compared = name_normalize(name, MATCH_LETTERS, planner->arena);
    VECTOR_EACH (taken, &planner->taken)
        if (span_equal(*taken, compared))
            return true;
    return !can_name_a_column(name);
}

/* `words` are the names on the way to the value. */
static void add_mapped(Planner *planner, Span words, Span selector, const TypeGuess *guess)
{
    Arena *arena = planner->arena;
    Span stem = in_snake_case(words, arena);
    stem = stem.size ? stem : SPAN("value");
    stem.size = text_valid_prefix((Span){stem.data, MIN(stem.size, (size_t)(MAX_NAME - MAX_SUFFIX))});
    stem.size -= stem.data[stem.size - 1] == '_';
    Span name = arena_copy(arena, stem);
    for (int number = 2; is_taken(planner, name); number++)
        name = span_of(arena_printf(arena, "%.*s_%d", (int)stem.size, stem.data, number));
    VECTOR_PUSH(&planner->taken, name_normalize(name, MATCH_LETTERS, arena));
    VECTOR_PUSH(&planner->columns, (PlannedColumn){name, *guess, arena_copy(arena, selector).data});
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the survey */
static void add_members(Planner *planner, const SurveyKey *key, Span words, Span selector)
{
    VECTOR_EACH (member, &key->members) {
        SCOPED(Buffer) path = {0};
        buffer_add(&path, selector);
        columns_add_step(&path, member->name);
        Span inner = span_of(arena_printf(planner->arena, "%s %s", words.data, member->name.data));
        if (!member->guess.has_containers && planner->taken.count < SURVEY_MAX_COLUMNS)
            add_mapped(planner, inner, buffer_span(&path), &member->guess);
        add_members(planner, member, inner, buffer_span(&path));
    }
}

/* Keys that are alike share a column only if they are spellings of one header in different files. */
static bool merge_spellings(const Planner *planner, size_t index, TypeGuess *guess, size_t *first)
{
    uint64_t files = 0;
    bool has_json = false;
    for (size_t i = planner->key_count; i--;) {
        const SurveyKey *other = &planner->keys[i];
        if (!span_equal(planner->taken.items[i], planner->taken.items[index]))
            continue;
        has_json |= other->is_in_json;
        if (files && (has_json || (files & other->files)))
            return false;
        files |= other->files;
        guess_merge(guess, &other->guess);
        *first = i;
    }
    return true;
}

static void add_key(Planner *planner, size_t index)
{
    const SurveyKey *key = &planner->keys[index];
    TypeGuess merged = {0};
    size_t first = index;
    bool is_alone = merge_spellings(planner, index, &merged, &first);
    if (is_alone && first != index)
        return;
    PlannedColumn column = {is_alone ? usual_name(key, planner->arena) : key->name, is_alone ? merged : key->guess};
    SCOPED(Buffer) selector = {0};
    buffer_add_char(&selector, '@');
    columns_add_step(&selector, key->name);
    if (can_name_a_column(column.name))
        VECTOR_PUSH(&planner->columns, column);
    else
        add_mapped(planner, key->name, buffer_span(&selector), &column.guess);
    add_members(planner, key, key->name, buffer_span(&selector));
}

PlannedColumns columns_plan(const Survey *survey, Arena *arena)
{
    Planner planner = {survey->row.members.items, survey->row.members.count, .arena = arena};
    for (size_t i = 0; i < planner.key_count; i++)
        VECTOR_PUSH(&planner.taken, name_normalize(planner.keys[i].name, MATCH_LETTERS, arena));
    for (size_t i = 0; i < planner.key_count; i++)
        add_key(&planner, i);
    VECTOR_FREE(&planner.taken);
    return planner.columns;
}
