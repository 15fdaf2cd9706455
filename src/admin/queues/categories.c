/* The routes under /v1/categories: the file's categories, with what weir.categories changes and adds. */
#include "maintenance/categories.h"
#include "../operation.h"
#include "../parameters.h"
#include "util/text.h"

static bool prepare_name(Execution *exec, Error *err)
{
    Span name = span_of(exec->task->subject);
    return config_name_is_valid(name) ||
           error_set(err, exec->task->operation == &PUT_CATEGORY ? ERROR_USAGE : ERROR_NOT_FOUND,
                     "\"%s\" cannot name a category: use letters, digits, _, - and .", text_excerpt(name).text);
}

/* If the task has a subject, only that category is added. A token that lacks some queues sees only those of its own. */
static void add_category(cJSON *items, const Execution *exec, CategoryConfig category, bool overridden)
{
    if (exec->task->subject && strcmp(exec->task->subject, category.name) != 0)
        return;
    AUTO(cJSON) queues = cJSON_CreateArray();
    VECTOR_EACH (queue, &exec->config->queues)
        if (strcmp(queue->category, category.name) == 0 && token_has_queue(exec->task->token, queue->name))
            json_append_text(queues, queue->name);
    if (!queues->child && !token_has_all_queues(exec->task->token))
        return;
    cJSON *item = json_append_object(items);
    json_add_text(item, "name", category.name);
    json_add_integer(item, "default_workers", category.default_workers);
    json_add_integer(item, "max_workers", category.max_workers);
    json_add_integer(item, "max_active_workers", category.max_active_workers);
    cJSON_AddBoolToObject(item, "overridden", overridden);
    cJSON_AddItemToObject(item, "queues", TAKE(queues));
}

static void add_file_category(cJSON *items, const Execution *exec, const CategoryConfig *in_file, const DbCall *stored)
{
    DB_EACH_ROW (row, stored)
        if (strcmp(db_get_text(row, "name"), in_file->name) == 0) {
            add_category(items, exec, category_from_row(exec->config, row), true);
            return;
        }
    add_category(items, exec, *in_file, false);
}

static bool refuse_unknown(const Execution *exec, Error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "there is no category \"%s\"", exec->task->subject);
}

static bool run_read(Execution *exec, Error *err)
{
    SCOPED(DbCall) stored = db_call(NULL, "read_categories");
    if (!exec_call(exec, &stored, err))
        return false;
    AUTO(cJSON) reply = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(reply, "items");
    VECTOR_EACH (category, &exec->config->categories)
        add_file_category(items, exec, category, &stored);
    DB_EACH_ROW (row, &stored)
        if (!config_category(exec->config, db_get_text(row, "name")))
            add_category(items, exec, category_from_row(exec->config, row), true);
    if (!exec->task->subject)
        return exec_answer(exec, 200, TAKE(reply));
    return items->child ? exec_answer(exec, 200, cJSON_DetachItemFromArray(items, 0)) : refuse_unknown(exec, err);
}

const Operation LIST_CATEGORIES = {.run = run_read};
const Operation GET_CATEGORY = {.prepare = prepare_name, .run = run_read};

static bool prepare_put(Execution *exec, Error *err)
{
    const char *shown[] = {"name", "overridden", "queues"}; /* so that what GET gave can be edited and sent back */
    return prepare_name(exec, err) &&
           parameters_read_body(exec->task, CATEGORY_SETTINGS, (Names){shown, COUNT_OF(shown)}, exec->state,
                                &exec->arena, err);
}

static bool run_put(Execution *exec, Error *err)
{
    const CategoryConfig *limits = exec->state;
    SCOPED(DbCall) put = db_call(NULL, "put_category");
    db_arg(&put, "category_name", db_text(exec->task->subject));
    db_arg(&put, "default_limit", db_int(limits->default_workers));
    db_arg(&put, "max_limit", db_int(limits->max_workers));
    db_arg(&put, "active_limit", db_int(limits->max_active_workers));
    return exec_call(exec, &put, err) && run_read(exec, err);
}

const Operation PUT_CATEGORY = {NULL, sizeof(CategoryConfig), prepare_put, run_put, .affects_workers = true};

static bool refuse_in_use(const char *category, const char *queue, Error *err)
{
    return error_set(err, ERROR_CONFLICT, "category %s is in use by queue %s", category, queue);
}

static bool prepare_delete(Execution *exec, Error *err)
{
    const char *name = exec->task->subject;
    if (strcmp(name, "Default") == 0 || strcmp(name, "SQL") == 0)
        return error_set(err, ERROR_CONFLICT, "category %s is built in: PUT {} restores its limits", name);
    VECTOR_EACH (queue, &exec->config->queues)
        if (strcmp(queue->category, name) == 0)
            return refuse_in_use(name, queue->name, err);
    return prepare_name(exec, err);
}

static bool run_delete(Execution *exec, Error *err)
{
    const char *name = exec->task->subject;
    SCOPED(DbCall) removal = db_call(NULL, "delete_category");
    db_arg(&removal, "category_name", db_text(name));
    if (!exec_call(exec, &removal, err))
        return false;
    DbRow row = db_row(&removal);
    if (db_get_bool(row, "deleted")) {
        cJSON *reply = cJSON_CreateObject();
        json_add_text(reply, "name", name);
        cJSON_AddTrueToObject(reply, "deleted");
        return exec_answer(exec, 200, reply);
    }
    if (db_get_text(row, "used_by"))
        return refuse_in_use(name, db_get_text(row, "used_by"), err);
    if (config_category(exec->config, name))
        return error_set(err, ERROR_CONFLICT, "category %s is in the configuration file: remove it there", name);
    return refuse_unknown(exec, err);
}

const Operation DELETE_CATEGORY = {.prepare = prepare_delete, .run = run_delete, .affects_workers = true};
