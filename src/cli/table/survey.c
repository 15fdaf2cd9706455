/* Adds each row to a tree of its keys. */
#include "survey.h"

#include "decode/json.h"
#include "util/take.h"
#include "util/text.h"
#include "value/value.h"

/* An object with more keys than MAX_MEMBERS is most likely a map, whose keys are data. */
enum { MAX_MEMBERS = 100, MAX_NESTED = 500, MAX_NAME = 1024, MAX_NESTED_NAME = 200 };

/* NOLINTNEXTLINE(misc-no-recursion): at most `depth` deep */
static size_t drop_members(SurveyKey *key)
{
    size_t count = key->members.count;
    VECTOR_EACH (member, &key->members)
        count += drop_members(member);
    VECTOR_FREE(&key->members);
    memset(&key->members, 0, sizeof key->members);
    key->is_whole = true;
    return count;
}

void survey_free(Survey *survey)
{
    drop_members(&survey->row);
    arena_free(&survey->names);
    arena_free(&survey->scratch);
}

static SurveyKey *find_member(SurveyKey *parent, Span name)
{
    for (size_t i = 0; i < parent->members.count; i++) {
        size_t index = (parent->next + i) % parent->members.count;
        if (span_equal(parent->members.items[index].name, name)) {
            parent->next = index + 1;
            return &parent->members.items[index];
        }
    }
    return NULL;
}

static SurveyKey *add_member(Survey *survey, SurveyKey *parent, Span name)
{
    VECTOR_PUSH(&parent->members, (SurveyKey){arena_copy(&survey->names, name)});
    return VECTOR_LAST(&parent->members);
}

static SurveyKey *find_or_add_nested(Survey *survey, SurveyKey *parent, Span name)
{
    SurveyKey *member = find_member(parent, name);
    if (member || parent->members.count == MAX_MEMBERS || survey->nested_count == MAX_NESTED ||
        name.size > MAX_NESTED_NAME)
        return member;
    survey->nested_count++;
    return add_member(survey, parent, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most `depth` deep */
static void add_value(Survey *survey, SurveyKey *key, const Field *field, int64_t depth, const JobOptions *options)
{
    guess_add(&key->guess, field, options, &survey->scratch);
    if (key->is_whole || field->kind == VALUE_NULL)
        return;
    bool has_members = field->kind == VALUE_OBJECT && depth < survey->depth;
    JsonElements members = json_elements(field);
    for (Field member; has_members && json_next_member(&members, &survey->scratch, &member);) {
        SurveyKey *inner = find_or_add_nested(survey, key, member.name);
        if (inner)
            add_value(survey, inner, &member, depth + 1, options);
        has_members = inner;
    }
    if (!has_members)
        survey->nested_count -= drop_members(key);
}

static bool is_array_of_objects(const Field *field)
{
    Field first;
    JsonElements elements = json_elements(field);
    return field->kind == VALUE_ARRAY && json_next_element(&elements, &first) && first.kind == VALUE_OBJECT;
}

static uint64_t file_bit(const Survey *survey)
{
    return UINT64_C(1) << survey->files % 64;
}

bool survey_add_row(Survey *survey, const Row *row, const JobOptions *options, Error *err)
{
    arena_reset(&survey->scratch);
    survey->rows++;
    for (uint32_t i = 0; i < row->field_count; i++) {
        const Field *field = &row->fields[i];
        if (field->unstorable)
            return value_refuse_unstorable(err);
        SurveyKey *key = find_member(&survey->row, field->name);
        if (!key && survey->row.members.count == SURVEY_MAX_COLUMNS)
            return error_set(err, ERROR_INVALID,
                             "the rows have more than the %d keys that a table can; keep them in an extra_column",
                             SURVEY_MAX_COLUMNS);
        if (!key && field->name.size > MAX_NAME)
            return error_set(err, ERROR_INVALID, "the key \"%s\" has more than %d bytes",
                             text_excerpt(field->name).text, MAX_NAME);
        key = key ? key : add_member(survey, &survey->row, field->name);
        key->files |= file_bit(survey);
        key->is_in_json |= options->format != FORMAT_CSV;
        key->holds_rows |= survey->rows == 1 && is_array_of_objects(field);
        add_value(survey, key, field, 0, options);
    }
    return true;
}

/* Finds a header cell that fits its column's type, and so looks like data. NULL if any typed column has a word as its
 * name. */
static const SurveyKey *find_value_in_header(Survey *survey, const JobOptions *options)
{
    const SurveyKey *found = NULL;
    VECTOR_EACH (key, &survey->row.members) {
        if (!(key->files & file_bit(survey)) || !guess_has_type(&key->guess))
            continue;
        TypeGuess with_name = key->guess;
        guess_add(&with_name, &(Field){.value = key->name, .kind = VALUE_CELL}, options, &survey->scratch);
        if (guess_has_type(&with_name))
            found = found || !key->name.size ? found : key;
        else if (is_letter(peek(key->name)) || (unsigned char)peek(key->name) >= 0x80)
            return NULL;
    }
    return found;
}

bool survey_end_file(Survey *survey, const JobOptions *options, Error *err)
{
    bool is_told = options->format != FORMAT_CSV || options->header || options->column_names.count;
    const SurveyKey *value = is_told ? NULL : find_value_in_header(survey, options);
    survey->files++;
    return !value || error_set(err, ERROR_INVALID,
                               "the header has \"%s\", which looks like a value; if the file has no header, add "
                               "--column-names a,b,c, and else give the header's line, as in --header 1",
                               text_excerpt(value->name).text);
}
