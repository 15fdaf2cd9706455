/* The routes under /v1/categories: the file's categories, with what weir.categories changes and adds. */
#include "maintenance/categories.h"
#include "../operation.h"
#include "../parameters.h"
#include "util/text.h"

static bool prepare_name(PendingCall *call, Error *err)
{
    Span name = span_of(call->task->subject);
    return config_name_is_valid(name) ||
           error_set(err, call->task->operation == &PUT_CATEGORY ? ERROR_USAGE : ERROR_NOT_FOUND,
                     "\"%s\" cannot name a category: use letters, digits, _, - and .", text_excerpt(name).text);
}

/* If the task has a subject, only that category is added. A token that lacks some queues sees only those of its own. */
static void add_category(cJSON *items, const PendingCall *call, CategoryConfig category, bool overridden)
{
    if (call->task->subject && strcmp(call->task->subject, category.name) != 0)
        return;
    AUTO(cJSON) queues = cJSON_CreateArray();
    VECTOR_EACH (queue, &call->config->queues)
        if (strcmp(queue->category, category.name) == 0 && token_has_queue(call->task->token, queue->name))
            cJSON_AddItemToArray(queues, cJSON_CreateString(queue->name));
    if (!queues->child && !token_has_all_queues(call->task->token))
        return;
    cJSON *item = json_append_object(items);
    json_add_text(item, "name", category.name);
    json_add_integer(item, "default_workers", category.default_workers);
    json_add_integer(item, "max_workers", category.max_workers);
    json_add_integer(item, "max_active_workers", category.max_active_workers);
    cJSON_AddBoolToObject(item, "overridden", overridden);
    cJSON_AddItemToObject(item, "queues", TAKE(queues));
}

static void add_file_category(cJSON *items, const PendingCall *call, const CategoryConfig *in_file,
                              const DbCall *stored)
{
    DB_EACH_ROW (row, stored)
        if (strcmp(db_get_text(row, "name"), in_file->name) == 0) {
            add_category(items, call, category_from_row(call->config, row), true);
            return;
        }
    add_category(items, call, *in_file, false);
}

static bool refuse_unknown(const PendingCall *call, Error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "there is no category \"%s\"", call->task->subject);
}

static bool run_read(PendingCall *call, Error *err)
{
    SCOPED(DbCall) stored = db_call(NULL, "read_categories");
    if (!call_run(call, &stored, err))
        return false;
    AUTO(cJSON) reply = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(reply, "items");
    VECTOR_EACH (category, &call->config->categories)
        add_file_category(items, call, category, &stored);
    DB_EACH_ROW (row, &stored)
        if (!config_category(call->config, db_get_text(row, "name")))
            add_category(items, call, category_from_row(call->config, row), true);
    if (!call->task->subject)
        return call_answer(call, 200, TAKE(reply));
    return items->child ? call_answer(call, 200, cJSON_DetachItemFromArray(items, 0)) : refuse_unknown(call, err);
}

const Operation LIST_CATEGORIES = {.run = run_read};
const Operation GET_CATEGORY = {.prepare = prepare_name, .run = run_read};

static bool prepare_put(PendingCall *call, Error *err)
{
    const char *shown[] = {"name", "overridden", "queues"}; /* so that what GET gave can be edited and sent back */
    return prepare_name(call, err) &&
           parameters_read_body(call->task, CATEGORY_SETTINGS, (Names){shown, COUNT_OF(shown)}, call->state,
                                &call->arena, err);
}

static bool run_put(PendingCall *call, Error *err)
{
    const CategoryConfig *limits = call->state;
    SCOPED(DbCall) put = db_call(NULL, "put_category");
    db_arg(&put, "category_name", db_text(call->task->subject));
    db_arg(&put, "default_limit", db_int(limits->default_workers));
    db_arg(&put, "max_limit", db_int(limits->max_workers));
    db_arg(&put, "active_limit", db_int(limits->max_active_workers));
    return call_run(call, &put, err) && run_read(call, err);
}

const Operation PUT_CATEGORY = {NULL, sizeof(CategoryConfig), prepare_put, run_put, .affects_workers = true};

static bool refuse_in_use(const char *category, const char *queue, Error *err)
{
    return error_set(err, ERROR_CONFLICT, "category %s is in use by queue %s", category, queue);
}

static bool prepare_delete(PendingCall *call, Error *err)
{
    const char *name = call->task->subject;
    if (strcmp(name, "Default") == 0 || strcmp(name, "SQL") == 0)
        return error_set(err, ERROR_CONFLICT, "category %s is built in: PUT {} restores its limits", name);
    VECTOR_EACH (queue, &call->config->queues)
        if (strcmp(queue->category, name) == 0)
            return refuse_in_use(name, queue->name, err);
    return prepare_name(call, err);
}

static bool run_delete(PendingCall *call, Error *err)
{
    const char *name = call->task->subject;
    SCOPED(DbCall) removal = db_call(NULL, "delete_category");
    db_arg(&removal, "category_name", db_text(name));
    if (!call_run(call, &removal, err))
        return false;
    DbRow row = db_row(&removal);
    if (db_get_bool(row, "deleted")) {
        cJSON *reply = cJSON_CreateObject();
        json_add_text(reply, "name", name);
        cJSON_AddTrueToObject(reply, "deleted");
        return call_answer(call, 200, reply);
    }
    if (db_get_text(row, "used_by"))
        return refuse_in_use(name, db_get_text(row, "used_by"), err);
    if (config_category(call->config, name))
        return error_set(err, ERROR_CONFLICT, "category %s is in the configuration file: remove it there", name);
    return refuse_unknown(call, err);
}

const Operation DELETE_CATEGORY = {.prepare = prepare_delete, .run = run_delete, .affects_workers = true};
