/* Compares rows with a pattern, on their text, so that no digit is lost. */
#include "row_pattern.h"

#include <ctype.h>

static bool is_container(const Field *value)
{
    return value->kind == VALUE_OBJECT || value->kind == VALUE_ARRAY;
}

static bool next_child(const Field *container, JsonElements *children, Arena *arena, Field *child)
{
    return container->kind == VALUE_OBJECT ? json_next_member(children, arena, child)
                                           : json_next_element(children, child);
}

#define EACH_CHILD(container, child, arena)                                                                            \
    for (JsonElements child##_rest = json_elements(container); next_child(container, &child##_rest, arena, &(child));)

/* Writes a JSON number in one way for each value: 7, 7.0 and 70e-1 all become "7e0". */
static Span normal_number(Span number, Arena *arena)
{
    const char *at = arena_copy(arena, number).data;
    char *digits = arena_alloc(arena, number.size), *end = digits;
    bool is_negative = *at == '-', in_fraction = false;
    long long exponent = 0;
    for (at += is_negative; is_digit(*at) || *at == '.'; at++) {
        exponent -= in_fraction;
        in_fraction = in_fraction || *at == '.';
        if (is_digit(*at) && (*at != '0' || end > digits))
            *end++ = *at;
    }
    for (; end > digits && end[-1] == '0'; end--)
        exponent++;
    if (end == digits)
        return SPAN("0");
    exponent += *at ? MAX(MIN(strtoll(at + 1, NULL, 10), INT32_MAX), INT32_MIN) : 0;
    return span_of(arena_printf(arena, "%s%.*se%lld", is_negative ? "-" : "", (int)(end - digits), digits, exponent));
}

static bool scalars_are_equal(const Field *a, const Field *b, Arena *arena)
{
    if (a->kind == VALUE_NUMBER && !span_equal(a->value, b->value))
        return span_equal(normal_number(a->value, arena), normal_number(b->value, arena));
    return a->kind == VALUE_NULL || span_equal(json_unescape(a, arena), json_unescape(b, arena));
}

/* PostgreSQL's @>. The scanner has limited the depth. */
static bool contains(const Field *value, const Field *wanted, Arena *arena)
{
    if (value->kind != wanted->kind)
        return false;
    if (!is_container(wanted))
        return scalars_are_equal(value, wanted, arena);
    Field wanted_child, child;
    EACH_CHILD (wanted, wanted_child, arena) {
        bool found = false;
        EACH_CHILD (value, child, arena)
            if ((found = span_equal(child.name, wanted_child.name) && contains(&child, &wanted_child, arena)))
                break;
        if (!found)
            return false;
    }
    return true;
}

/* A string may stand for a value of another kind: every cell of a CSV file is one, and so is many a bigint. */
static Field read_like(const Field *value, const Field *other, Arena *arena)
{
    Field inner;
    Error ignored;
    bool may_hold = value->kind == VALUE_STRING && other->kind != VALUE_STRING && other->kind != VALUE_NULL;
    return may_hold && json_read_value(json_unescape(value, arena), &inner, &ignored) ? inner : *value;
}

static bool column_contains(const Field *value, const Field *wanted, Arena *arena)
{
    Field read_value = read_like(value, wanted, arena), read_wanted = read_like(wanted, value, arena);
    return contains(&read_value, &read_wanted, arena);
}

static Span skip_separators(Span name)
{
    while (name.size && (name.data[0] == ' ' || name.data[0] == '-' || name.data[0] == '_'))
        name = span_from(name, 1);
    return name;
}

bool row_keys_are_alike(Span a, Span b)
{
    for (;; a = span_from(a, 1), b = span_from(b, 1)) {
        a = skip_separators(a);
        b = skip_separators(b);
        if (!a.size || !b.size)
            return a.size == b.size;
        if (tolower((unsigned char)a.data[0]) != tolower((unsigned char)b.data[0]))
            return false;
    }
}

bool row_has_key(const Field *object, Span name, Arena *arena)
{
    Field member;
    EACH_CHILD (object, member, arena)
        if (span_equal(member.name, name))
            return true;
    return false;
}

static Span column_of(const RowPattern *pattern, Span key)
{
    for (size_t i = 0; i < pattern->aliases.count; i++) {
        Alias alias = alias_parse(pattern->aliases.items[i]);
        if (row_keys_are_alike(alias.name, key))
            return alias.column;
    }
    return key;
}

/* Another spelling counts only where the row lacks the exact one. */
static bool has_member(const RowPattern *pattern, const Field *row, const Field *wanted, Arena *arena)
{
    Span column = column_of(pattern, wanted->name);
    Field member;
    EACH_CHILD (row, member, arena)
        if (row_keys_are_alike(column_of(pattern, member.name), column) && column_contains(&member, wanted, arena) &&
            (span_equal(member.name, wanted->name) || !row_has_key(row, wanted->name, arena)))
            return true;
    return false;
}

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool has_word(Span text, Span word)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data; word.size && (at = memmem(at, (size_t)(end - at), word.data, word.size)); at++)
        if ((at == text.data || !is_word_byte(at[-1])) && (at + word.size == end || !is_word_byte(at[word.size])))
            return true;
    return false;
}

static bool has_values(Span text, const Field *wanted, Arena *arena)
{
    if (!is_container(wanted))
        return has_word(text, json_unescape(wanted, arena)) || has_word(text, wanted->value);
    size_t count = 0;
    Field child;
    EACH_CHILD (wanted, child, arena) {
        if (!has_values(text, &child, arena))
            return false;
        count++;
    }
    return count > 0;
}

bool row_pattern_matches_text(const RowPattern *pattern, Span text)
{
    SCOPED(Arena) arena = {0};
    return has_values(text, &pattern->object, &arena);
}

bool row_pattern_matches(const RowPattern *pattern, Span row)
{
    SCOPED(Arena) arena = {0};
    Field value, wanted;
    Error ignored;
    if (!json_read_value(row, &value, &ignored) || value.kind != VALUE_OBJECT)
        return has_values(value.kind == VALUE_STRING ? json_unescape(&value, &arena) : row, &pattern->object, &arena);
    EACH_CHILD (&pattern->object, wanted, &arena)
        if (!has_member(pattern, &value, &wanted, &arena))
            return false;
    return true;
}

bool row_pattern_parse(const char *text, const QueueConfig *queue, RowPattern *pattern, Error *err)
{
    *pattern = (RowPattern){.aliases = queue ? queue->aliases : (Names){0}};
    Error syntax;
    if (!json_read_value(span_of(text), &pattern->object, &syntax))
        return error_set(err, ERROR_USAGE, "contains must be JSON, such as {\"user_id\": 7}: %s", syntax.message);
    if (pattern->object.kind != VALUE_OBJECT)
        return error_set(err, ERROR_USAGE, "contains must be a JSON object, such as {\"user_id\": 7}");
    JsonElements members = json_elements(&pattern->object);
    return json_next_element(&members, &(Field){0}) ||
           error_set(err, ERROR_USAGE, "contains needs at least one key: {} would match every row");
}
