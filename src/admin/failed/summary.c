/* GET /v1/queues/{queue}/failed/summary: failed rows by their cause, which the SQL function cause_of defines. */
#include "scan.h"

#include <stdio.h>

/* There is no end to unknown keys and to messages. Past the first limit, the rarer causes of a sqlstate are merged. */
enum { MAX_CAUSES = 1000, CAUSES_KEPT_APART = 500 };

typedef struct {
    char sqlstate[6];
    char *name;                                     /* NULL for merged causes */
    char *column, *constraint, *detail, *pg_detail; /* of one of its rows; all but `detail` may be NULL */
    int64_t rows;
    Micros first_failed_at, last_failed_at;
} Cause;
typedef VECTOR(Cause) Causes;

static int compare_keys(const void *left, const void *right)
{
    const Cause *a = left, *b = right;
    int order = strcmp(a->sqlstate, b->sqlstate);
    return order ? order : a->name && b->name ? strcmp(a->name, b->name) : !a->name - !b->name;
}

static int compare_most_rows_first(const void *left, const void *right)
{
    const Cause *a = left, *b = right;
    return a->rows == b->rows ? compare_keys(a, b) : a->rows > b->rows ? -1 : 1;
}

static void cause_free(Cause *cause)
{
    free(cause->name);
    free(cause->column);
    free(cause->constraint);
    free(cause->detail);
    free(cause->pg_detail);
}

static void causes_free(Causes *causes)
{
    VECTOR_EACH (cause, causes)
        cause_free(cause);
    VECTOR_FREE(causes);
}
DEFINE_SCOPED(Causes, causes_free)

static char *copy_text(DbRow row, const char *column)
{
    const char *text = db_get_text(row, column);
    return text ? memory_strdup(text) : NULL;
}

/* Merges equal causes, and puts those with the most rows first. */
static void merge(Causes *causes)
{
    if (!causes->count)
        return;
    qsort(causes->items, causes->count, sizeof(Cause), compare_keys);
    Cause *kept = causes->items;
    for (Cause *next = kept + 1; next < causes->items + causes->count; next++) {
        if (compare_keys(kept, next) != 0) {
            *++kept = *next;
            continue;
        }
        kept->rows += next->rows;
        kept->first_failed_at = MIN(kept->first_failed_at, next->first_failed_at);
        kept->last_failed_at = MAX(kept->last_failed_at, next->last_failed_at);
        cause_free(next);
    }
    causes->count = (size_t)(kept - causes->items) + 1;
    qsort(causes->items, causes->count, sizeof(Cause), compare_most_rows_first);
}

static void add_causes(Causes *causes, const DbCall *found)
{
    DB_EACH_ROW (row, found) {
        Cause cause = {.name = copy_text(row, "cause"),
                       .column = copy_text(row, "column"),
                       .constraint = copy_text(row, "constraint"),
                       .detail = copy_text(row, "detail"),
                       .pg_detail = copy_text(row, "pg_detail"),
                       .rows = db_get_int(row, "rows"),
                       .first_failed_at = db_get_time(row, "first_failed_at"),
                       .last_failed_at = db_get_time(row, "last_failed_at")};
        snprintf(cause.sqlstate, sizeof cause.sqlstate, "%s", db_get_text(row, "code"));
        VECTOR_PUSH(causes, cause);
    }
    merge(causes);
    if (causes->count <= MAX_CAUSES)
        return;
    for (size_t i = CAUSES_KEPT_APART; i < causes->count; i++) {
        free(TAKE(causes->items[i].name));
        free(TAKE(causes->items[i].column));
        free(TAKE(causes->items[i].constraint));
    }
    merge(causes);
}

static cJSON *summary_to_json(const Causes *causes)
{
    cJSON *reply = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(reply, "items");
    int64_t rows = 0;
    VECTOR_EACH (cause, causes) {
        cJSON *item = json_append_object(items);
        json_add_text(item, "cause", cause->name);
        json_add_text(item, "sqlstate", cause->sqlstate);
        json_add_text(item, "column", cause->column);
        json_add_text(item, "constraint", cause->constraint);
        json_add_text(item, "detail", cause->detail);
        json_add_text(item, "pg_detail", cause->pg_detail);
        json_add_integer(item, "rows", cause->rows);
        json_add_time(item, "first_failed_at", cause->first_failed_at);
        json_add_time(item, "last_failed_at", cause->last_failed_at);
        rows += cause->rows;
    }
    json_add_integer(reply, "rows", rows);
    return reply;
}

/* The first step is a short one, so that the few failed rows of most queues are summed up without a worker. */
static bool run(Execution *exec, Error *err)
{
    FailedScan *scan = exec->state;
    SCOPED(Causes) causes = {0};
    if (!failed_scan_begin(scan, exec, err))
        return false;
    for (;; exec->loan.kind = LOAN_LONG) {
        SCOPED(DbCall) found = db_call(NULL, "summarize_failed_rows");
        if (!failed_scan_apply(scan, exec, STEP_ROWS, INT64_MAX, &found, err))
            return false;
        add_causes(&causes, &found);
        if (scan->has_ended)
            return exec_answer(exec, 200, summary_to_json(&causes));
        if (!exec_next_step(exec))
            return error_set(err, ERROR_STOPPING, "weir is stopping");
    }
}

static const Setting PARAMETERS[] = {FAILED_FILTERS, {0}};
const Operation SUMMARIZE_FAILED = {PARAMETERS, sizeof(FailedScan), failed_scan_prepare, run};
