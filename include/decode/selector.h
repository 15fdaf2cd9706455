/* Selectors, which say where in a request a value is found, and conditions. docs/sources.md has the syntax. */
#pragma once

#include "decode/path_tree.h"
#include "decode/regex.h"

typedef enum { FILTER_EPOCH, FILTER_JSON, FILTER_OTLP, FILTER_PATH } FilterKind;

typedef struct {
    FilterKind kind;
    EpochUnit unit;
    JsonPath path;
} Filter;

typedef enum { FROM_BODY, FROM_HEADER, FROM_QUERY, FROM_CLAIM, FROM_CLIENT_IP, FROM_TEXT, FROM_CONDITION } TermOrigin;

/* A value's level says how often it changes: with each request, each document, or each element of a [*] in `rows`. */
enum { LEVEL_REQUEST, LEVEL_DOCUMENT, MAX_LEVELS = LEVEL_DOCUMENT + PATH_MAX_STEPS + 1 };

/* What a selector or a condition reads, in all its parts. */
typedef struct {
    size_t level;     /* the deepest */
    unsigned origins; /* a bit for each TermOrigin */
    bool needs_row;   /* it reads something that a document without rows lacks */
} Scope;

typedef struct Condition Condition;

/* One of a selector's alternatives. */
typedef struct {
    TermOrigin origin;
    Span name;            /* of a header or a parameter; or the constant */
    JsonPath claim;       /* from the claims' object */
    const PathNode *node; /* for FROM_BODY */
    Condition *condition; /* for FROM_CONDITION */
    bool is_in_row;       /* the node is the row's, or lies below it */
    const Filter *filters;
    size_t filter_count;
    size_t level;
    size_t number; /* among the terms and conditions of its BodyPaths */
} Term;

typedef struct {
    const char *text;
    const Term *terms;
    size_t count;
    Scope scope;
} Selector;

typedef struct {
    Field literal; /* no data if it is the selector */
    Selector selector;
} Operand;

typedef enum {
    CONDITION_ANY,
    CONDITION_ALL,
    CONDITION_NOT,
    CONDITION_EXISTS,
    CONDITION_MATCH,
    CONDITION_SEARCH,
    CONDITION_EQUAL,
    CONDITION_UNEQUAL,
    CONDITION_LESS,
    CONDITION_AT_MOST,
    CONDITION_GREATER,
    CONDITION_AT_LEAST,
} ConditionKind;

/* A filter expression of RFC 9535. The first three kinds have parts, and the others operands. */
struct Condition {
    ConditionKind kind;
    Condition *first_part, *next;
    Operand left, right;
    Regex *regex;
    Scope scope;
    size_t number; /* as a Term's */
};

/* All the paths that one source follows in a document. Each level has a tree of its own. */
typedef struct {
    JsonPath rows;               /* no text if the document is the row */
    size_t row_level;            /* the deepest level */
    PathNode *roots[MAX_LEVELS]; /* from LEVEL_DOCUMENT on */
    PathNode *lists[MAX_LEVELS]; /* the value of each level that holds the roots of the next */
    PathNode *row;
    size_t node_count, term_count;
    VECTOR(Regex *) regexes;
    bool reads_headers, reads_claims, reads_client_ip;
} BodyPaths;

enum { SELECTOR_MAX_TERMS = 16, TERM_MAX_FILTERS = 8 };

/* `rows` may be NULL. What these three make lives in the arena. All fail with ERROR_USAGE. */
bool body_paths_begin(BodyPaths *paths, const char *rows, Arena *arena, Error *err);
bool selector_parse(Span text, BodyPaths *paths, Arena *arena, Selector *selector, Error *err);
const Condition *condition_parse(Span text, BodyPaths *paths, Arena *arena, Error *err);
/* Whether one of its alternatives has this origin. It does not look inside conditions. */
bool selector_has_term(const Selector *selector, TermOrigin origin);
/* Frees what is not in the arena. Also after a failure. */
void body_paths_end(BodyPaths *paths);
