/* Appends to, reads and removes the files that hold a lane's decisions. */
#include "decisions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#define PREFIX "decisions-"

/* False if the journal has none of the page's jobs. */
static bool find_page(Spool *spool, DecisionPage page, Path *path)
{
    char name[32];
    snprintf(name, sizeof name, PREFIX "%" PRIu32, page.number);
    LOCKED(&spool->lock);
    Lane *lane = spool_find(spool, page.lane);
    if (!lane || lane_is_empty(lane) || page.number < lane->info.oldest.jobs / DECISION_PAGE_JOBS)
        return false;
    *path = file_path(journal_lane(lane)->path, name);
    return true;
}

bool journal_append_decisions(Spool *spool, DecisionPage page, Span bytes, Error *err)
{
    Path path;
    if (!find_page(spool, page, &path))
        return true;
    /* With O_APPEND, Linux ignores the offset, and keeps the writes of two workers apart. */
    SCOPED(Fd) fd = file_open(path.text, O_WRONLY | O_CREAT | O_APPEND, err);
    return fd >= 0 && (file_write(fd, bytes, 0, err) || error_prefix(err, "%s", path.text));
}

bool journal_read_decisions(Spool *spool, DecisionPage page, Buffer *bytes, Error *err)
{
    Path path;
    Error why;
    if (!find_page(spool, page, &path) || file_load(path.text, bytes, &why) || errno == ENOENT)
        return true;
    *err = why;
    return false;
}

void journal_trim_decisions(const JournalLane *lane, uint64_t oldest)
{
    SCOPED(FileNames) names = {0};
    Error err;
    if (!lane->path || !directory_list(lane->path, &names, &err))
        return;
    VECTOR_EACH (name, &names)
        if (strncmp(*name, PREFIX, strlen(PREFIX)) == 0 &&
            strtoull(*name + strlen(PREFIX), NULL, 10) < oldest / DECISION_PAGE_JOBS &&
            !file_remove(file_path(lane->path, *name).text, &err))
            log_warning("%s", error_for_log(&err).text);
}
