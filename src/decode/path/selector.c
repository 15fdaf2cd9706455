/*
 * Parses selectors and conditions. Each can hold the other.
 *
 *     selector   term { "or" term }
 *     term       ( origin | "(" condition ")" ) { "|" filter }
 *     condition  all { "||" all }
 *     all        test { "&&" test }
 *     test       "!" test | ("match" | "search") "(" operand "," string ")" | operand [ comparison operand ]
 *     operand    literal | selector
 */
#include "parser.h"

enum { MAX_DEPTH = 32 };

static void add_scope(Scope *scope, Scope part)
{
    *scope = (Scope){MAX(scope->level, part.level), scope->origins | part.origins, scope->needs_row || part.needs_row};
}

static Scope scope_of(const Term *term)
{
    if (term->origin == FROM_CONDITION)
        return term->condition->scope;
    return (Scope){term->level, 1U << term->origin, term->is_in_row || term->level > LEVEL_DOCUMENT};
}

static Condition *condition_new(Parser *parser, ConditionKind kind)
{
    Condition *condition = arena_zeroed(parser->arena, 1, sizeof *condition);
    condition->kind = kind;
    condition->number = parser->paths->term_count++;
    return condition;
}

static bool is_number_character(char c)
{
    return is_digit(c) || (c && strchr("+-.eE", c));
}

static bool take_string(Parser *parser, Span *text)
{
    skip_blanks(parser);
    Span rest = parser->rest;
    if ((peek(rest) != '\'' && peek(rest) != '"') || !json_path_take_string(&rest, parser->arena, text))
        return expected(parser, "'text' in quotes, in which a backslash is written \\\\");
    parser->rest = rest;
    return true;
}

/* Leaves the value without data if no literal comes next. */
static bool take_literal(Parser *parser, Field *value)
{
    skip_blanks(parser);
    const Span start = parser->rest;
    Span text = {0};
    if (peek(start) == '\'' || peek(start) == '"') {
        if (!take_string(parser, &text))
            return false;
        *value = json_string_of(text, parser->arena);
        return true;
    }
    if (is_digit(peek(start)) || peek(start) == '-')
        take_while(&parser->rest, is_number_character);
    else if (!take_word(parser, "true") && !take_word(parser, "false") && !take_word(parser, "null"))
        return true;
    if (json_read_value(span_between(start.data, parser->rest.data), value, parser->err))
        return true;
    parser->rest = start;
    return expected(parser, "a number, true, false or null as JSON writes them");
}

/* The condition in brackets that is all of the selector, or NULL. */
static Condition *only_condition(const Selector *selector)
{
    return selector->count == 1 && !selector->terms->filter_count ? selector->terms->condition : NULL;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */
static Condition *take_condition(Parser *parser);

static bool take_term(Parser *parser, Term *term)
{
    *term = (Term){.number = parser->paths->term_count++};
    if (!take_mark(parser, "("))
        return take_origin(parser, term) && take_filters(parser, term);
    term->origin = FROM_CONDITION;
    if (!(term->condition = take_condition(parser)))
        return false;
    term->level = term->condition->scope.level;
    return (take_mark(parser, ")") || expected(parser, "a comparison, &&, || or )")) && take_filters(parser, term);
}

static bool take_selector(Parser *parser, Selector *selector)
{
    Term terms[SELECTOR_MAX_TERMS];
    *selector = (Selector){0};
    do {
        if (selector->count == SELECTOR_MAX_TERMS)
            return error_set(parser->err, ERROR_USAGE, "a selector can have at most %d alternatives",
                             SELECTOR_MAX_TERMS);
        if (!take_term(parser, &terms[selector->count]))
            return false;
        add_scope(&selector->scope, scope_of(&terms[selector->count++]));
    } while (take_word(parser, "or"));
    size_t size = selector->count * sizeof *terms;
    selector->terms = memcpy(arena_alloc(parser->arena, size), terms, size);
    return true;
}

static bool take_operand(Parser *parser, Condition *test, Operand *operand)
{
    if (!take_literal(parser, &operand->literal))
        return false;
    if (operand->literal.value.data)
        return true;
    if (!take_selector(parser, &operand->selector))
        return false;
    const Condition *inner = only_condition(&operand->selector);
    if (inner && inner->kind == CONDITION_EXISTS) /* brackets around a selector only group it */
        operand->selector = inner->left.selector;
    add_scope(&test->scope, operand->selector.scope);
    return true;
}

static bool take_arguments(Parser *parser, Condition *test)
{
    Span pattern = {0};
    if (!(take_mark(parser, "(") || expected(parser, "(")) || !take_operand(parser, test, &test->left) ||
        !(take_mark(parser, ",") || expected(parser, "a comma")) || !take_string(parser, &pattern) ||
        !(test->regex = regex_new(pattern.data, pattern.size, parser->err)))
        return false;
    VECTOR_PUSH(&parser->paths->regexes, test->regex);
    return take_mark(parser, ")") || expected(parser, ")");
}

static Condition *take_comparison(Parser *parser, bool is_negated)
{
    static const struct {
        const char *mark;
        ConditionKind kind;
    } COMPARISONS[] = {{"==", CONDITION_EQUAL},    {"!=", CONDITION_UNEQUAL}, {"<=", CONDITION_AT_MOST},
                       {">=", CONDITION_AT_LEAST}, {"<", CONDITION_LESS},     {">", CONDITION_GREATER}};
    Condition *test = condition_new(parser, CONDITION_EXISTS);
    if (!take_operand(parser, test, &test->left))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(COMPARISONS); i++) {
        if (!take_mark(parser, COMPARISONS[i].mark))
            continue;
        test->kind = COMPARISONS[i].kind;
        if (is_negated)
            error_set(parser->err, ERROR_USAGE, "a comparison after ! needs brackets, as in !(@.a == 1)");
        return !is_negated && take_operand(parser, test, &test->right) ? test : NULL;
    }
    if (test->left.literal.value.data) {
        expected(parser, "==, !=, <, <=, > or >=");
        return NULL;
    }
    Condition *inner = only_condition(&test->left.selector);
    return inner ? inner : test;
}

static Condition *take_test(Parser *parser)
{
    bool is_negated = take_mark(parser, "!"), is_match = take_word(parser, "match");
    Condition *test;
    if (is_match || take_word(parser, "search")) {
        test = condition_new(parser, is_match ? CONDITION_MATCH : CONDITION_SEARCH);
        test = take_arguments(parser, test) ? test : NULL;
    } else {
        test = take_comparison(parser, is_negated);
    }
    if (!test || !is_negated)
        return test;
    Condition *negation = condition_new(parser, CONDITION_NOT);
    negation->first_part = test;
    negation->scope = test->scope;
    return negation;
}

static Condition *take_parts(Parser *parser, ConditionKind kind)
{
    Condition *list = condition_new(parser, kind), **last = &list->first_part;
    do {
        if (!(*last = kind == CONDITION_ANY ? take_parts(parser, CONDITION_ALL) : take_test(parser)))
            return NULL;
        add_scope(&list->scope, (*last)->scope);
        last = &(*last)->next;
    } while (take_mark(parser, kind == CONDITION_ANY ? "||" : "&&"));
    return list->first_part->next ? list : list->first_part;
}

static Condition *take_condition(Parser *parser)
{
    if (++parser->depth > MAX_DEPTH) {
        error_set(parser->err, ERROR_USAGE, "brackets can be nested %d deep", MAX_DEPTH);
        return NULL;
    }
    Condition *condition = take_parts(parser, CONDITION_ANY);
    parser->depth--;
    return condition;
}
/* NOLINTEND(misc-no-recursion) */

static bool begin(Parser *parser, Span text)
{
    parser->rest = arena_copy(parser->arena, span_trim(text));
    return text_valid_prefix(text) == text.size || error_set(parser->err, ERROR_USAGE, "the text is not UTF-8");
}

bool selector_parse(Span text, BodyPaths *paths, Arena *arena, Selector *selector, Error *err)
{
    Parser parser = {.paths = paths, arena, err};
    if (!begin(&parser, text))
        return false;
    const char *copy = parser.rest.data;
    if (!take_selector(&parser, selector))
        return false;
    selector->text = copy;
    return !parser.rest.size ||
           expected(&parser, "`or`, `|` or the end; a name with such characters goes in ['...'], a condition in (...)");
}

const Condition *condition_parse(Span text, BodyPaths *paths, Arena *arena, Error *err)
{
    Parser parser = {.paths = paths, arena, err};
    const Condition *condition = begin(&parser, text) ? take_condition(&parser) : NULL;
    return condition && (!parser.rest.size || expected(&parser, "==, !=, <, <=, >, >=, &&, || or the end")) ? condition
                                                                                                            : NULL;
}

bool selector_has_term(const Selector *selector, TermOrigin origin)
{
    for (size_t i = 0; i < selector->count; i++)
        if (selector->terms[i].origin == origin)
            return true;
    return false;
}

void body_paths_end(BodyPaths *paths)
{
    VECTOR_EACH (regex, &paths->regexes)
        regex_free(*regex);
    VECTOR_FREE(&paths->regexes);
}
