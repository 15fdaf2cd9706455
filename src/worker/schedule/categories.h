/* The categories' limits, and how many workers each has at work. */
#pragma once

#include "../assignment.h"

typedef struct {
    Name name;
    CategoryConfig limits; /* without its name */
    bool exists;           /* false once deleted, while its last batches end */
    bool in_use;           /* a connection is kept for it */
    int64_t active;
} Category;

typedef struct {
    VECTOR(Category) list;
    VECTOR(Category) overrides;
} Categories;

void categories_free(Categories *categories);
void categories_override(Categories *categories, const CategoryConfig *overrides, size_t count);
/* Works out the limits again, from the file and the overrides. */
void categories_configure(Categories *categories, const Config *config);
/* Finds deleted ones too. */
Category *categories_find(Categories *categories, const char *name);
/* Whether the category may have one more worker, when `slots` are all that there are. */
bool categories_have_room(const Categories *categories, const Category *category, size_t slots);
/* How many workers the queue may have. */
int64_t category_workers(const Category *category, const QueueConfig *queue);

Name name_of(const char *text);
