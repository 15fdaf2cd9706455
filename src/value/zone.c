/* Reads the system's tz database: the names of its zones, and their files (RFC 8536). Both are cached until exit. */
#include "zone.h"

#include "util/file.h"

#include <endian.h>
#include <glob.h>
#include <stdatomic.h>

#define ZONE_DIRECTORY "/usr/share/zoneinfo/"

enum { HEADER_SIZE = 44, TYPE_SIZE = 6, YEAR_SECONDS = 366 * 86400 };

typedef struct {
    const char *name;
    Buffer *_Atomic file; /* NULL until it is first needed */
} Zone;

static pthread_once_t listed = PTHREAD_ONCE_INIT;
static glob_t paths;
static Zone *zones; /* one for each of `paths`, sorted by name */

static int compare_zones(const void *left, const void *right)
{
    return strcasecmp(((const Zone *)left)->name, ((const Zone *)right)->name);
}

static void list_zones(void)
{
    glob(ZONE_DIRECTORY "[A-Z]*{,/*,/*/*}", GLOB_BRACE | GLOB_MARK, NULL, &paths);
    zones = memory_zeroed(paths.gl_pathc + 1, sizeof *zones);
    for (size_t i = 0; i < paths.gl_pathc; i++)
        zones[i].name = paths.gl_pathv[i] + strlen(ZONE_DIRECTORY);
    qsort(zones, paths.gl_pathc, sizeof *zones, compare_zones);
}

static Zone *find(Span name)
{
    char text[64] = {0};
    if (!name.size || name.size >= sizeof text || name.data[name.size - 1] == '/') /* GLOB_MARK: a directory */
        return NULL;
    pthread_once(&listed, list_zones);
    Zone wanted = {.name = memcpy(text, name.data, name.size)};
    return bsearch(&wanted, zones, paths.gl_pathc, sizeof *zones, compare_zones);
}

const char *zone_find(Span name)
{
    const Zone *zone = find(name);
    return zone ? zone->name : NULL;
}

/* Empty if the file cannot be read. */
static Span file_of(Zone *zone)
{
    if (!zone->file) {
        Buffer *file = NEW(Buffer), *none = NULL;
        Error ignored;
        file_load(zone->name - strlen(ZONE_DIRECTORY), file, &ignored);
        if (!atomic_compare_exchange_strong(&zone->file, &none, file)) {
            buffer_free(file);
            free(file);
        }
    }
    return buffer_span(zone->file);
}

static uint32_t read_32(const char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return be32toh(value);
}

/* One data block of a zone's file. Its transitions divide time into periods, each of which has a type. */
typedef struct {
    size_t transition_count, type_count;
    const char *transitions, *period_types, *types;
    Span abbreviations;
} ZoneHistory;

/* Removes a header and its data block, whose times have `time_size` bytes. */
static bool take_history(Span *file, size_t time_size, ZoneHistory *history)
{
    if (file->size < HEADER_SIZE)
        return false;
    const char *counts = file->data + 20;
    size_t flags = (size_t)read_32(counts) + read_32(counts + 4), leaps = read_32(counts + 8);
    size_t transitions = read_32(counts + 12), types = read_32(counts + 16), letters = read_32(counts + 20);
    size_t size =
        HEADER_SIZE + transitions * (time_size + 1) + types * TYPE_SIZE + letters + leaps * (time_size + 4) + flags;
    if (file->size < size)
        return false;
    *history = (ZoneHistory){transitions, types, file->data + HEADER_SIZE};
    history->period_types = history->transitions + transitions * time_size;
    history->types = history->period_types + transitions;
    history->abbreviations = (Span){history->types + types * TYPE_SIZE, letters};
    *file = span_from(*file, size);
    return true;
}

static int64_t transition_at(const ZoneHistory *history, size_t index)
{
    const char *bytes = history->transitions + 8 * index;
    return (int64_t)((uint64_t)read_32(bytes) << 32 | read_32(bytes + 4));
}

/* Whether the period that ends at this transition has the abbreviation. If so, sets its offset. */
static bool period_is_called(const ZoneHistory *history, size_t period, Span abbreviation, int *offset)
{
    size_t index = period ? (uint8_t)history->period_types[period - 1] : 0;
    if (index >= history->type_count)
        return false;
    const char *type = history->types + index * TYPE_SIZE;
    Span names = span_from(history->abbreviations, MIN((uint8_t)type[5], history->abbreviations.size));
    Span name = span_cut(&names, '\0');
    if (name.size != abbreviation.size || strncasecmp(name.data, abbreviation.data, name.size) != 0)
        return false;
    *offset = (int32_t)read_32(type);
    return true;
}

bool zone_uses_abbreviation(const char *name, Span abbreviation, int64_t seconds, int *offset)
{
    Zone *zone = find(span_of(name));
    Span file = zone ? file_of(zone) : SPAN("");
    ZoneHistory history;
    if (!take_history(&file, 4, &history) || !take_history(&file, 8, &history))
        return false;
    size_t last = history.transition_count;
    /* The file ends with the rule for later years. A comma there means that the last two periods keep alternating. */
    if (last && memchr(file.data, ',', file.size))
        seconds = MIN(seconds, transition_at(&history, last - 1));
    int64_t nearest = YEAR_SECONDS;
    for (size_t period = 0; period <= last; period++) {
        int64_t early = period ? transition_at(&history, period - 1) - seconds : 0;
        int64_t late = period < last ? seconds - transition_at(&history, period) : 0;
        if (MAX(early, late) < nearest && period_is_called(&history, period, abbreviation, offset))
            nearest = MAX(early, late);
    }
    return nearest < YEAR_SECONDS;
}
