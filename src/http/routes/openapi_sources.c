/* A source's paths form a tree. Each inner node is an object or an array, and each leaf has the type of its column. */
#include "openapi_sources.h"

#include "table/binder.h"

/* What the selectors say of a node's value. */
typedef struct {
    enum { USE_UNKNOWN, USE_COLUMN, USE_EPOCH } kind;
    size_t column;
    bool is_required;
} NodeUse;

typedef struct {
    const SourceConfig *source;
    const RowType *type;
    Binder *binder;
    NodeUse *uses;   /* by the nodes' numbers */
    bool *is_mapped; /* by column */
    Arena arena;
} Outline;

static int find_column(const Outline *outline, Span name)
{
    return outline->binder ? binder_find_column(outline->binder, name, false) : COLUMN_UNKNOWN;
}

static void note_column(Outline *outline, const MappedColumn *mapped)
{
    const int column = find_column(outline, span_of(mapped->name));
    const Selector *selector = &mapped->selector;
    if (column >= 0)
        outline->is_mapped[column] = true;
    for (const Term *term = selector->terms; term < selector->terms + selector->count; term++) {
        if (term->origin != FROM_BODY)
            continue;
        NodeUse *use = &outline->uses[term->node->number];
        use->is_required |= selector->count == 1 && column >= 0 && row_type_requires(outline->type, (size_t)column);
        if (use->kind == USE_UNKNOWN && term->filter_count)
            use->kind = term->filters[0].kind == FILTER_EPOCH ? USE_EPOCH : USE_UNKNOWN;
        else if (use->kind == USE_UNKNOWN && column >= 0)
            *use = (NodeUse){USE_COLUMN, (size_t)column, use->is_required};
    }
}

/* The root of the next level if `rows` has a [*] after this node, or NULL. */
static const PathNode *element_of(const BodyPaths *paths, const PathNode *node)
{
    for (size_t level = LEVEL_DOCUMENT; level < paths->row_level; level++)
        if (paths->lists[level] == node)
            return paths->roots[level + 1];
    return NULL;
}

static void describe_leaf(const Outline *outline, cJSON *schema, NodeUse use)
{
    if (use.kind == USE_COLUMN)
        schema_of_column(schema, outline->type, use.column);
    else if (use.kind == USE_EPOCH)
        cJSON_AddItemToObject(schema, "type", cJSON_CreateStringArray((const char *[]){"number", "string"}, 2));
    else
        schema_of_any(schema, "string", true);
}

/* Rows are objects, unless a selector takes each whole for a column that is no JSON. */
static bool is_scalar(const Outline *outline, NodeUse use)
{
    return use.kind == USE_EPOCH ||
           (use.kind == USE_COLUMN && table_columns(outline->type->table)[use.column].type != TYPE_JSON);
}

static void begin_object(const Outline *outline, cJSON *schema, const PathNode *node)
{
    const SourceConfig *source = outline->source;
    if (node == source->paths->row && source->other_keys == OTHER_KEYS_MATCH && outline->type) {
        schema_of_row(schema, outline->type, outline->is_mapped);
        return;
    }
    json_add_text(schema, "type", "object");
    cJSON_AddObjectToObject(schema, "properties");
    cJSON_AddArrayToObject(schema, "required");
    cJSON_AddTrueToObject(schema, "additionalProperties");
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than the paths are long */
static bool describe_node(Outline *outline, cJSON *schema, const PathNode *node);

/* Returns whether a member is required. */
static bool describe_object(Outline *outline, cJSON *schema, const PathNode *node)
{
    begin_object(outline, schema, node);
    cJSON *properties = json_get(schema, "properties"), *required = json_get(schema, "required");
    for (const PathNode *child = node->first_child; child; child = child->next_sibling) {
        if (child->step.kind != STEP_NAME)
            continue;
        const char *name = arena_copy(&outline->arena, child->step.name).data;
        AUTO(cJSON) member = cJSON_CreateObject();
        if (describe_node(outline, member, child) && !json_find_text(required, name))
            json_append_text(required, name);
        if (!json_get(properties, name)) /* a key that is also a column has that column's type */
            cJSON_AddItemToObject(properties, name, TAKE(member));
    }
    return required->child != NULL;
}

/* Returns whether the value is required. */
static bool describe_node(Outline *outline, cJSON *schema, const PathNode *node)
{
    const BodyPaths *paths = outline->source->paths;
    const NodeUse use = outline->uses[node->number];
    const PathNode *child = node->first_child, *element = element_of(paths, node);
    if (node->inside) { /* `| json` takes a string of JSON, or the value itself */
        AUTO(cJSON) inside = cJSON_CreateObject();
        schema_of_any(schema, "string", true);
        return describe_node(outline, inside, node->inside) || use.is_required;
    }
    if (element || (child && child->step.kind != STEP_NAME)) {
        json_add_text(schema, "type", "array");
        cJSON *items = cJSON_AddObjectToObject(schema, "items");
        if (!element && child->next_sibling) { /* each place may have a type of its own */
            schema_of_any(items, "string", true);
            return use.is_required;
        }
        const bool needs_item = describe_node(outline, items, element ? element : child);
        return use.is_required || (element ? node == paths->lists[LEVEL_DOCUMENT] : needs_item);
    }
    const bool is_row = node == paths->row;
    if (child || (is_row && !is_scalar(outline, use)))
        return describe_object(outline, schema, node) || use.is_required ||
               (is_row && paths->row_level == LEVEL_DOCUMENT);
    describe_leaf(outline, schema, use);
    return use.is_required;
}
/* NOLINTEND(misc-no-recursion) */

void schema_of_document(cJSON *schema, const SourceConfig *source, const RowType *type)
{
    AUTO(Binder) binder = type ? binder_new(type->table, type->queue) : NULL;
    Outline outline = {source, type, binder};
    outline.uses = arena_zeroed(&outline.arena, source->paths->node_count, sizeof(NodeUse));
    outline.is_mapped = arena_zeroed(&outline.arena, type ? table_column_count(type->table) + 1 : 1, sizeof(bool));
    for (size_t i = 0; i < source->column_count; i++)
        note_column(&outline, &source->columns[i]);
    describe_node(&outline, schema, source->paths->roots[LEVEL_DOCUMENT]);
    arena_free(&outline.arena);
}
