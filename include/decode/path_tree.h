/* Finds the values at many paths of a JSON value in one pass over its text. */
#pragma once

#include "decode/json.h"
#include "decode/path.h"
#include "util/vector.h"

/* A path, as a node of the tree that holds all paths with one root. Its step is no wildcard. */
typedef struct PathNode {
    PathStep step;
    size_t number; /* of its value in PathValues */
    struct PathNode *parent, *first_child, *next_sibling;
    struct PathNode *inside; /* the child whose step is STEP_JSON */
    bool is_copied;          /* its value, or one in it, is read outside a condition */
    bool counts_from_end;    /* a child has a negative index */
} PathNode;

/* `count` is how many nodes there are so far, in all the trees that will share one PathValues. */
PathNode *path_tree_new(size_t *count, Arena *arena);
/* The child for this step, which is made if it is new. */
PathNode *path_tree_child(PathNode *node, const PathStep *step, size_t *count, Arena *arena);
/* NULL if no path goes on from the node by this name. */
const PathNode *path_tree_find(const PathNode *node, Span name);

typedef struct {
    uint32_t start, size;
} ArrayPlace;

/* Where a text that is known to be valid JSON has arrays, so that they need no scan. Any of them may be left out. */
typedef struct {
    const char *text;
    const ArrayPlace *places; /* by their start */
    size_t count;
} ArrayIndex;

typedef struct {
    ArrayIndex arrays;
    Field *values;          /* by the nodes' numbers; no data where there is none. Of two equal keys, the last counts */
    const PathNode *listed; /* NULL, or the node whose object is listed in `members` */
    VECTOR(Field) members;  /* at most ROW_MAX_FIELDS + 1 */
} PathValues;

/*
 * Reads the value at the start of `text`, and leaves what follows it. Fails with ERROR_UNREADABLE, and then leaves the
 * text from the mistake on. Names with escapes are decoded into the arena.
 */
bool path_tree_read(const PathNode *root, Span *text, PathValues *found, Arena *arena, Error *err);
/* Reads the next element of an array, or the next member's value of an object. False at the end. */
bool path_tree_read_next(const PathNode *root, JsonElements *children, bool of_object, PathValues *found, Arena *arena);

/* The value at one name or index. It has no data if there is none. */
Field json_path_get_child(const Field *value, const PathStep *step, Arena *arena);
/* The value at one path without wildcards. It has no data if there is none. */
Field json_path_get(const JsonPath *path, Field value, Arena *arena);
