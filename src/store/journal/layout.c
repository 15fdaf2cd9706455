/* Formats and parses the names of a journal's files. */
#include "layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum { SEGMENT_VERSION = 1 };
static const char HINT_NAME[] = "position";

typedef struct {
    char text[80];
} FileName;

/* Reads numbers with a dash between each two. Returns what follows them, or NULL. */
static const char *parse_numbers(const char *text, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if ((i && *text++ != '-') || !is_digit(*text))
            return NULL;
        char *end;
        numbers[i] = strtoull(text, &end, 10);
        text = end;
    }
    return text;
}

static const char *parse_offset(const char *text, LaneOffset *offset)
{
    uint64_t numbers[3] = {0};
    const char *rest = parse_numbers(text, numbers, COUNT_OF(numbers));
    *offset = (LaneOffset){numbers[0], numbers[1], numbers[2]};
    return rest;
}

/* Padded, so that names sort by age. */
static FileName offset_name(LaneOffset offset)
{
    FileName name;
    snprintf(name.text, sizeof name.text, "%010" PRIu64 "-%012" PRIu64 "-%015" PRIu64 ".v%d", offset.jobs, offset.rows,
             offset.bytes, SEGMENT_VERSION);
    return name;
}

static FileName lane_name(LaneName lane)
{
    FileName name;
    snprintf(name.text, sizeof name.text, "%010" PRIu64 "-%" PRId64, lane.ordinal, lane.id);
    return name;
}

Path layout_lane(const char *journal, LaneName name)
{
    return file_path(journal, lane_name(name).text);
}

Path layout_segment(const char *lane, LaneOffset start)
{
    return file_path(lane, offset_name(start).text);
}

bool layout_list_lanes(const char *journal, LaneNames *names, Error *err)
{
    SCOPED(FileNames) entries = {0};
    if (!directory_list(journal, &entries, err))
        return errno == ENOENT;
    VECTOR_EACH (entry, &entries) {
        uint64_t numbers[2] = {0};
        parse_numbers(*entry, numbers, COUNT_OF(numbers));
        LaneName name = {numbers[0], (LaneId)numbers[1]};
        if (strcmp(*entry, lane_name(name).text) == 0)
            VECTOR_PUSH(names, name);
    }
    return true;
}

bool layout_list_segments(const char *lane, LaneOffsets *starts, Error *err)
{
    SCOPED(FileNames) entries = {0};
    if (!directory_list(lane, &entries, err))
        return false;
    VECTOR_EACH (entry, &entries) {
        LaneOffset start;
        const char *suffix = parse_offset(*entry, &start);
        if (strcmp(*entry, offset_name(start).text) == 0)
            VECTOR_PUSH(starts, start);
        else if (suffix && strncmp(suffix, ".v", 2) == 0 && strtol(suffix + 2, NULL, 10) > SEGMENT_VERSION)
            return error_set(err, ERROR_SYSTEM, "%s/%s has a newer format; use the weir that wrote it", lane, *entry);
    }
    return true;
}

LaneOffset layout_load_hint(const char *lane)
{
    SCOPED(Buffer) content = {0};
    Error ignored;
    LaneOffset offset;
    bool usable = file_load(file_path(lane, HINT_NAME).text, &content, &ignored) &&
                  parse_offset(buffer_text(&content), &offset) && strcmp(content.data, offset_name(offset).text) == 0;
    return usable ? offset : (LaneOffset){0};
}

bool layout_save_hint(const char *lane, LaneOffset position, Error *err)
{
    SCOPED(Fd) fd = file_open(file_path(lane, HINT_NAME).text, O_WRONLY | O_CREAT, err);
    return fd >= 0 && file_write(fd, span_of(offset_name(position).text), 0, err);
}

bool layout_remove_lane(const char *lane, LaneOffset last_segment, Error *err)
{
    return file_remove(file_path(lane, HINT_NAME).text, err) &&
           file_remove(layout_segment(lane, last_segment).text, err) && file_remove(lane, err);
}
