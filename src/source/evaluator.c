/* Finds each term's value in the request, and passes it through its filters. */
#include "evaluator.h"

#include "otlp.h"
#include "util/text.h"
#include "value/epoch.h"

void evaluator_open(Evaluator *evaluator, const SourceRequest *request, bool is_strict, Arena *arena)
{
    const BodyPaths *paths = request->source->paths;
    *evaluator = (Evaluator){
        .request = request,
        .is_strict = is_strict,
        .found.values = arena_zeroed(arena, paths->node_count, sizeof(Field)),
        .terms = arena_zeroed(arena, paths->term_count, sizeof(TermValue)),
        .visits[LEVEL_REQUEST] = 1,
    };
}

void evaluator_close(Evaluator *evaluator)
{
    VECTOR_FREE(&evaluator->found.members);
    for (size_t level = 0; level <= evaluator->request->source->paths->row_level; level++)
        arena_free(&evaluator->arenas[level]);
}

Arena *evaluator_advance(Evaluator *evaluator, size_t level)
{
    evaluator->visits[level]++;
    arena_reset(&evaluator->arenas[level]);
    return &evaluator->arenas[level];
}

/* The JSON must be valid. */
static Field keep_json(const Buffer *json, Arena *arena)
{
    Field value;
    Error ignored;
    return json_read_value(arena_copy(arena, buffer_span(json)), &value, &ignored) ? value : (Field){0};
}

static Span find_parameter(Parameters query, Span name)
{
    for (size_t i = query.count; i--;)
        if (span_equal(query.items[i].name, name))
            return query.items[i].value;
    return (Span){0};
}

static bool read_text(const SourceRequest *request, const Term *term, Arena *arena, Field *value, Error *err)
{
    Span text = term->origin == FROM_HEADER      ? header_find(request->headers, term->name)
                : term->origin == FROM_QUERY     ? find_parameter(request->query, term->name)
                : term->origin == FROM_CLIENT_IP ? span_of(request->client_ip)
                                                 : term->name;
    if (text_valid_prefix(text) < text.size)
        return error_set(err, ERROR_UNREADABLE, "the %s %s is not UTF-8",
                         term->origin == FROM_HEADER ? "header" : "parameter", text_excerpt(term->name).text);
    *value = text.data ? json_string_of(text, arena) : (Field){0};
    return true;
}

static bool convert_epoch(const Evaluator *evaluator, EpochUnit unit, Arena *arena, Field *value, Error *err)
{
    Span text = span_trim(json_unescape(value, arena));
    if (value->kind == VALUE_STRING && !text.size) { /* an empty cell */
        *value = (Field){0};
        return true;
    }
    EpochText time;
    if (epoch_format(text, unit, &time))
        *value = json_string_of(span_of(time.text), arena);
    else if (evaluator->is_strict)
        return error_invalid(err, "22007", "\"%s\" is not a time from the year 1 to 9999, as a number in that unit",
                             text_excerpt(text).text);
    return true;
}

static bool apply_filter(const Evaluator *evaluator, const Filter *filter, Arena *arena, Field *value, Error *err)
{
    if (filter->kind == FILTER_PATH) {
        *value = json_path_get(&filter->path, *value, arena);
    } else if (filter->kind == FILTER_OTLP && otlp_is_unset(value)) {
        *value = (Field){0};
    } else if (filter->kind == FILTER_OTLP) {
        SCOPED(Buffer) plain = {0};
        otlp_add_plain(&plain, value, arena);
        *value = keep_json(&plain, arena);
    } else if (value->kind != VALUE_NULL) {
        return convert_epoch(evaluator, filter->unit, arena, value, err);
    }
    return true;
}

static bool compute(Evaluator *evaluator, const Term *term, Field *value, Error *err)
{
    Arena *arena = &evaluator->arenas[term->level];
    Span claims = evaluator->request->claims;
    if (term->origin == FROM_BODY)
        *value = evaluator->found.values[term->node->number];
    else if (term->origin == FROM_CLAIM)
        *value = json_path_get(&term->claim, (Field){.value = claims, .kind = claims.size ? VALUE_OBJECT : VALUE_NULL},
                               arena);
    else if (!read_text(evaluator->request, term, arena, value, err))
        return false;
    for (size_t i = 0; i < term->filter_count && value->value.data; i++)
        if (!apply_filter(evaluator, &term->filters[i], arena, value, err))
            return false;
    return true;
}

bool evaluator_select(Evaluator *evaluator, const Selector *selector, const Term **term, Field *value, Error *err)
{
    bool wants_claim = false;
    for (*term = selector->terms; *term < selector->terms + selector->count; (*term)++) {
        TermValue *known = &evaluator->terms[(*term)->number];
        uint64_t visit = evaluator->visits[(*term)->level];
        if (known->visit != visit && !compute(evaluator, *term, &known->value, err))
            return false;
        known->visit = visit;
        *value = known->value;
        wants_claim |= (*term)->origin == FROM_CLAIM;
        if (value->value.data && (value->kind != VALUE_NULL || (selector->count == 1 && !wants_claim)))
            return true;
    }
    *term = NULL;
    return !wants_claim || error_set(err, ERROR_FORBIDDEN, "the request has no JWT with this claim");
}
