/* File and directory operations, with errors as values. */
#include "util/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const FileOps SYSTEM_OPS = {open, pwrite, fdatasync, fsync, ftruncate, mkdir, rename, remove};
static const FileOps *ops = &SYSTEM_OPS;

void file_use_ops(const FileOps *other)
{
    ops = other ? other : &SYSTEM_OPS;
}

Path file_path(const char *directory, const char *name)
{
    Path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", directory, name) >= (int)sizeof path.text)
        path.text[0] = '\0'; /* a truncated path might name the wrong file; an empty one names none */
    return path;
}

void file_close(Fd *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

Fd file_open(const char *path, int flags, Error *err)
{
    Fd fd = ops->open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0)
        error_system(err, "cannot open %s", path);
    return fd;
}

bool file_write(Fd fd, Span bytes, uint64_t offset, Error *err)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = ops->pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (written < 0)
            return error_system(err, "cannot write");
        done += (size_t)written;
    }
    return true;
}

bool file_read(Fd fd, uint64_t offset, size_t size, Buffer *out, Error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, buffer_room(out, size - done), size - done, (off_t)(offset + done));
        if (got <= 0)
            return got == 0 || error_system(err, "cannot read");
        done += (size_t)got;
        out->size += (size_t)got;
    }
    return true;
}

bool file_sync(Fd fd, Error *err)
{
    return ops->fdatasync(fd) == 0 || error_system(err, "cannot sync");
}

bool file_truncate(Fd fd, uint64_t size, Error *err)
{
    return ops->ftruncate(fd, (off_t)size) == 0 || error_system(err, "cannot truncate");
}

bool file_remove(const char *path, Error *err)
{
    return ops->remove(path) == 0 || errno == ENOENT || error_system(err, "cannot remove %s", path);
}

bool file_load(const char *path, Buffer *out, Error *err)
{
    enum { STEP = 4096 };
    SCOPED(Fd) fd = file_open(path, O_RDONLY, err);
    if (fd < 0)
        return false;
    ssize_t got;
    while ((got = read(fd, buffer_room(out, STEP), STEP)) > 0)
        out->size += (size_t)got;
    return got == 0 || error_system(err, "cannot read %s", path);
}

bool file_replace(const char *directory, const char *name, Span content, bool durable, Error *err)
{
    char temporary_name[NAME_MAX + 1];
    snprintf(temporary_name, sizeof temporary_name, ".%s.%d", name, gettid());
    Path temporary = file_path(directory, temporary_name), final = file_path(directory, name);
    SCOPED(Fd) fd = file_open(temporary.text, O_WRONLY | O_CREAT | O_TRUNC, err);
    if (fd < 0)
        return false;
    if (file_write(fd, content, 0, err) && (!durable || file_sync(fd, err)) &&
        (ops->rename(temporary.text, final.text) == 0 || error_system(err, "cannot rename")))
        return !durable || directory_sync(directory, err);
    ops->remove(temporary.text);
    return error_prefix(err, "%s", final.text);
}

bool directory_make(const char *path, Error *err)
{
    AUTO(char) copy = memory_strdup(path);
    const char *parent = dirname(copy);
    struct stat status;
    if (stat(path, &status) == 0) {
        if (!S_ISDIR(status.st_mode))
            return error_set(err, ERROR_SYSTEM, "%s is not a directory", path);
        /* If the parent is unreadable, or its file system cannot sync, then weir did not make the directory. */
        return directory_sync(parent, err) || errno == EACCES || errno == EPERM || errno == EINVAL || errno == EROFS;
    }
    if (errno != ENOENT)
        return error_system(err, "cannot use %s", path);
    if (!directory_make(parent, err))
        return false;
    if (ops->mkdir(path, 0700) != 0 && errno != EEXIST)
        return error_system(err, "cannot make the directory %s", path);
    return directory_sync(parent, err);
}

bool directory_sync(const char *path, Error *err)
{
    SCOPED(Fd) fd = file_open(path, O_RDONLY | O_DIRECTORY, err);
    return fd >= 0 && (ops->fsync(fd) == 0 || error_system(err, "cannot sync %s", path));
}

void file_names_free(FileNames *names)
{
    VECTOR_EACH (name, names)
        free(*name);
    VECTOR_FREE(names);
}

bool directory_list(const char *path, FileNames *names, Error *err)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return error_system(err, "cannot list %s", path);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            VECTOR_PUSH(names, memory_strdup(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}
