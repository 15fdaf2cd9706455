/* Works out each category's limits, and whether it has room for another worker. */
#include "categories.h"

#include <stdio.h>

Name name_of(const char *text)
{
    Name name;
    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

void categories_free(Categories *categories)
{
    VECTOR_FREE(&categories->list);
    VECTOR_FREE(&categories->overrides);
}

void categories_override(Categories *categories, const CategoryConfig *overrides, size_t count)
{
    categories->overrides.count = 0;
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&categories->overrides, (Category){name_of(overrides[i].name), overrides[i]});
}

Category *categories_find(Categories *categories, const char *name)
{
    VECTOR_EACH (category, &categories->list)
        if (strcmp(category->name.text, name) == 0)
            return category;
    return NULL;
}

/* A limit that is 0 keeps the one before. */
static void define(Categories *categories, const char *name, const CategoryConfig *limits)
{
    Category *category = categories_find(categories, name);
    if (!category) {
        VECTOR_PUSH(&categories->list, (Category){name_of(name)});
        category = VECTOR_LAST(&categories->list);
    }
    CategoryConfig before = category->exists ? category->limits : (CategoryConfig){0};
    category->exists = true;
    category->limits = (CategoryConfig){
        .default_workers = limits->default_workers ? limits->default_workers : before.default_workers,
        .max_workers = limits->max_workers ? limits->max_workers : before.max_workers,
        .max_active_workers = limits->max_active_workers ? limits->max_active_workers : before.max_active_workers,
    };
    category_fill_defaults(&category->limits);
}

static void use(Categories *categories, const char *name)
{
    Category *category = categories_find(categories, name);
    if (category)
        category->in_use = category->exists;
}

void categories_configure(Categories *categories, const Config *config)
{
    VECTOR_EACH (category, &categories->list)
        category->exists = category->in_use = false;
    VECTOR_EACH (category, &config->categories)
        define(categories, category->name, category);
    VECTOR_EACH (category, &categories->overrides)
        define(categories, category->name.text, &category->limits);
    VECTOR_EACH (queue, &config->queues)
        use(categories, queue->category);
    VECTOR_EACH (callback, &config->callbacks)
        use(categories, callback->category);
}

bool categories_have_room(const Categories *categories, const Category *category, size_t slots)
{
    size_t running = 0, kept = 0;
    VECTOR_EACH (other, &categories->list) {
        running += (size_t)other->active;
        kept += other != category && other->in_use && !other->active;
    }
    return category->active < category->limits.max_active_workers && running + (category->active ? kept : 0) < slots;
}

int64_t category_workers(const Category *category, const QueueConfig *queue)
{
    return MIN(queue->workers ? queue->workers : category->limits.default_workers, category->limits.max_workers);
}
