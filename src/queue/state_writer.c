/* The thread that saves state files. */
#include "queue/state_writer.h"

#include "util/log.h"
#include "util/system.h"

#define RETRY_PAUSE SECOND

typedef struct {
    char *name;
    Buffer content;
} StateFile;

struct StateWriter {
    Stores *stores;
    pthread_t thread;
    Wakeup wakeup;
    atomic_bool stopping;

    pthread_mutex_t lock;
    VECTOR(StateFile) unsaved; /* under lock; no name comes twice */
};

static void state_file_free(StateFile *file)
{
    free(file->name);
    buffer_free(&file->content);
}

/* Takes over the state file. Of two with one name, it keeps this one only if it `is_newer`. */
static void add_file(StateWriter *writer, StateFile file, bool is_newer)
{
    LOCKED(&writer->lock);
    VECTOR_EACH (other, &writer->unsaved)
        if (strcmp(other->name, file.name) == 0) {
            state_file_free(is_newer ? other : &file);
            *other = is_newer ? file : *other;
            return;
        }
    VECTOR_PUSH(&writer->unsaved, file);
}

static bool take_file(StateWriter *writer, StateFile *file)
{
    LOCKED(&writer->lock);
    if (!writer->unsaved.count)
        return false;
    *file = writer->unsaved.items[0];
    VECTOR_REMOVE(&writer->unsaved, 0);
    return true;
}

static bool save_all(StateWriter *writer, Error *err)
{
    for (StateFile file; take_file(writer, &file); state_file_free(&file))
        if (!stores_save_state(writer->stores, file.name, buffer_span(&file.content), err)) {
            add_file(writer, file, false);
            return false;
        }
    return true;
}

static void *run(void *argument)
{
    StateWriter *writer = argument;
    for (bool failing = false, last = false; !last;) {
        wakeup_wait(&writer->wakeup, failing ? clock_monotonic() + RETRY_PAUSE : NEVER);
        last = writer->stopping;
        Error err;
        bool saved = save_all(writer, &err);
        if (!saved && !failing)
            log_warning("cannot save a state file in the data directory: %s", error_for_log(&err).text);
        failing = !saved;
    }
    return NULL;
}

StateWriter *state_writer_start(Stores *stores)
{
    StateWriter *writer = NEW(StateWriter);
    writer->stores = stores;
    pthread_mutex_init(&writer->lock, NULL);
    wakeup_open(&writer->wakeup);
    writer->thread = system_thread("state-writer", run, writer);
    return writer;
}

void state_writer_stop(StateWriter *writer)
{
    writer->stopping = true;
    wakeup_signal(&writer->wakeup);
    pthread_join(writer->thread, NULL);
    VECTOR_EACH (file, &writer->unsaved)
        state_file_free(file);
    VECTOR_FREE(&writer->unsaved);
    wakeup_close(&writer->wakeup);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

void state_writer_save(StateWriter *writer, const char *name, Span content)
{
    StateFile file = {memory_strdup(name)};
    buffer_add(&file.content, content);
    add_file(writer, file, true);
    wakeup_signal(&writer->wakeup);
}
