/* Finds a Config's sections by name, and says what a name may be. */
#include "config/config.h"
#include "util/take.h"

#include "util/text.h"

const QueueConfig *config_queue(const Config *config, const char *name)
{
    VECTOR_EACH (queue, &config->queues)
        if (span_is(span_of(name), queue->name))
            return queue;
    return NULL;
}

const CategoryConfig *config_category(const Config *config, const char *name)
{
    VECTOR_EACH (category, &config->categories)
        if (span_is(span_of(name), category->name))
            return category;
    return NULL;
}

const QueueConfig *config_callback(const Config *config, const char *name)
{
    VECTOR_EACH (callback, &config->callbacks)
        if (span_is(span_of(name), callback->callback))
            return callback;
    return NULL;
}

const SourceConfig *config_source(const Config *config, const char *name)
{
    VECTOR_EACH (source, &config->sources)
        if (span_is(span_of(name), source->name))
            return source;
    return NULL;
}

const QueueConfig *config_any_queue(const Config *config, const char *name)
{
    const char *callback = callback_of_queue(name);
    return callback ? config_callback(config, callback) : config_queue(config, name);
}

bool config_name_is_valid(Span name)
{
    for (size_t i = 0; i < name.size; i++) {
        char c = name.data[i];
        if (!is_letter(c) && !is_digit(c) && c != '_' && c != '-' && (c != '.' || i == 0))
            return false;
    }
    return name.size > 0 && name.size <= CONFIG_NAME_MAX_BYTES;
}
