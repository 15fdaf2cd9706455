#include "data_dir.h"
#include "shared.h"

Stores *stores_open(const Config *config, bool use_data_dir, Error *err)
{
    Fd lock = use_data_dir ? data_dir_claim(config->server.data_dir, err) : -1;
    if (use_data_dir && lock < 0)
        return NULL;
    Stores *stores = NEW(Stores);
    stores->lock = lock;
    stores->data_dir = use_data_dir ? memory_strdup(config->server.data_dir) : NULL;
    stores_configure(stores, config);
    return stores;
}

void stores_close(Stores *stores)
{
    file_close(&stores->lock);
    free(stores->data_dir);
    free(stores);
}

void stores_configure(Stores *stores, const Config *config)
{
    (void)stores, (void)config;
}

bool stores_list_queues(Stores *stores, FileNames *names, Error *err)
{
    return !stores->data_dir || data_dir_list_queues(stores->data_dir, names, err);
}

bool stores_load_note(Stores *stores, const char *name, Buffer *out)
{
    if (!stores->data_dir)
        return false;
    Error ignored;
    Path notes = file_path(stores->data_dir, NOTES_DIRECTORY);
    return file_load(file_path(notes.text, data_dir_escape(name).text).text, out, &ignored);
}

bool stores_save_note(Stores *stores, const char *name, Span content, Error *err)
{
    if (!stores->data_dir)
        return true;
    Path notes = file_path(stores->data_dir, NOTES_DIRECTORY);
    return directory_make(notes.text, err) && file_replace(notes.text, data_dir_escape(name).text, content, true, err);
}
