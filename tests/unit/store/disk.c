/* Records each change to a file until it is synced, and replays a random part of the rest at a power cut. */
#include "disk.h"

#include "rig.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SECTOR = 512, MAX_FDS = 1024 };

/* A write, or with no bytes a truncation. */
typedef struct {
    size_t offset;
    Buffer bytes;
} Change;

typedef struct {
    bool is_directory, survives;
    int write_errors; /* how many syncs have lost its pages */
    Buffer synced;
    VECTOR(Change) changes;
} Node;

/* A name in a directory. */
typedef struct {
    char *path;
    Node *parent, *node;
    bool exists, existed_at_sync;
} Name;

static struct {
    pthread_mutex_t lock;
    VECTOR(Node *) nodes;
    VECTOR(Name) names; /* the root first, and a directory before what it holds */
    Node *open[MAX_FDS];
    int errors_reported[MAX_FDS];
    uint64_t random;
    int operations;
    bool syncs_are_slow, syncs_may_fail, sync_failed;
} disk = {PTHREAD_MUTEX_INITIALIZER};

static uint64_t draw(uint64_t below)
{
    disk.random = disk.random * 6364136223846793005U + 1442695040888963407U;
    return (disk.random >> 33) % below;
}

uint64_t disk_random(uint64_t below)
{
    LOCKED(&disk.lock);
    return draw(below);
}

static bool lives(void)
{
    errno = EIO;
    if (disk.operations > 0)
        disk.operations--;
    return disk.operations != 0;
}

static Name *find(const char *path)
{
    VECTOR_EACH (name, &disk.names)
        if (name->exists && strcmp(name->path, path) == 0)
            return name;
    return NULL;
}

static void add_name(const char *path, Node *node)
{
    AUTO(char) copy = memory_strdup(path);
    const Name *parent = find(dirname(copy));
    Name name = {memory_strdup(path), parent ? parent->node : NULL, node, true, !parent};
    VECTOR_PUSH(&disk.names, name);
}

static void add_node(const char *path, bool is_directory)
{
    Node *node = NEW(Node);
    node->is_directory = is_directory;
    VECTOR_PUSH(&disk.nodes, node);
    add_name(path, node);
}

static void resize(Buffer *content, size_t size)
{
    if (size > content->size)
        memset(buffer_room(content, size - content->size), 0, size - content->size);
    content->size = size;
}

typedef enum { KEPT, DROPPED, TORN, SCATTERED, OUTCOMES } Outcome;

static void apply(Node *node, const Change *change, Outcome outcome)
{
    if (!change->bytes.size && outcome != DROPPED)
        resize(&node->synced, change->offset);
    size_t size = outcome == DROPPED ? 0 : outcome == TORN ? draw(change->bytes.size + 1) : change->bytes.size;
    for (size_t done = 0, step; done < size; done += step) {
        size_t at = change->offset + done;
        step = outcome == SCATTERED ? MIN(SECTOR - at % SECTOR, size - done) : size;
        if (outcome == SCATTERED && draw(2))
            continue;
        resize(&node->synced, MAX(node->synced.size, at + step));
        memcpy(node->synced.data + at, change->bytes.data + done, step);
    }
}

static void flush_changes(Node *node, bool reliably)
{
    VECTOR_EACH (change, &node->changes) {
        apply(node, change, reliably ? KEPT : (Outcome)draw(OUTCOMES));
        buffer_free(&change->bytes);
    }
    node->changes.count = 0;
}

static int on_open(const char *path, int flags, ...)
{
    LOCKED(&disk.lock);
    if ((flags & O_CREAT) && !lives())
        return -1;
    int fd = open(path, flags, 0600);
    if (fd < 0)
        return fd;
    if (!find(path) && (flags & O_CREAT))
        add_node(path, false);
    const Name *name = find(path);
    disk.open[fd] = name ? name->node : NULL;
    if (!name) /* it lies outside the directory */
        return fd;
    disk.errors_reported[fd] = name->node->write_errors;
    if (flags & O_TRUNC)
        VECTOR_PUSH(&name->node->changes, (Change){0});
    return fd;
}

static ssize_t on_write(int fd, const void *bytes, size_t size, off_t offset)
{
    LOCKED(&disk.lock);
    if (!lives())
        return -1;
    Change change = {(size_t)offset};
    buffer_add(&change.bytes, (Span){bytes, draw(8) ? size : 1 + draw(size)});
    VECTOR_PUSH(&disk.open[fd]->changes, change);
    return pwrite(fd, bytes, change.bytes.size, offset);
}

static int on_truncate(int fd, off_t size)
{
    LOCKED(&disk.lock);
    if (!lives())
        return -1;
    VECTOR_PUSH(&disk.open[fd]->changes, (Change){(size_t)size});
    return ftruncate(fd, size);
}

/*
 * As on Linux, a sync that fails forgets its pages: they can still be read, but no later sync writes them. The error is
 * reported once to each descriptor that was open.
 */
static int sync_now(int fd)
{
    LOCKED(&disk.lock);
    if (!lives())
        return -1;
    Node *node = disk.open[fd];
    if (!node)
        return 0;
    bool fails = disk.syncs_may_fail && draw(25) == 0;
    disk.sync_failed = disk.sync_failed || fails;
    node->write_errors += fails;
    flush_changes(node, !fails);
    VECTOR_EACH (name, &disk.names)
        if (name->parent == node && !fails)
            name->existed_at_sync = name->exists;
    bool reports = disk.errors_reported[fd] != node->write_errors;
    disk.errors_reported[fd] = node->write_errors;
    return reports ? -1 : 0;
}

/* Some syncs are slow to begin or to return, so that others overlap and overtake them. */
static int on_sync(int fd)
{
    enum { SLOW_MICROS = 2500 };
    uint64_t delay = disk.syncs_are_slow ? disk_random(16) : 2;
    if (delay == 0)
        usleep(SLOW_MICROS);
    int result = sync_now(fd);
    if (delay == 1)
        usleep(SLOW_MICROS);
    errno = EIO;
    return result;
}

static int on_mkdir(const char *path, mode_t mode)
{
    LOCKED(&disk.lock);
    if (!lives() || mkdir(path, mode) != 0)
        return -1;
    add_node(path, true);
    return 0;
}

static int on_remove(const char *path)
{
    LOCKED(&disk.lock);
    if (!lives() || remove(path) != 0)
        return -1;
    find(path)->exists = false;
    return 0;
}

static int on_rename(const char *from, const char *to)
{
    LOCKED(&disk.lock);
    if (!lives() || rename(from, to) != 0)
        return -1;
    Name *source = find(from), *replaced = find(to);
    source->exists = false;
    if (replaced)
        replaced->exists = false;
    add_name(to, source->node);
    return 0;
}

static const FileOps OPS = {on_open, on_write, on_sync, on_sync, on_truncate, on_mkdir, on_rename, on_remove};

void disk_begin(const char *root, uint64_t seed)
{
    disk.random = seed * 0x9e3779b97f4a7c15U;
    disk.sync_failed = false;
    disk.syncs_are_slow = draw(3) == 0;
    add_node(root, true);
    file_use_ops(&OPS);
}

void disk_end(void)
{
    file_use_ops(NULL);
    VECTOR_EACH (node, &disk.nodes) {
        flush_changes(*node, true);
        VECTOR_FREE(&(*node)->changes);
        buffer_free(&(*node)->synced);
        free(*node);
    }
    VECTOR_EACH (name, &disk.names)
        free(name->path);
    disk.nodes.count = disk.names.count = 0;
}

void disk_live_for(int operations, bool syncs_may_fail)
{
    disk.operations = operations;
    disk.syncs_may_fail = syncs_may_fail;
}

bool disk_is_dead(void)
{
    LOCKED(&disk.lock);
    return disk.operations == 0;
}

bool disk_has_failed_a_sync(void)
{
    LOCKED(&disk.lock);
    return disk.sync_failed;
}

static void restore(const Name *name)
{
    if (name->node->is_directory) {
        ck_assert(mkdir(name->path, 0700) == 0);
        return;
    }
    const Buffer *content = &name->node->synced;
    SCOPED(Fd) fd = open(name->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (write(fd, buffer_span(content).data, content->size) != (ssize_t)content->size)
        ck_abort_msg("cannot write %s", name->path);
}

void disk_cut_power(void)
{
    rig_remove_tree(disk.names.items[0].path);
    VECTOR_EACH (node, &disk.nodes) {
        flush_changes(*node, false);
        (*node)->survives = false;
    }
    VECTOR_EACH (name, &disk.names) {
        bool kept = name->exists == name->existed_at_sync ? name->exists : draw(2);
        name->exists = name->existed_at_sync =
            kept && (!name->parent || name->parent->survives) && access(name->path, F_OK) != 0;
        if (name->exists) {
            name->node->survives = true;
            restore(name);
        }
    }
}
