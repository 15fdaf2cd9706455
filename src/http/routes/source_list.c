/* Describes the sources as operations in /openapi.json. */
#include "source_list.h"

#include "handlers.h"
#include "source/protocol.h"

static cJSON *add_parameter(cJSON *parameters, const char *name, const char *place)
{
    cJSON *parameter;
    cJSON_ArrayForEach (parameter, parameters) {
        if (strcasecmp(json_text(parameter, "name"), name) == 0 && strcmp(json_text(parameter, "in"), place) == 0)
            return parameter;
    }
    parameter = json_append_object(parameters);
    json_add_text(parameter, "name", name);
    json_add_text(parameter, "in", place);
    json_add_text(cJSON_AddObjectToObject(parameter, "schema"), "type", "string");
    return parameter;
}

static void add_selector_parameters(cJSON *parameters, const Selector *selector, Arena *arena)
{
    for (const Term *term = selector->terms; term && term < selector->terms + selector->count; term++)
        if (term->origin == FROM_HEADER || term->origin == FROM_QUERY)
            add_parameter(parameters, arena_copy(arena, term->name).data,
                          term->origin == FROM_HEADER ? "header" : "query");
}

static cJSON *describe_parameters(cJSON *parameters, const SourceConfig *source, Arena *arena)
{
    if (source->verify)
        json_set(add_parameter(parameters, signature_header(&source->signature), "header"), "required",
                 cJSON_CreateTrue());
    for (size_t i = 0; i < source->column_count; i++)
        add_selector_parameters(parameters, &source->columns[i].selector, arena);
    add_selector_parameters(parameters, &source->key_selector, arena);
    return parameters;
}

/* Replaces the replies of a plain post that tell of success. */
static void describe_reply(cJSON *responses, const SourceConfig *source, Arena *arena)
{
    SourceReply wanted;
    bool is_own = source_reply(source, NULL, &wanted);
    if (!is_own && !wanted.status)
        return;
    int status = wanted.status ? wanted.status : MHD_HTTP_ACCEPTED;
    cJSON *reply = cJSON_DetachItemFromObject(responses, "202");
    cJSON_DeleteItemFromObject(responses, "200");
    cJSON_DeleteItemFromObject(responses, "201");
    cJSON_AddItemToObject(responses, arena_printf(arena, "%d", status), reply);
    json_set(reply, "description", cJSON_CreateString("The rows are stored."));
    if (is_own) {
        cJSON_DeleteItemFromObject(reply, "content");
        cJSON_DeleteItemFromObject(reply, "headers");
    } else if (source->wait) {
        json_set(reply, "content", cJSON_Parse("{\"application/json\": {\"schema\": {\"type\": \"object\"}}}"));
    }
    if (wanted.type)
        cJSON_AddObjectToObject(cJSON_AddObjectToObject(cJSON_AddObjectToObject(reply, "content"), wanted.type),
                                "schema");
}

static cJSON *describe_operation(const cJSON *plain_post, const SourceConfig *source, const char *id, Arena *arena)
{
    cJSON *operation = cJSON_Duplicate(plain_post, true);
    json_set(operation, "operationId", cJSON_CreateString(id));
    json_set(operation, "tags", cJSON_CreateStringArray((const char *[]){"sources"}, 1));
    json_set(operation, "summary", cJSON_CreateString(arena_printf(arena, "Post to the source %s", source->name)));
    json_set(
        operation, "description",
        cJSON_CreateString(arena_printf(arena, "Makes one job in the queue %s%s%s. PUT does the same.", source->queue,
                                        source->rows ? ", of the rows at " : "", source->rows ? source->rows : "")));
    json_set(operation, "parameters", describe_parameters(cJSON_CreateArray(), source, arena));
    if (source->verify)
        json_set(operation, "security", cJSON_CreateArray());
    describe_reply(json_get(operation, "responses"), source, arena);
    return operation;
}

/* For a further source of a shared path. */
static void add_to_operation(cJSON *operation, const SourceConfig *source, Arena *arena)
{
    json_set(operation, "description",
             cJSON_CreateString(arena_printf(arena, "%s The source %s takes rows of it too, for the queue %s.",
                                             json_text(operation, "description"), source->name, source->queue)));
    describe_parameters(json_get(operation, "parameters"), source, arena);
}

void source_list_add_operations(cJSON *paths, const cJSON *plain_post, const Config *config, const TokenConfig *token,
                                Arena *arena)
{
    VECTOR_EACH (source, &config->sources)
        for (size_t i = 0; i < source->path.count && token_has_queue(token, source->queue); i++) {
            cJSON *shared = json_get(json_get(paths, source->path.items[i]), "post");
            if (shared) {
                add_to_operation(shared, source, arena);
                continue;
            }
            const char *id = i ? arena_printf(arena, "postToSource%zu_%s", i + 1, source->name)
                               : arena_printf(arena, "postToSource_%s", source->name);
            cJSON_AddItemToObject(cJSON_AddObjectToObject(paths, source->path.items[i]), "post",
                                  describe_operation(plain_post, source, id, arena));
        }
}
