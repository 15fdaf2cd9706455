/*
 * The journal and memory stores: lanes as segment files, on disk or in memory.
 *
 * A journal has no thread of its own. Its task runs on a pool, and the thread that has set `writing` is "the writer".
 */
#pragma once

#include "../driver.h"
#include "../io_pool.h"
#include "layout.h"

typedef struct {
    LaneOffset start;
    Fd memory;             /* the memory store's file; negative on disk */
    Micros drained_at;     /* steady: when a trim first saw all its jobs in PostgreSQL, or 0 */
    uint64_t drained_jobs; /* where it ended then */
} Segment;

typedef struct {
    Lane base;
    char *path; /* NULL in memory */

    /* Under the spool's lock. There is always at least one segment, and only an open lane gains more. */
    VECTOR(Segment) segments;
    bool needs_rotation; /* the last segment is due to be removed, so the writer should begin another */
    Micros sealed_at;    /* wall */
    bool age_known;      /* `waiting_since` was read from the job whose number is `age_job` */
    uint64_t age_job;

    LaneOffset hint; /* what the position file says; under `trimming` */

    /* The writer's, until it has sealed the lane. */
    Fd file;               /* the last segment */
    LaneOffset file_start; /* where that begins */
    LaneOffset file_end;   /* the end of the last group written to it, synced or not */
    uint64_t file_size;    /* preallocated zeros included */
    Micros first_write_at; /* steady: when it got its first group */
} JournalLane;

/* Appends that share one write and one sync. */
typedef struct SyncGroup SyncGroup;
typedef STAILQ_HEAD(, SyncGroup) SyncGroups;

typedef struct {
    Spool *spool;
    char *path; /* NULL in memory */
    IoPool *pool;
    IoTask task;
    pthread_mutex_t acknowledging; /* keeps acknowledgements in order; taken before the spool's lock */

    /* Under the spool's lock. */
    MessageList waiting;
    bool is_flushed;        /* some of them have been: until then, more are about to come */
    bool writing;           /* some thread is the writer */
    bool needs_maintenance; /* the writer must open, rotate or seal a lane, once no group is in flight */
    SyncGroups in_flight;   /* being written or synced, oldest first */
    int in_flight_count;
    Micros last_group_at; /* steady: when the newest of them was taken */
    SyncGroups failed;    /* for the writer to send back, once it has sealed their lanes */
    Error failure;        /* why appends are refused, if it has a kind */
    Micros retry_at;      /* steady: when to try the disk again */
    bool closing;
    pthread_cond_t idle; /* signalled while closing */

    /* The writer's. */
    uint64_t next_ordinal;
    VECTOR(JournalLane *) open;
} Journal;

static inline JournalLane *journal_lane(Lane *lane)
{
    return (JournalLane *)lane;
}

/* lane.c */
JournalLane *journal_lane_new(const Journal *journal, LaneName name);
void journal_lane_free(JournalLane *lane);
/* Needs the lock. */
LaneOffset journal_segment_end(const JournalLane *lane, size_t index);
/* Ends the last segment at the tail and begins an empty one, durably. Returns its file, or a negative number. */
Fd journal_begin_segment(Journal *journal, JournalLane *lane, Error *err);

/* segment.c: for the writer. */
/* The bytes of jobs in the lane's last segment. */
uint64_t journal_segment_used(const JournalLane *lane);
/* Writes records after `file_end`, without syncing. The segment is not preallocated beyond `max_size`. */
bool journal_write_records(JournalLane *lane, Span records, uint64_t max_size, Error *err);
/* Whether a file can be written and synced now. */
bool journal_probe_disk(const Journal *journal);
/* Call it while errno is that of a failure. If the disk is full, trims retain nothing for a while. */
void journal_note_disk_full(const Journal *journal);
/* These three need the journal to have no group in flight. */
JournalLane *journal_open_lane(Journal *journal, Error *err);
bool journal_rotate(Journal *journal, JournalLane *lane, Error *err);
/* Whatever was written past the tail is left out of the lane. */
void journal_seal(Journal *journal, JournalLane *lane);

/* recover.c */
bool journal_recover(Journal *journal, Error *err);

/* write.c */
/* The journal's task. */
void journal_run(void *journal);
/* Needs the lock. Submits the task if a writer could do something now. Returns the Wakeup to signal, or NULL. */
Wakeup *journal_schedule(Journal *journal);
/* Waits until every append is back, cancels the task, and seals the open lanes. */
void journal_stop_writing(Journal *journal);

/* read.c */
bool journal_read(Spool *spool, const ReadRequest *request, Jobs *jobs, Error *err);
/* Copies a lost job's bytes to damaged/ and logs that, unless it was done before. `report` says so in a sentence. */
bool journal_save_damaged(const Journal *journal, LaneId lane, const Job *lost, Buffer *report, Error *err);
/* Sets `waiting_since` from the record at the position. Reads the file only if the position has moved. */
void journal_load_age(Journal *journal, JournalLane *lane);

/* trim.c */
void journal_trim(Spool *spool, Micros history);
void journal_save_hint(Journal *journal, JournalLane *lane);
/* Removes a memory lane's drained segments at once. */
void journal_release(Spool *spool, LaneId lane);
