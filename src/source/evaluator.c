/* Finds each term's value in the request, passes it through its filters, and compares such values. */
#include "evaluator.h"

#include "decode/json_compare.h"
#include "otlp.h"
#include "util/take.h"
#include "util/text.h"
#include "value/epoch.h"

void evaluator_open(Evaluator *evaluator, const SourceRequest *request, const JobOptions *options, size_t limit,
                    Arena *arena)
{
    enum { REREADINGS = 16 };
    const BodyPaths *paths = request->source->paths;
    *evaluator = (Evaluator){
        .request = request,
        .is_strict = options->on_invalid == INVALID_REJECT,
        .has_cells = options->format != FORMAT_JSON && options->format != FORMAT_NDJSON,
        .rereading_left = limit * REREADINGS,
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

static Finding finding_of(Field value)
{
    return (Finding){value.value.data ? FOUND_VALUE : FOUND_NOTHING, value};
}

static bool holds_json(const Field *string, Arena *arena)
{
    Field inner;
    char first = peek(span_trim(string->value));
    return (first == '{' || first == '[' || first == '\\') && json_read_inside(string, arena, &inner) &&
           (inner.kind == VALUE_OBJECT || inner.kind == VALUE_ARRAY);
}

/* For a step that has found nothing in `last`. */
static Finding end_at(const Field *last, StepKind step, Arena *arena)
{
    if (last->kind == VALUE_NULL)
        return (Finding){FOUND_NULL_ON_WAY, *last};
    if (last->kind != VALUE_STRING || !span_trim(last->value).size) /* as an empty cell is */
        return (Finding){FOUND_NOTHING};
    if (step == STEP_JSON)
        return (Finding){FOUND_NO_JSON, *last};
    return holds_json(last, arena) ? (Finding){FOUND_UNREAD_JSON, *last} : (Finding){FOUND_NOTHING};
}

Finding evaluator_find(const Evaluator *evaluator, const PathNode *node, Arena *arena)
{
    const Field *values = evaluator->found.values;
    if (values[node->number].value.data)
        return (Finding){FOUND_VALUE, values[node->number]};
    while (node->parent && !values[node->parent->number].value.data)
        node = node->parent;
    return node->parent ? end_at(&values[node->parent->number], node->step.kind, arena) : (Finding){FOUND_NOTHING};
}

bool finding_check(const Finding *finding, Error *err)
{
    if (finding->outcome == FOUND_UNREAD_JSON)
        return error_invalid(err, "22023",
                             "the path leads into a string that holds JSON; read that with `| json`, as "
                             "in @.payload | json | @.id");
    return finding->outcome != FOUND_NO_JSON ||
           error_invalid(err, "22P02", "the string before `| json` is not JSON: \"%s\"",
                         text_excerpt(finding->value.value).text);
}

static Finding follow(const JsonPath *path, Field value, Arena *arena)
{
    for (size_t i = 0; i < path->count; i++) {
        Field child = json_path_get_child(&value, &path->steps[i], arena);
        if (!child.value.data)
            return end_at(&value, path->steps[i].kind, arena);
        value = child;
    }
    return finding_of(value);
}

static Field plain_otlp(const Field *value, Arena *arena)
{
    if (otlp_is_unset(value))
        return (Field){0};
    SCOPED(Buffer) plain = {0};
    otlp_add_plain(&plain, value, arena);
    return keep_json(&plain, arena);
}

static bool apply_filter(const Evaluator *evaluator, const Filter *filter, Arena *arena, Finding *finding, Error *err)
{
    Field value = finding->value, inner;
    if (filter->kind == FILTER_PATH)
        *finding = follow(&filter->path, value, arena);
    else if (filter->kind == FILTER_JSON)
        *finding = json_read_inside(&value, arena, &inner) ? finding_of(inner) : end_at(&value, STEP_JSON, arena);
    else if (filter->kind == FILTER_OTLP)
        *finding = finding_of(plain_otlp(&value, arena));
    else if (value.kind == VALUE_NULL || convert_epoch(evaluator, filter->unit, arena, &value, err))
        *finding = finding_of(value);
    else
        return false;
    return true;
}

static Finding finding_of_truth(bool holds)
{
    return finding_of((Field){.value = holds ? SPAN("true") : SPAN("false"), .kind = VALUE_BOOL});
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than the parser lets brackets be nested */
static bool find_origin(Evaluator *evaluator, const Term *term, Arena *arena, Finding *finding, Error *err)
{
    Span claims = evaluator->request->claims;
    Field text;
    bool holds;
    switch (term->origin) {
    case FROM_BODY:
        *finding = evaluator_find(evaluator, term->node, arena);
        return true;
    case FROM_CLAIM:
        *finding = claims.size ? follow(&term->claim, (Field){.value = claims, .kind = VALUE_OBJECT}, arena)
                               : (Finding){FOUND_NOTHING};
        return true;
    case FROM_CONDITION:
        if (!evaluator_test(evaluator, term->condition, &holds, err))
            return false;
        *finding = finding_of_truth(holds);
        return true;
    default:
        if (!read_text(evaluator->request, term, arena, &text, err))
            return false;
        *finding = finding_of(text);
        return true;
    }
}

static const Finding *find_term(Evaluator *evaluator, const Term *term, Error *err)
{
    TermValue *known = &evaluator->terms[term->number];
    if (known->visit == evaluator->visits[term->level])
        return &known->finding;
    Arena *arena = &evaluator->arenas[term->level];
    if (!find_origin(evaluator, term, arena, &known->finding, err))
        return NULL;
    for (size_t i = 0; i < term->filter_count && known->finding.outcome == FOUND_VALUE; i++)
        if (!apply_filter(evaluator, &term->filters[i], arena, &known->finding, err))
            return NULL;
    known->visit = evaluator->visits[term->level];
    return &known->finding;
}

/*
 * Chooses among the alternatives of an `or`. The first value that is not null wins, and so does the first path that
 * needs `| json`. Otherwise it prefers a string that held no JSON, then a null value, then a null on the way.
 */
static bool choose(Evaluator *evaluator, const Selector *selector, const Term **chosen, Finding *best, Error *err)
{
    *best = (Finding){FOUND_NOTHING};
    *chosen = NULL;
    for (size_t i = 0; i < selector->count; i++) {
        const Term *term = &selector->terms[i];
        const Finding *finding = find_term(evaluator, term, err);
        if (!finding)
            return false;
        bool ends = finding->outcome == FOUND_UNREAD_JSON ||
                    (finding->outcome == FOUND_VALUE && finding->value.kind != VALUE_NULL);
        bool is_better = finding->outcome == FOUND_NO_JSON || best->outcome == FOUND_NOTHING ||
                         (best->outcome == FOUND_NULL_ON_WAY && finding->outcome == FOUND_VALUE);
        if (finding->outcome != FOUND_NOTHING && (ends || is_better)) {
            *best = *finding;
            *chosen = term;
        }
        if (ends)
            break;
    }
    return true;
}

/* An operand's value. It has no data if there is none, also where its path has met null on the way. */
typedef struct {
    Field value;
    bool is_untyped; /* a cell, a header or a parameter: its sender had no way to write a number or a boolean */
} Side;

static bool is_untyped(const Evaluator *evaluator, const Term *term)
{
    bool is_cell = term->origin == FROM_BODY && evaluator->has_cells && term->node->parent &&
                   !term->node->parent->parent && term->level == LEVEL_DOCUMENT;
    return !term->filter_count &&
           (is_cell || term->origin == FROM_HEADER || term->origin == FROM_QUERY || term->origin == FROM_TEXT);
}

static bool read_operand(Evaluator *evaluator, const Condition *test, const Operand *operand, Side *side, Error *err)
{
    *side = (Side){operand->literal};
    const Term *term;
    Finding finding;
    if (!choose(evaluator, &operand->selector, &term, &finding, err) || !finding_check(&finding, err))
        return false;
    if (finding.outcome != FOUND_VALUE)
        return true;
    *side = (Side){finding.value, is_untyped(evaluator, term)};
    size_t reread = term->level < test->scope.level && test->kind != CONDITION_EXISTS ? finding.value.value.size : 0;
    if (reread > evaluator->rereading_left)
        return error_set(err, ERROR_TOO_LARGE, "each row is compared with a large value; send fewer rows at a time");
    evaluator->rereading_left -= reread;
    return true;
}

/* Reads a cell as a number or a boolean, if the other operand is one. */
static void take_type_of(Side *side, const Field *other)
{
    Field typed;
    Error ignored;
    if (side->is_untyped && (other->kind == VALUE_NUMBER || other->kind == VALUE_BOOL) &&
        json_read_value(side->value.value, &typed, &ignored) && typed.kind == other->kind)
        side->value = typed;
}

/* Two cells that both hold numbers are ordered as numbers. For == and != they stay text, as ids must. */
static void order_as_numbers(const Condition *test, Side *left, Side *right)
{
    if (!left->is_untyped || !right->is_untyped || test->kind == CONDITION_EQUAL || test->kind == CONDITION_UNEQUAL)
        return;
    Field a, b;
    Error ignored;
    if (json_read_value(left->value.value, &a, &ignored) && a.kind == VALUE_NUMBER &&
        json_read_value(right->value.value, &b, &ignored) && b.kind == VALUE_NUMBER) {
        left->value = a;
        right->value = b;
    }
}

static bool fits_pattern(const Condition *test, Span text)
{
    return (test->kind == CONDITION_MATCH ? regex_match : regex_search)(test->regex, text.data, text.size);
}

static bool compare(const Condition *test, const Field *left, const Field *right, Arena *arena)
{
    switch (test->kind) {
    case CONDITION_EXISTS:
        return left->value.data;
    case CONDITION_MATCH:
    case CONDITION_SEARCH:
        return left->kind == VALUE_STRING && fits_pattern(test, json_unescape(left, arena));
    case CONDITION_LESS:
        return json_less(left, right, arena);
    case CONDITION_GREATER:
        return json_less(right, left, arena);
    case CONDITION_AT_MOST:
        return json_less(left, right, arena) || json_equal(left, right, arena);
    case CONDITION_AT_LEAST:
        return json_less(right, left, arena) || json_equal(left, right, arena);
    default:
        return json_equal(left, right, arena) == (test->kind == CONDITION_EQUAL);
    }
}

static bool test_operands(Evaluator *evaluator, const Condition *test, bool *holds, Error *err)
{
    Side left, right;
    if (!read_operand(evaluator, test, &test->left, &left, err) ||
        !read_operand(evaluator, test, &test->right, &right, err))
        return false;
    take_type_of(&left, &right.value);
    take_type_of(&right, &left.value);
    order_as_numbers(test, &left, &right);
    *holds = compare(test, &left.value, &right.value, &evaluator->arenas[test->scope.level]);
    return true;
}

static bool test_parts(Evaluator *evaluator, const Condition *list, bool *holds, Error *err)
{
    const Condition *part = list->first_part;
    do {
        if (!evaluator_test(evaluator, part, holds, err))
            return false;
    } while (*holds == (list->kind == CONDITION_ALL) && (part = part->next));
    *holds ^= list->kind == CONDITION_NOT;
    return true;
}

bool evaluator_test(Evaluator *evaluator, const Condition *condition, bool *holds, Error *err)
{
    TermValue *known = &evaluator->terms[condition->number];
    uint64_t visit = evaluator->visits[condition->scope.level];
    if (known->visit != visit) {
        if (!(condition->first_part ? test_parts : test_operands)(evaluator, condition, holds, err))
            return false;
        known->visit = visit;
        known->finding.outcome = *holds ? FOUND_VALUE : FOUND_NOTHING;
    }
    *holds = known->finding.outcome == FOUND_VALUE;
    return true;
}

bool evaluator_rules_out(Evaluator *evaluator, const Condition *condition)
{
    bool holds, is_any = condition->kind == CONDITION_ANY;
    if (!condition->scope.needs_row)
        return evaluator_test(evaluator, condition, &holds, &(Error){0}) && !holds;
    if (!is_any && condition->kind != CONDITION_ALL)
        return false;
    for (const Condition *part = condition->first_part; part; part = part->next)
        if (evaluator_rules_out(evaluator, part) != is_any)
            return !is_any;
    return is_any;
}
/* NOLINTEND(misc-no-recursion) */

bool evaluator_select(Evaluator *evaluator, const Selector *selector, Selected *selected, Error *err)
{
    Finding finding;
    *selected = (Selected){0};
    if (!choose(evaluator, selector, &selected->term, &finding, err))
        return false;
    selected->value = finding.value;
    if (finding.outcome == FOUND_VALUE && finding.value.kind != VALUE_NULL)
        return true;
    selected->is_implied = finding.outcome == FOUND_NULL_ON_WAY || selector->count > 1;
    return finding_check(&finding, err) && (!selector_has_term(selector, FROM_CLAIM) ||
                                            error_set(err, ERROR_FORBIDDEN, "the request has no JWT with this claim"));
}
