/* Decides which appends are stored together, and in which of the open lanes. */
#include "driver.h"

#include "job/record.h"

/* A lane has a backlog if more rows wait than one batch takes, or if it is being drained but has fallen behind. */
enum { BACKLOG_ROWS = 10000 };
static const Micros BACKLOG_AGE = SECOND, RECENT_PROGRESS = 5 * SECOND;

size_t spool_max_open(const Spool *spool)
{
    return spool->limits.ordered ? 1 : (size_t)MAX(1, MIN(spool->limits.lanes, SPOOL_MAX_OPEN_LANES));
}

/* A lane whose last batch left no old job is only waiting for its turn, and more lanes would mean more turns. */
static bool has_fallen_behind(const Lane *lane)
{
    Micros now = clock_wall(), since = lane->info.waiting_since;
    return now - since > BACKLOG_AGE && lane->advanced_at - since > BACKLOG_AGE / 2 &&
           now - lane->advanced_at < RECENT_PROGRESS;
}

static bool is_backlogged(const Spool *spool, const Lane *lane)
{
    if (!lane_has_pending(lane))
        return spool->limits.spread && lane->unsynced;
    return spool->limits.spread || lane_pending_rows(lane) > BACKLOG_ROWS || has_fallen_behind(lane);
}

size_t spool_choose_slot(const Spool *spool, Lane *const *slots, size_t count)
{
    size_t minimum = 0;
    for (size_t i = 0; i < count; i++) {
        if (slots[i] && !is_backlogged(spool, slots[i]))
            return i;
        if (slots[minimum] && (!slots[i] || lane_pending_rows(slots[i]) < lane_pending_rows(slots[minimum])))
            minimum = i;
    }
    return minimum;
}

/* With `spread`, a few waiting jobs are divided among the lanes. When many wait, later groups reach the others. */
static size_t max_jobs(const Spool *spool, const MessageList *waiting)
{
    enum { MANY_JOBS = 64 };
    if (!spool->limits.spread || spool_max_open(spool) == 1)
        return SIZE_MAX;
    size_t count = 0;
    for (const Message *message = waiting->first; message && count < MANY_JOBS; message = message->next)
        count++;
    return count == MANY_JOBS ? SIZE_MAX : (count + spool_max_open(spool) - 1) / spool_max_open(spool);
}

AppendGroup spool_take_group(const Spool *spool, MessageList *waiting, size_t max_bytes)
{
    AppendGroup group = {0};
    for (size_t left = max_jobs(spool, waiting); waiting->first && left && group.bytes < max_bytes; left--) {
        Message *message = message_list_take(waiting);
        message_list_add(&group.messages, message);
        group.bytes += record_size(&append_of(message)->job);
    }
    return group;
}
