/* The thread that saves notes. */
#include "queue/notes.h"

#include "util/log.h"
#include "util/system.h"

#define RETRY_PAUSE SECOND

typedef struct {
    char *name;
    Buffer content;
} Note;

struct NoteWriter {
    Stores *stores;
    pthread_t thread;
    Wakeup wakeup;
    atomic_bool stopping;

    pthread_mutex_t lock;
    VECTOR(Note) unsaved; /* under lock; no name comes twice */
};

static void note_free(Note *note)
{
    free(note->name);
    buffer_free(&note->content);
}

/* Takes over the note. Of two with one name, it keeps this one only if it `is_newer`. */
static void add_note(NoteWriter *writer, Note note, bool is_newer)
{
    LOCKED(&writer->lock);
    VECTOR_EACH (other, &writer->unsaved)
        if (strcmp(other->name, note.name) == 0) {
            note_free(is_newer ? other : &note);
            *other = is_newer ? note : *other;
            return;
        }
    VECTOR_PUSH(&writer->unsaved, note);
}

static bool take_note(NoteWriter *writer, Note *note)
{
    LOCKED(&writer->lock);
    if (!writer->unsaved.count)
        return false;
    *note = writer->unsaved.items[0];
    VECTOR_REMOVE(&writer->unsaved, 0);
    return true;
}

static bool save_all(NoteWriter *writer, Error *err)
{
    for (Note note; take_note(writer, &note); note_free(&note))
        if (!stores_save_note(writer->stores, note.name, buffer_span(&note.content), err)) {
            add_note(writer, note, false);
            return false;
        }
    return true;
}

static void *run(void *argument)
{
    NoteWriter *writer = argument;
    for (bool failing = false, last = false; !last;) {
        wakeup_wait(&writer->wakeup, failing ? clock_steady() + RETRY_PAUSE : NEVER);
        last = writer->stopping;
        Error err;
        bool saved = save_all(writer, &err);
        if (!saved && !failing)
            log_warning("cannot save a note in the data directory: %s", error_for_log(&err).text);
        failing = !saved;
    }
    return NULL;
}

NoteWriter *note_writer_start(Stores *stores)
{
    NoteWriter *writer = NEW(NoteWriter);
    writer->stores = stores;
    pthread_mutex_init(&writer->lock, NULL);
    wakeup_open(&writer->wakeup);
    writer->thread = system_thread("notes", run, writer);
    return writer;
}

void note_writer_stop(NoteWriter *writer)
{
    writer->stopping = true;
    wakeup_signal(&writer->wakeup);
    pthread_join(writer->thread, NULL);
    VECTOR_EACH (note, &writer->unsaved)
        note_free(note);
    VECTOR_FREE(&writer->unsaved);
    wakeup_close(&writer->wakeup);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

void note_writer_save(NoteWriter *writer, const char *name, Span content)
{
    Note note = {memory_strdup(name)};
    buffer_add(&note.content, content);
    add_note(writer, note, true);
    wakeup_signal(&writer->wakeup);
}
