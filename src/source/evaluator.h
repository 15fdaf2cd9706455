/* Gives the values of selectors and conditions for the row that a mapper has reached. */
#pragma once

#include "source/source.h"

/* How a term's search has ended. */
typedef enum {
    FOUND_NOTHING,
    FOUND_VALUE,
    FOUND_NULL_ON_WAY,
    FOUND_UNREAD_JSON, /* a string on the way holds JSON */
    FOUND_NO_JSON,     /* the string before `| json` holds none */
} SearchOutcome;

typedef struct {
    SearchOutcome outcome;
    Field value; /* or whatever ended the search */
} Finding;

typedef struct {
    uint64_t visit; /* of its level, when it was computed */
    Finding finding;
} TermValue;

/*
 * A term or a condition is computed once for each value of its level, so that a large part of the document that many
 * rows share is converted only once.
 */
typedef struct {
    const SourceRequest *request;
    bool is_strict; /* a value that a filter cannot convert is an error; otherwise it stays, for its column to refuse */
    bool has_cells; /* the body's strings are the cells of CSV or a form */
    size_t rereading_left; /* how many more bytes conditions may read of values that lie outside their rows */
    PathValues found;
    TermValue *terms;
    uint64_t visits[MAX_LEVELS];
    Arena arenas[MAX_LEVELS];
} Evaluator;

/* `options` describes the body, and `limit` is that for its mapped rows. */
void evaluator_open(Evaluator *evaluator, const SourceRequest *request, const JobOptions *options, size_t limit,
                    Arena *arena);
void evaluator_close(Evaluator *evaluator);
/* Before the next value of a level is read into `found`. Returns the memory that lasts as long as that value. */
Arena *evaluator_advance(Evaluator *evaluator, size_t level);

/* What the document has at a node, or why it has nothing. */
Finding evaluator_find(const Evaluator *evaluator, const PathNode *node, Arena *arena);
/* Fails with ERROR_INVALID if the search has ended at a string. */
bool finding_check(const Finding *finding, Error *err);

typedef struct {
    const Term *term; /* the alternative that gave the value, or NULL if there is none */
    Field value;      /* after ERROR_INVALID: the string that was in the way, if it was one */
    bool is_implied;  /* the value is null because its path met a null, or an `or` found only nulls */
} Selected;

bool evaluator_select(Evaluator *evaluator, const Selector *selector, Selected *selected, Error *err);
bool evaluator_test(Evaluator *evaluator, const Condition *condition, bool *holds, Error *err);
/* Whether the document and the request alone show that the condition holds for no row. */
bool evaluator_rules_out(Evaluator *evaluator, const Condition *condition);
