/* Makes the files of the write-ahead log, and decides when each gets its checkpoint. */
#include "wal.h"

#include "../data_dir.h"
#include "append.h"
#include "checkpoint.h"
#include "util/log.h"
#include "util/system.h"

#include <assert.h>
#include <fcntl.h>

enum { FILE_SIZE = 16 << 20, MAX_FILES = 4 };
static const Micros RETRY_INTERVAL = SECOND;

struct WalFile {
    uint64_t id;
    Fd fd;
    Micros made_at;     /* monotonic */
    uint64_t end, size; /* the writing thread's; the size includes preallocated zeros */
    uint64_t kept_end;  /* under the lock */
    int writes;         /* under the lock: those that have not ended */
};
typedef VECTOR(WalFile *) WalFiles;

struct Wal {
    const char *data_dir;
    IoPool *pool;
    IoTask checkpoint;

    pthread_mutex_t lock; /* guards the rest */
    WalFile *current;     /* takes the writes, or is NULL */
    WalFiles retired;     /* await a checkpoint, oldest first */
    bool in_checkpoint;
    Micros retry_at; /* monotonic: after a failure, no file is made and no checkpoint begun until then. Otherwise 0 */
};

static void free_file(WalFile *file)
{
    file_close(&file->fd);
    free(file);
}

/* Needs the lock. */
static void retire_current(Wal *wal)
{
    if (wal->current)
        VECTOR_PUSH(&wal->retired, TAKE(wal->current));
}

/* Needs the lock. */
static void schedule_checkpoint(Wal *wal)
{
    if (!wal->retired.count || wal->retired.items[0]->writes || wal->in_checkpoint || clock_monotonic() < wal->retry_at)
        return;
    wal->in_checkpoint = true;
    Wakeup *thread = io_pool_submit(wal->pool, &wal->checkpoint);
    if (thread)
        wakeup_signal(thread);
}

static void note_failure(Wal *wal, const Error *err)
{
    pthread_mutex_lock(&wal->lock);
    bool is_first = !wal->retry_at;
    wal->retry_at = clock_monotonic() + RETRY_INTERVAL;
    pthread_mutex_unlock(&wal->lock);
    if (is_first)
        log_warning("the write-ahead log: %s; it keeps its jobs, and weir tries again", error_for_log(err).text);
}

static WalFile *idle_file(Wal *wal, size_t index)
{
    LOCKED(&wal->lock);
    return index < wal->retired.count && !wal->retired.items[index]->writes ? wal->retired.items[index] : NULL;
}

/* Loads every retired file that no write uses. One checkpoint for them all syncs each segment only once. */
static bool load_idle_files(Wal *wal, WalContents *contents, size_t *count, Error *err)
{
    *count = 0;
    for (const WalFile *file; (file = idle_file(wal, *count)); ++*count)
        if (!wal_contents_load(contents, wal->data_dir, file->id, file->kept_end, err))
            return false;
    return true;
}

static bool make_checkpoint(Wal *wal, Error *err)
{
    SCOPED(WalContents) contents = {0};
    size_t count;
    if (!load_idle_files(wal, &contents, &count, err) || !checkpoint_write(&contents, wal->data_dir, err))
        return false;
    for (; count; count--) {
        WalFile *file = idle_file(wal, 0);
        /* Not synced: a file that a power cut brings back repeats what the segments have. */
        if (!file_remove(wal_file_path(wal->data_dir, file->id).text, err))
            return false;
        pthread_mutex_lock(&wal->lock);
        VECTOR_REMOVE(&wal->retired, 0);
        wal->retry_at = 0;
        pthread_mutex_unlock(&wal->lock);
        free_file(file);
    }
    return true;
}

static void run_checkpoint(void *argument)
{
    Wal *wal = argument;
    Error err;
    if (!make_checkpoint(wal, &err))
        note_failure(wal, &err);
    LOCKED(&wal->lock);
    wal->in_checkpoint = false;
    schedule_checkpoint(wal);
}

static void free_wal(Wal *wal)
{
    VECTOR_EACH (file, &wal->retired)
        free_file(*file);
    VECTOR_FREE(&wal->retired);
    free(wal);
}

/* A failing disk must not keep the lanes from being drained. If they lack nothing, the checkpoint can wait. */
static bool recover(Wal *wal, Error *err)
{
    if (make_checkpoint(wal, err))
        return true;
    SCOPED(WalContents) contents = {0};
    size_t count;
    if (!load_idle_files(wal, &contents, &count, err) || !checkpoint_is_readable(&contents, wal->data_dir))
        return error_prefix(err, "cannot restore the jobs in %s/" WAL_DIRECTORY, wal->data_dir);
    note_failure(wal, err);
    return true;
}

Wal *wal_new(const char *data_dir, IoPool *pool)
{
    Wal *wal = NEW(Wal);
    *wal = (Wal){data_dir, pool, {run_checkpoint, wal}, PTHREAD_MUTEX_INITIALIZER};
    return wal;
}

/* A killed process may leave a compound entry only in the page cache. It must be durable before any segment has a part.
 */
static void sync_left_file(const char *data_dir, uint64_t id)
{
    Error ignored; /* a failing disk must not keep the lanes from being drained */
    SCOPED(Fd) fd = file_open(wal_file_path(data_dir, id).text, O_WRONLY, &ignored);
    if (fd >= 0)
        file_sync(fd, &ignored);
}

Wal *wal_open(const char *data_dir, IoPool *pool, Error *err)
{
    Wal *wal = wal_new(data_dir, pool);
    WalFileIds ids = {0};
    bool listed = wal_list_files(data_dir, &ids, err);
    VECTOR_EACH (id, &ids) {
        sync_left_file(data_dir, *id);
        WalFile *file = NEW(WalFile);
        *file = (WalFile){*id, -1, .kept_end = UINT64_MAX};
        VECTOR_PUSH(&wal->retired, file);
    }
    VECTOR_FREE(&ids);
    if (listed && recover(wal, err))
        return wal;
    free_wal(wal);
    return NULL;
}

void wal_close(Wal *wal)
{
    io_pool_cancel(wal->pool, &wal->checkpoint);
    retire_current(wal);
    Error err;
    if (!make_checkpoint(wal, &err))
        log_warning("the write-ahead log: %s; the next start takes its jobs", error_for_log(&err).text);
    free_wal(wal);
}

void wal_expire(Wal *wal, Micros max_age)
{
    LOCKED(&wal->lock);
    if (wal->current && clock_monotonic() - wal->current->made_at >= max_age)
        retire_current(wal);
    schedule_checkpoint(wal);
}

static WalFile *make_file(Wal *wal, Error *err)
{
    uint64_t id = system_random();
    Path directory = file_path(wal->data_dir, WAL_DIRECTORY), path = wal_file_path(wal->data_dir, id);
    Fd fd = directory_make(directory.text, err) ? file_open(path.text, O_WRONLY | O_CREAT | O_EXCL, err) : -1;
    if (fd < 0)
        return NULL;
    if (!directory_sync(directory.text, err)) {
        file_close(&fd);
        file_remove(path.text, &(Error){0});
        return NULL;
    }
    WalFile *file = NEW(WalFile);
    *file = (WalFile){id, fd, clock_monotonic()};
    return file;
}

/* Needs the lock. Returns whether the write has begun. */
static bool join_current(Wal *wal, WalWrite *write)
{
    WalFile *file = wal->current;
    if (file)
        *write = (WalWrite){file, file->id, file->writes++ ? -1 : file->fd, file->end};
    return file != NULL;
}

/* Sets `may_make` if there is no current file and there may be another. */
static bool join_if_room(Wal *wal, WalWrite *write, bool *may_make)
{
    LOCKED(&wal->lock);
    if (wal->current && wal->current->end >= FILE_SIZE)
        retire_current(wal);
    schedule_checkpoint(wal);
    *may_make = wal->retired.count < MAX_FILES && clock_monotonic() >= wal->retry_at;
    return join_current(wal, write);
}

bool wal_begin(Wal *wal, WalWrite *write)
{
    bool may_make;
    if (join_if_room(wal, write, &may_make))
        return true;
    if (!may_make)
        return false;
    Error err;
    WalFile *file = make_file(wal, &err);
    if (!file) {
        note_failure(wal, &err);
        return false;
    }
    LOCKED(&wal->lock);
    wal->current = file;
    return join_current(wal, write);
}

bool wal_write(const Wal *wal, WalWrite *write, Span entries, Error *err)
{
    WalFile *file = write->file;
    if (write->fd < 0 && (write->fd = file_open(wal_file_path(wal->data_dir, file->id).text, O_WRONLY, err)) < 0)
        return false;
    if (!append_bytes(file->fd, entries, file->end, &file->size, FILE_SIZE, err))
        return false;
    write->end = file->end += entries.size;
    return true;
}

void wal_end(Wal *wal, WalWrite *write, bool keep)
{
    WalFile *file = write->file;
    if (write->fd != file->fd)
        file_close(&write->fd);
    Error ignored; /* the disk is failing; the seals of the lanes say the same */
    if (!keep && file_truncate(file->fd, file->kept_end, &ignored))
        file_sync(file->fd, &ignored);
    LOCKED(&wal->lock);
    assert(file->writes > 0);
    file->writes--;
    if (keep)
        file->kept_end = write->end;
    else if (file == wal->current)
        retire_current(wal);
    schedule_checkpoint(wal);
}
