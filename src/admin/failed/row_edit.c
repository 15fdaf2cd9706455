/* Reads a retry's body, and changes rows by it. Renaming and removing go by the row's keys as they were. */
#include "row_edit.h"

#include "../parameters.h"
#include "row_pattern.h"
#include "util/text.h"

enum { MAX_BODY = 64 * 1024, MAX_RULES = 500 };

/* The key that the rule puts in the row; none for a removal. */
static Span key_made_by(const EditRule *rule)
{
    return rule->kind == EDIT_RENAME ? rule->value : rule->kind == EDIT_SET ? rule->key : (Span){0};
}

static bool add_rule(RowEdit *edit, EditRule rule, Error *err)
{
    if (edit->count == MAX_RULES)
        return error_set(err, ERROR_TOO_LARGE, "a retry can change at most %d keys", MAX_RULES);
    Span made = key_made_by(&rule);
    VECTOR_EACH (other, edit) {
        if (rule.kind != EDIT_SET && other->kind != EDIT_SET && span_equal(rule.key, other->key))
            return error_set(err, ERROR_USAGE, "\"%s\" is renamed or removed twice", text_excerpt(rule.key).text);
        if (made.data && key_made_by(other).data && span_equal(made, key_made_by(other)))
            return error_set(err, ERROR_USAGE, "\"%s\" would get two values", text_excerpt(made).text);
    }
    VECTOR_PUSH(edit, rule);
    return true;
}

static bool read_set(const Field *given, Arena *arena, RowEdit *edit, Error *err)
{
    if (given->kind != VALUE_OBJECT)
        return error_set(err, ERROR_USAGE, "set must be an object, such as {\"plan\": \"free\"}");
    Field member;
    for (JsonElements members = json_elements(given); json_next_member(&members, arena, &member);)
        if (!add_rule(edit, (EditRule){EDIT_SET, member.name, json_value_text(&member)}, err))
            return false;
    return true;
}

static bool read_rename(const Field *given, Arena *arena, RowEdit *edit, Error *err)
{
    static const char FORM[] = "rename must be an object of names, such as {\"old\": \"new\"}";
    if (given->kind != VALUE_OBJECT)
        return error_set(err, ERROR_USAGE, FORM);
    Field member;
    for (JsonElements members = json_elements(given); json_next_member(&members, arena, &member);) {
        if (member.kind != VALUE_STRING)
            return error_set(err, ERROR_USAGE, FORM);
        if (!add_rule(edit, (EditRule){EDIT_RENAME, member.name, json_unescape(&member, arena)}, err))
            return false;
    }
    return true;
}

static bool read_remove(const Field *given, Arena *arena, RowEdit *edit, Error *err)
{
    static const char FORM[] = "remove must be a list of names, such as [\"debug\"]";
    if (given->kind != VALUE_ARRAY)
        return error_set(err, ERROR_USAGE, FORM);
    Field element;
    for (JsonElements elements = json_elements(given); json_next_element(&elements, &element);) {
        if (element.kind != VALUE_STRING)
            return error_set(err, ERROR_USAGE, FORM);
        if (!add_rule(edit, (EditRule){EDIT_REMOVE, json_unescape(&element, arena)}, err))
            return false;
    }
    return true;
}

static bool read_member(const Field *member, Arena *arena, RowEdit *edit, Error *err)
{
    if (span_is(member->name, "set"))
        return member->kind == VALUE_NULL || read_set(member, arena, edit, err);
    if (span_is(member->name, "rename"))
        return member->kind == VALUE_NULL || read_rename(member, arena, edit, err);
    if (span_is(member->name, "remove"))
        return member->kind == VALUE_NULL || read_remove(member, arena, edit, err);
    return error_set(err, ERROR_USAGE, "unknown key \"%s\": the body takes set, rename and remove",
                     text_excerpt(member->name).text);
}

bool row_edit_parse(Span body, Arena *arena, RowEdit *edit, Error *err)
{
    if (body.size > MAX_BODY)
        return error_set(err, ERROR_TOO_LARGE, "the body has %zu bytes; this route takes %d", body.size, MAX_BODY);
    if (!span_trim(body).size)
        return true;
    Field object, member;
    if (!parameters_read_json(body, &object, err))
        return false;
    if (object.kind != VALUE_OBJECT)
        return error_set(err, ERROR_USAGE, "the body must be one JSON object, with set, rename or remove");
    for (JsonElements members = json_elements(&object); json_next_member(&members, arena, &member);)
        if (!read_member(&member, arena, edit, err))
            return false;
    return true;
}

/* Whether a rule gives the row a value that takes the place of the one under this key. */
static bool is_replaced(const RowEdit *edit, const Field *row, Span key, Arena *arena)
{
    VECTOR_EACH (rule, edit) {
        if (rule->kind == EDIT_RENAME && span_equal(rule->value, key) && row_has_key(row, rule->key, arena))
            return true;
        if (rule->kind == EDIT_SET && row_keys_are_alike(rule->key, key) &&
            (span_equal(rule->key, key) || !row_has_key(row, rule->key, arena)))
            return true;
    }
    return false;
}

static EditRule *find_rename_or_removal(RowEdit *edit, Span key)
{
    VECTOR_EACH (rule, edit)
        if (rule->kind != EDIT_SET && span_equal(rule->key, key))
            return rule;
    return NULL;
}

static void begin_member(Buffer *out, size_t object_start, Span key)
{
    buffer_add_text(out, out->size > object_start ? ", " : "");
    text_add_json(out, key);
    buffer_add_text(out, ": ");
}

void row_edit_apply(RowEdit *edit, Span row, Buffer *out)
{
    SCOPED(Arena) arena = {0};
    Field object, member;
    Error ignored;
    if (!json_read_value(row, &object, &ignored) || object.kind != VALUE_OBJECT) {
        buffer_add(out, row);
        return;
    }
    buffer_add_char(out, '{');
    size_t start = out->size;
    for (JsonElements members = json_elements(&object); json_next_member(&members, &arena, &member);) {
        EditRule *rule = find_rename_or_removal(edit, member.name);
        if (rule)
            rule->has_matched = true;
        if (rule ? rule->kind == EDIT_REMOVE : is_replaced(edit, &object, member.name, &arena))
            continue;
        begin_member(out, start, rule ? rule->value : member.name);
        json_add_value(out, &member);
    }
    VECTOR_EACH (rule, edit)
        if (rule->kind == EDIT_SET) {
            begin_member(out, start, rule->key);
            buffer_add(out, rule->value);
        }
    buffer_add_char(out, '}');
}

void row_edit_report(const RowEdit *edit, cJSON *reply)
{
    SCOPED(Arena) arena = {0};
    cJSON *keys = NULL;
    VECTOR_EACH (rule, edit) {
        if (rule->kind == EDIT_SET || rule->has_matched)
            continue;
        keys = keys ? keys : cJSON_AddArrayToObject(reply, "unmatched");
        json_append_text(keys, arena_copy(&arena, rule->key).data);
    }
}
