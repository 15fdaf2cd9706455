/* The file's categories, with what weir.categories changes and adds. */
#include "upkeep.h"

typedef VECTOR(CategoryConfig) Categories;

static void override_limit(int64_t *limit, const cJSON *override, const char *name)
{
    if (json_integer(override, name))
        *limit = json_integer(override, name);
}

static CategoryConfig merge(const Config *config, const cJSON *override)
{
    const char *name = json_text(override, "name");
    const CategoryConfig *in_file = config_category(config, name);
    CategoryConfig category = in_file ? *in_file : (CategoryConfig){.name = name};
    override_limit(&category.default_workers, override, "default_workers");
    override_limit(&category.max_workers, override, "max_workers");
    override_limit(&category.max_active_workers, override, "max_active_workers");
    category_complete(&category);
    return category;
}

void categories_apply(Upkeep *upkeep, const cJSON *overrides)
{
    if (!upkeep->pool || cJSON_Compare(overrides, upkeep->overrides, true))
        return;
    Categories merged = {0};
    for (const cJSON *override = overrides->child; override; override = override->next)
        VECTOR_PUSH(&merged, merge(upkeep->config, override));
    pool_set_categories(upkeep->pool, merged.items, merged.count);
    VECTOR_FREE(&merged);
    cJSON_Delete(upkeep->overrides);
    upkeep->overrides = cJSON_Duplicate(overrides, true);
}

static void add_category(cJSON *list, const Config *config, CategoryConfig category, bool overridden)
{
    cJSON *item = json_append_object(list);
    json_add_text(item, "name", category.name);
    json_add_integer(item, "default_workers", category.default_workers);
    json_add_integer(item, "max_workers", category.max_workers);
    json_add_integer(item, "max_active_workers", category.max_active_workers);
    cJSON_AddBoolToObject(item, "overridden", overridden);
    cJSON *queues = cJSON_AddArrayToObject(item, "queues");
    VECTOR_EACH (queue, &config->queues)
        if (strcmp(queue->category, category.name) == 0)
            cJSON_AddItemToArray(queues, cJSON_CreateString(queue->name));
}

cJSON *categories_describe(const Upkeep *upkeep, const cJSON *overrides)
{
    const Config *config = upkeep->config;
    cJSON *list = cJSON_CreateArray();
    VECTOR_EACH (category, &config->categories) {
        const cJSON *override = json_find(overrides, "name", category->name);
        add_category(list, config, override ? merge(config, override) : *category, override != NULL);
    }
    for (const cJSON *override = overrides->child; override; override = override->next)
        if (!config_category(config, json_text(override, "name")))
            add_category(list, config, merge(config, override), true);
    return list;
}
