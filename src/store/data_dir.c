/* Creates, locks and lists the data directory. */
#include "data_dir.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Format 1 is the same layout without wal/. Opening such a directory only raises its number. */
enum { FORMAT_VERSION = 2 };
static const char FORMAT_PREFIX[] = "weir data directory, format ";

static bool read_format(const char *path, long *version, Error *err)
{
    Path file = file_path(path, "format");
    SCOPED(Buffer) content = {0};
    if (!file_load(file.text, &content, err))
        return error_prefix(err, "%s cannot be read as a data directory", path);
    const char *text = buffer_text(&content);
    size_t skipped = strlen(FORMAT_PREFIX);
    *version = strncmp(text, FORMAT_PREFIX, skipped) == 0 ? strtol(text + skipped, NULL, 10) : 0;
    if (*version > FORMAT_VERSION)
        return error_set(
            err, ERROR_SYSTEM,
            "the data directory %s has format %ld, and this weir reads only up to format %d; use the newer weir "
            "that wrote it, or another data_dir",
            path, *version, FORMAT_VERSION);
    return *version > 0 ||
           error_set(err, ERROR_SYSTEM,
                     "%s names no format of weir's; choose another data_dir, or remove that file if it is damaged",
                     file.text);
}

bool data_dir_check_format(const char *path, Error *err)
{
    return read_format(path, &(long){0}, err);
}

static bool take_lock(const char *path, Fd fd, Error *err)
{
    Error ignored; /* the process id is only for the message below, and the disk may be full */
    SCOPED(Buffer) holder = {0};
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        buffer_printf(&holder, "%-10d\n", getpid());
        file_write(fd, buffer_span(&holder), 0, &ignored);
        return true;
    }
    if (errno != EWOULDBLOCK)
        return error_system(err, "cannot lock the data directory %s", path);
    file_read(fd, 0, 10, &holder, &ignored);
    return error_set(err, ERROR_SYSTEM,
                     "the data directory %s is in use by another weir (process %ld); stop that one, or give each its "
                     "own data_dir",
                     path, strtol(buffer_text(&holder), NULL, 10));
}

static bool ensure_format(const char *path, Error *err)
{
    long version = 0;
    if (access(file_path(path, "format").text, F_OK) == 0 && !read_format(path, &version, err))
        return false;
    if (version == FORMAT_VERSION)
        return true;
    SCOPED(Buffer) content = {0};
    buffer_printf(&content, "%s%d\n", FORMAT_PREFIX, FORMAT_VERSION);
    return file_replace(path, "format", buffer_span(&content), true, err);
}

/* A process that was killed may have made directories and not yet synced them. */
static bool sync_directories(const char *path, Error *err)
{
    Path queues = file_path(path, QUEUES_DIRECTORY);
    return directory_make(queues.text, err) && directory_sync(queues.text, err);
}

Fd data_dir_lock(const char *path, Error *err)
{
    Fd fd = directory_make(path, err) ? file_open(file_path(path, "lock").text, O_RDWR | O_CREAT, err) : -1;
    if (fd < 0)
        error_prefix(err, "data_dir");
    else if (!take_lock(path, fd, err) || !ensure_format(path, err) || !sync_directories(path, err))
        file_close(&fd);
    return fd;
}

bool data_dir_is_in_memory(const char *name)
{
    struct statfs system;
    return (statfs(name, &system) == 0 || statfs(".", &system) == 0) &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

Path data_dir_escape(const char *name)
{
    Path escaped = {0};
    size_t size = 0;
    for (const unsigned char *at = (const unsigned char *)name; *at && size + 4 < sizeof escaped.text; at++)
        if (isalnum(*at) || *at >= 0x80 || *at == '_' || *at == '-' || (*at == '.' && size))
            escaped.text[size++] = (char)*at;
        else
            size += (size_t)snprintf(escaped.text + size, 4, "%%%02X", *at);
    return escaped;
}

static char *unescape(const char *escaped)
{
    char *name = memory_strdup(escaped), *out = name;
    for (const char *at = escaped; *at; at++)
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            *out++ = *at;
        }
    *out = '\0';
    return name;
}

Path data_dir_journal(const char *path, const char *queue)
{
    return file_path(file_path(path, QUEUES_DIRECTORY).text, data_dir_escape(queue).text);
}

bool data_dir_list_queues(const char *path, FileNames *names, Error *err)
{
    Path queues = file_path(path, QUEUES_DIRECTORY);
    SCOPED(FileNames) entries = {0};
    if (!directory_list(queues.text, &entries, err))
        return errno == ENOENT; /* some ways of copying leave out empty directories */
    VECTOR_EACH (entry, &entries) {
        SCOPED(FileNames) lanes = {0};
        if (!directory_list(file_path(queues.text, *entry).text, &lanes, err) && errno != ENOTDIR)
            return false;
        if (lanes.count)
            VECTOR_PUSH(names, unescape(*entry));
    }
    return true;
}
