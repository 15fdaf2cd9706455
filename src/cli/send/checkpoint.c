/* Loads and saves the checkpoints of weir send, as JSON files. */
#include "checkpoint.h"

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

bool checkpoint_load(SendCheckpoint *checkpoint, InputDigest name, Error *err)
{
    checkpoint->name = name;
    find_directory(&checkpoint->directory);
    if (!checkpoint->directory.size)
        return error_set(err, ERROR_SYSTEM, "neither XDG_STATE_HOME nor HOME is set");
    Path path = file_path(buffer_text(&checkpoint->directory), name.text);
    if (access(path.text, F_OK) != 0)
        return true;
    SCOPED(Buffer) text = {0};
    if (!file_load(path.text, &text, err))
        return false;
    AUTO(cJSON) json = cJSON_Parse(buffer_text(&text));
    if (!json_text(json, "key"))
        return error_set(err, ERROR_UNREADABLE, "%s is damaged", path.text);

    checkpoint->started_at = json_integer(json, "started_at");
    checkpoint->salt = json_integer(json, "salt");
    checkpoint->finished = json_flag(json, "finished");
    checkpoint->sent.chunks = (uint64_t)json_integer(json, "chunks");
    checkpoint->sent.line = (uint64_t)json_integer(json, "line");
    snprintf(checkpoint->sent.key.text, sizeof checkpoint->sent.key.text, "%s", json_text(json, "key"));
    const cJSON *halvings = json_get(json, "halvings");
    for (const cJSON *halving = halvings ? halvings->child : NULL; halving; halving = halving->next)
        VECTOR_PUSH(&checkpoint->halvings, (uint64_t)json_integer(halving, "chunk"));
    return true;
}

bool checkpoint_save(SendCheckpoint *checkpoint, Error *err)
{
    if (!checkpoint->directory.size)
        return true;
    AUTO(cJSON) json = cJSON_CreateObject();
    json_add_integer(json, "started_at", checkpoint->started_at);
    json_add_integer(json, "salt", checkpoint->salt);
    cJSON_AddBoolToObject(json, "finished", checkpoint->finished);
    json_add_integer(json, "chunks", (int64_t)checkpoint->sent.chunks);
    json_add_integer(json, "line", (int64_t)checkpoint->sent.line);
    json_add_text(json, "key", checkpoint->sent.key.text);
    cJSON *halvings = cJSON_AddArrayToObject(json, "halvings");
    VECTOR_EACH (number, &checkpoint->halvings)
        json_add_integer(json_append_object(halvings), "chunk", (int64_t)*number);

    SCOPED(Buffer) text = {0};
    json_print(json, &text);
    const char *directory = buffer_text(&checkpoint->directory);
    if (directory_make(directory, err) && file_replace(directory, checkpoint->name.text, buffer_span(&text), true, err))
        return true;
    checkpoint->directory.size = 0;
    return false;
}

void checkpoint_free(SendCheckpoint *checkpoint)
{
    buffer_free(&checkpoint->directory);
    VECTOR_FREE(&checkpoint->halvings);
}
