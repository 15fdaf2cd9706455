/* Parses and formats the values of settings. */
#include "util/setting.h"

#include "util/text.h"

#include <assert.h>
#include <inttypes.h>
#include <time.h>

typedef struct {
    const char *name;
    int64_t factor;
} Unit;

/* Largest first. */
static const Unit TIME_UNITS[] = {{"d", DAY}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {"ms", MILLISECOND},
                                  {"us", 1},  {0}};
static const Unit SIZE_UNITS[] = {{"TiB", 1LL << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20},
                                  {"KiB", 1 << 10},   {"B", 1},         {0}};
static const Unit RATE_UNITS[] = {{"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {0}};
static const Unit NO_UNITS[] = {{"", 1}, {0}};

/* A hundred years: adding it to a time cannot overflow. */
#define MAX_DURATION (36500 * DAY)

const Setting *setting_find(const Setting *table, Span name)
{
    for (; table && table->name; table++)
        if (span_is(name, table->name))
            return table;
    return NULL;
}

void setting_nearest(const Setting *table, Span name, const char **nearest)
{
    for (; table && table->name; table++)
        if (!*nearest || text_distance(name, span_of(table->name)) < text_distance(name, span_of(*nearest)))
            *nearest = table->name;
}

void settings_initialize(const Setting *table, void *target, Arena *arena)
{
    for (; table && table->name; table++) {
        Error err;
        bool valid = !table->initial || setting_parse(table, target, span_of(table->initial), arena, &err);
        assert(valid);
    }
}

static const Unit *units_of(const Setting *setting)
{
    return setting->type == SETTING_COUNT ? NO_UNITS : setting->type == SETTING_SIZE ? SIZE_UNITS : TIME_UNITS;
}

static void add_amount(Buffer *out, int64_t amount, const Unit *unit)
{
    while (unit->factor > 1 && amount % unit->factor)
        unit++;
    buffer_printf(out, "%" PRId64 "%s", amount / unit->factor, amount ? unit->name : "");
}

static bool out_of_range(const Setting *setting, int64_t max, Span text, Error *err)
{
    SCOPED(Buffer) range = {0};
    add_amount(&range, setting->min, units_of(setting));
    buffer_add_text(&range, " and ");
    add_amount(&range, max, units_of(setting));
    return error_set(err, ERROR_USAGE, "%s must be between %s, not %s", setting->name, buffer_text(&range),
                     text_excerpt(text).text);
}

static bool parse_amount(const Setting *setting, Span text, int64_t *amount, Error *err)
{
    static const char *const FORMS[] = {
        [SETTING_COUNT] = "a whole number",
        [SETTING_SIZE] = "a size such as 512KiB, 16MiB or 1GiB",
        [SETTING_DURATION] = "a duration with a unit (ms, s, m, h or d)",
        [SETTING_SECONDS] = "a number of seconds, such as 2 or 0.5",
        [SETTING_DURATIONS] = "a list of durations such as 1s,5s,30s",
    };
    const Unit *units = units_of(setting);
    long double value = 0, scale = 1;
    size_t at = text.size && text.data[0] == '-', digits = 0;
    for (bool fraction = false; at < text.size; at++) {
        if (text.data[at] == '.' && !fraction && units != NO_UNITS) {
            fraction = true;
        } else if (is_digit(text.data[at]) && digits++ < 40) {
            value = value * 10 + (text.data[at] - '0');
            scale *= fraction ? 10 : 1;
        } else {
            break;
        }
    }
    Span suffix = span_trim(span_from(text, at));
    int64_t factor = 0;
    if (!suffix.size && (setting->type != SETTING_DURATION || value == 0))
        factor = units == TIME_UNITS ? SECOND : 1;
    for (const Unit *unit = units; unit->name; unit++)
        if (units == SIZE_UNITS ? span_is_like(suffix, unit->name) : span_is(suffix, unit->name))
            factor = unit->factor;
    if (!digits || !factor)
        return error_set(err, ERROR_USAGE, "%s must be %s, not \"%s\"", setting->name, FORMS[setting->type],
                         text_excerpt(text).text);

    int64_t max = setting->max ? setting->max : units == TIME_UNITS ? MAX_DURATION : INT64_C(1) << 62;
    value = value * (long double)factor / scale + 0.5L;
    bool is_negative = text.data[0] == '-';
    if (is_negative ? setting->min >= 0 || value >= 1 - (long double)setting->min
                    : value < (long double)setting->min || value >= (long double)max + 1)
        return out_of_range(setting, max, text, err);
    *amount = is_negative ? -(int64_t)value : (int64_t)value;
    return true;
}

static bool parse_rate(const Setting *setting, Span text, Rate *rate, Error *err)
{
    const Setting number = {setting->name, SETTING_COUNT, .min = 1, .max = 1000000000};
    Span period = text, count = span_trim(span_cut(&period, '/'));
    *rate = (Rate){0};
    for (const Unit *unit = RATE_UNITS; unit->name; unit++)
        if (span_is(span_trim(period), unit->name))
            rate->period = unit->factor;
    return !text.size || (rate->period && parse_amount(&number, count, &rate->count, err)) ||
           error_set(err, ERROR_USAGE, "%s must be a whole number from 1, and /s, /m or /h, such as 20/s, not \"%s\"",
                     setting->name, text_excerpt(text).text);
}

/* False unless the whole text is a time that exists, with its offset. In a query string a + arrives as a space. */
static bool read_time(char *text, Micros *time)
{
    struct tm fields = {0}, zone = {0};
    char *rest = strptime(text, "%Y-%m-%d", &fields);
    if (!rest || !*rest || !strchr("Tt ", *rest) || !(rest = strptime(rest + 1, "%H:%M", &fields)) ||
        (*rest == ':' && !(rest = strptime(rest, ":%S", &fields))))
        return false;
    Micros fraction = 0;
    if (*rest == '.')
        for (Micros unit = SECOND / 10; is_digit(*++rest); unit /= 10)
            fraction += unit * (*rest - '0');
    if (*rest == 'z' || (*rest == ' ' && is_digit(rest[1])))
        *rest = *rest == 'z' ? 'Z' : '+';
    int day = fields.tm_mday;
    rest = strptime(rest, "%z", &zone);
    *time = (timegm(&fields) - zone.tm_gmtoff) * SECOND + fraction;
    return rest && !*rest && fields.tm_mday == day;
}

static bool parse_time(const Setting *setting, Span text, Micros *time, Arena *arena, Error *err)
{
    *time = 0;
    return !text.size || (read_time((char *)arena_copy(arena, text).data, time) && *time > 0) ||
           error_set(err, ERROR_USAGE,
                     "%s must be a time after 1970 with its offset, such as 2026-01-31T08:00:00Z or "
                     "2026-01-31T16:00:00+08:00, not \"%s\"",
                     setting->name, text_excerpt(text).text);
}

static size_t max_items(Span text)
{
    size_t count = 1;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == ',';
    return count;
}

static bool parse_durations(const Setting *setting, Span text, Durations *list, Arena *arena, Error *err)
{
    Micros *items = arena_zeroed(arena, max_items(text), sizeof *items);
    *list = (Durations){items, 0};
    while (text.size)
        if (!parse_amount(setting, span_trim(span_cut(&text, ',')), &items[list->count++], err))
            return false;
    return true;
}

static bool parse_names(const Setting *setting, Span text, Names *names, Arena *arena, Error *err)
{
    *names = (Names){arena_zeroed(arena, max_items(text), sizeof(char *)), 0};
    SCOPED(Buffer) name = {0};
    while ((text = span_trim(text)).size) {
        bool quoted = false;
        size_t at = name.size = 0;
        for (; at < text.size && (quoted || text.data[at] != ','); at++) {
            if (text.data[at] != '"' || (quoted && at + 1 < text.size && text.data[at + 1] == '"' && ++at))
                buffer_add_char(&name, text.data[at]);
            else
                quoted = !quoted;
        }
        if (quoted)
            return error_set(err, ERROR_USAGE, "%s has a double quote that is never closed", setting->name);
        Span trimmed = span_trim(buffer_span(&name));
        if (trimmed.size)
            names->items[names->count++] = arena_copy(arena, trimmed).data;
        text = span_from(text, MIN(at + 1, text.size));
    }
    return true;
}

static bool parse_bool(const Setting *setting, Span text, bool *value, Error *err)
{
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on", "0", "1", ""};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (span_is_like(text, WORDS[i])) {
            *value = i % 2;
            return true;
        }
    return error_set(err, ERROR_USAGE, "%s must be true or false, not \"%s\"", setting->name, text_excerpt(text).text);
}

static bool parse_choice(const Setting *setting, Span text, int *value, Error *err)
{
    SCOPED(Buffer) all = {0};
    for (int i = 0; setting->choices[i]; i++) {
        if (!text.size || span_is_like(text, setting->choices[i])) {
            *value = i;
            return true;
        }
        buffer_printf(&all, "%s%s", !all.size ? "" : setting->choices[i + 1] ? ", " : " or ", setting->choices[i]);
    }
    return error_set(err, ERROR_USAGE, "%s must be %s, not \"%s\"", setting->name, buffer_text(&all),
                     text_excerpt(text).text);
}

static bool parse_text(const Setting *setting, Span text, const char **value, Arena *arena, Error *err)
{
    if (setting->max && text.size > (size_t)setting->max)
        return error_set(err, ERROR_USAGE, "%s has %zu bytes; the limit is %" PRId64, setting->name, text.size,
                         setting->max);
    *value = text.size ? arena_copy(arena, text).data : NULL;
    return !*value || !setting->check || setting->check(*value, err);
}

bool setting_parse(const Setting *setting, void *target, Span text, Arena *arena, Error *err)
{
    void *field = (char *)target + setting->offset;
    if (text_valid_prefix(text) < text.size)
        return error_set(err, ERROR_USAGE, "%s is not UTF-8", setting->name);
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' && text.data[i] != '\t')
            return error_set(err, ERROR_USAGE, "%s holds a control character", setting->name);
    switch (setting->type) {
    case SETTING_TEXT:
        return parse_text(setting, text, field, arena, err);
    case SETTING_NAMES:
        return parse_names(setting, text, field, arena, err);
    case SETTING_BOOL:
        return parse_bool(setting, text, field, err);
    case SETTING_CHOICE:
        return parse_choice(setting, text, field, err);
    case SETTING_DURATIONS:
        return parse_durations(setting, text, field, arena, err);
    case SETTING_RATE:
        return parse_rate(setting, text, field, err);
    case SETTING_TIME:
        return parse_time(setting, text, field, arena, err);
    default:
        *(int64_t *)field = 0;
        return !text.size || parse_amount(setting, text, field, err);
    }
}

bool setting_is_zero(const Setting *setting, const void *source)
{
    const void *field = (const char *)source + setting->offset;
    switch (setting->type) {
    case SETTING_TEXT:
        return !*(const char *const *)field;
    case SETTING_NAMES:
        return !((const Names *)field)->count;
    case SETTING_DURATIONS:
        return !((const Durations *)field)->count;
    case SETTING_BOOL:
        return !*(const bool *)field;
    case SETTING_CHOICE:
        return !*(const int *)field;
    default:
        return !*(const int64_t *)field;
    }
}

static void add_names(Buffer *out, const Names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        buffer_add_text(out, i ? ",\"" : "\"");
        for (const char *c = names->items[i]; *c; c++)
            buffer_add(out, *c == '"' ? SPAN("\"\"") : (Span){c, 1});
        buffer_add_char(out, '"');
    }
}

void setting_format(const Setting *setting, const void *source, Buffer *out)
{
    const void *field = (const char *)source + setting->offset;
    switch (setting->type) {
    case SETTING_TEXT:
        buffer_add_text(out, *(const char *const *)field);
        break;
    case SETTING_NAMES:
        add_names(out, field);
        break;
    case SETTING_BOOL:
        buffer_add_text(out, *(const bool *)field ? "true" : "false");
        break;
    case SETTING_CHOICE:
        buffer_add_text(out, setting->choices[*(const int *)field]);
        break;
    case SETTING_DURATIONS:
        for (size_t i = 0; i < ((const Durations *)field)->count; i++) {
            buffer_add_text(out, i ? "," : "");
            add_amount(out, ((const Durations *)field)->items[i], TIME_UNITS);
        }
        break;
    case SETTING_RATE:
        for (const Unit *unit = RATE_UNITS; unit->name; unit++)
            if (unit->factor == ((const Rate *)field)->period)
                buffer_printf(out, "%" PRId64 "/%s", ((const Rate *)field)->count, unit->name);
        break;
    case SETTING_TIME: /* rounded up, since a job must not run early */
        buffer_add_text(out, clock_format(*(const Micros *)field + MILLISECOND - 1).text);
        break;
    default:
        add_amount(out, *(const int64_t *)field, units_of(setting));
    }
}

bool names_equal(Names a, Names b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (strcmp(a.items[i], b.items[i]) != 0)
            return false;
    return a.count == b.count;
}

Names names_copy(Names names, Arena *arena)
{
    Names copy = {names.count ? arena_alloc(arena, names.count * sizeof(char *)) : NULL, names.count};
    for (size_t i = 0; i < names.count; i++)
        copy.items[i] = arena_strdup(arena, names.items[i]);
    return copy;
}

bool names_contain(Names names, const char *name)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return true;
    return false;
}

Span header_find(Parameters headers, Span name)
{
    for (size_t i = headers.count; i--;)
        if (headers.items[i].name.size == name.size &&
            strncasecmp(headers.items[i].name.data, name.data, name.size) == 0)
            return headers.items[i].value;
    return (Span){0};
}
