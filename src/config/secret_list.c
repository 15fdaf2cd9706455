/* Splits lists of secrets. */
#include "secret_list.h"

#include "variables.h"

/* A part that is shorter than this could be guessed. */
enum { MIN_PART_BYTES = 16 };

/* Skips an empty secret, so that an old secret's variable can be emptied after a rotation. */
static bool add_secret(Span text, Arena *arena, Names *secrets, Error *err)
{
    static const Setting SECRET = {"secret", SETTING_TEXT, .check = variables_check_secret};
    return !text.size || setting_parse(&SECRET, (void *)&secrets->items[secrets->count++], text, arena, err);
}

/* Supabase shows a secret as v1,whsec_... */
static bool is_version(Names parts, size_t index)
{
    return strcmp(parts.items[index], "v1") == 0 && index + 1 < parts.count &&
           span_begins_with(span_of(parts.items[index + 1]), SPAN("whsec_"));
}

static bool has_blank_after_each_comma(Span text)
{
    for (size_t i = 0; i + 1 < text.size; i++)
        if (text.data[i] == ',' && !is_blank(text.data[i + 1]))
            return false;
    return true;
}

bool secret_list_parse(Span written, Arena *arena, Names *secrets, Error *err)
{
    static const Setting LIST = {"secret", SETTING_NAMES};
    Names parts;
    if (!setting_parse(&LIST, &parts, written, arena, err))
        return false;
    *secrets = (Names){arena_zeroed(arena, parts.count + 1, sizeof(char *)), 0};
    const bool is_plainly_a_list = has_blank_after_each_comma(written);
    for (size_t i = 0; i < parts.count; i++) {
        SCOPED(Buffer) secret = {0};
        if (is_version(parts, i))
            buffer_printf(&secret, "%s,", parts.items[i++]);
        else if (parts.count > 1 && !is_plainly_a_list && !strstr(parts.items[i], "${") &&
                 strlen(parts.items[i]) < MIN_PART_BYTES)
            return error_set(err, ERROR_USAGE,
                             "secret could be one secret with a comma, or several: write secret = '\"a,b\"' or "
                             "secret = ${NAME} for one, and secret = a, b for two");
        if (!variables_expand(span_of(parts.items[i]), false, &secret, err) ||
            !add_secret(buffer_span(&secret), arena, secrets, err))
            return false;
    }
    return true;
}

bool secret_list_of_lines(Span text, Arena *arena, Names *secrets, Error *err)
{
    size_t lines = 1;
    for (size_t i = 0; i < text.size; i++)
        lines += text.data[i] == '\n';
    *secrets = (Names){arena_zeroed(arena, lines, sizeof(char *)), 0};
    while (text.size)
        if (!add_secret(span_trim(span_cut(&text, '\n')), arena, secrets, err))
            return false;
    return true;
}
