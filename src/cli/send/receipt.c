#include "receipt.h"

#include "util/json.h"

#include <stdio.h>
#include <unistd.h>

static void find_directory(Buffer *directory)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state)
        buffer_printf(directory, "%s/weir/sent", state);
    else if (home && *home)
        buffer_printf(directory, "%s/.local/state/weir/sent", home);
}

bool receipt_load(Receipt *receipt, Digest name, Error *err)
{
    receipt->name = name;
    find_directory(&receipt->directory);
    if (!receipt->directory.size)
        return error_set(err, ERROR_SYSTEM, "neither XDG_STATE_HOME nor HOME is set");
    Path path = file_path(buffer_text(&receipt->directory), name.text);
    if (access(path.text, F_OK) != 0)
        return true;
    SCOPED(Buffer) text = {0};
    if (!file_load(path.text, &text, err))
        return false;
    AUTO(cJSON) json = cJSON_Parse(buffer_text(&text));
    if (!json_text(json, "key"))
        return error_set(err, ERROR_UNREADABLE, "%s is damaged", path.text);

    receipt->started_at = json_integer(json, "started_at");
    receipt->salt = json_integer(json, "salt");
    receipt->finished = json_flag(json, "finished");
    receipt->reach.chunks = (uint64_t)json_integer(json, "chunks");
    receipt->reach.line = (uint64_t)json_integer(json, "line");
    snprintf(receipt->reach.key.text, sizeof receipt->reach.key.text, "%s", json_text(json, "key"));
    const cJSON *halvings = json_get(json, "halvings");
    for (const cJSON *halving = halvings ? halvings->child : NULL; halving; halving = halving->next)
        VECTOR_PUSH(&receipt->halvings, (uint64_t)json_integer(halving, "chunk"));
    return true;
}

bool receipt_save(Receipt *receipt, Error *err)
{
    if (!receipt->directory.size)
        return true;
    AUTO(cJSON) json = cJSON_CreateObject();
    json_add_integer(json, "started_at", receipt->started_at);
    json_add_integer(json, "salt", receipt->salt);
    cJSON_AddBoolToObject(json, "finished", receipt->finished);
    json_add_integer(json, "chunks", (int64_t)receipt->reach.chunks);
    json_add_integer(json, "line", (int64_t)receipt->reach.line);
    json_add_text(json, "key", receipt->reach.key.text);
    cJSON *halvings = cJSON_AddArrayToObject(json, "halvings");
    VECTOR_EACH (number, &receipt->halvings)
        json_add_integer(json_append_object(halvings), "chunk", (int64_t)*number);

    SCOPED(Buffer) text = {0};
    json_print(json, &text);
    const char *directory = buffer_text(&receipt->directory);
    if (directory_make(directory, err) && file_replace(directory, receipt->name.text, buffer_span(&text), true, err))
        return true;
    receipt->directory.size = 0;
    return false;
}

void receipt_free(Receipt *receipt)
{
    buffer_free(&receipt->directory);
    VECTOR_FREE(&receipt->halvings);
}
