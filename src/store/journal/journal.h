/*
 * The journal and memory stores: lanes as segment files, on disk or in memory.
 *
 * A journal has no thread of its own. Its lanes are written by the syncer, by the multi-queue writer or by its
 * maintenance task, one at a time. "The writer" is whichever of them has the turn.
 */
#pragma once

#include "../driver.h"
#include "../io_pool.h"
#include "layout.h"
#include "multi_queue_writer.h"
#include "syncer.h"
#include "wal.h"

enum { MAX_GROUP = 4 << 20 }; /* in bytes; its last job may pass this */
enum { LANE_BUFFER_SIZE = 32 << 10 };

typedef struct {
    LaneOffset start;
    Fd memory;             /* the memory store's file; negative on disk */
    Micros drained_at;     /* monotonic: when a trim first saw all its jobs in PostgreSQL, or 0 */
    uint64_t drained_jobs; /* where it ended then */
} Segment;

/* A lane's last records, which its segment may lack. It has memory only while it has records. */
typedef struct {
    Buffer bytes;
    uint64_t start; /* in bytes of the lane */
    bool is_idle;   /* nothing was added since the last trim */
} LaneBuffer;

typedef struct {
    Lane base;
    char *path; /* NULL in memory */

    /* Under the spool's lock. There is always at least one segment, and only an open lane gains more. */
    VECTOR(Segment) segments;
    bool needs_rotation; /* the last segment is due to be removed, so the writer should begin another */
    Micros sealed_at;    /* wall */
    bool age_known;      /* `waiting_since` was read from the job whose number is `age_job` */
    uint64_t age_job;
    LaneBuffer buffer; /* in an open lane only the writer changes its records, so it reads them unlocked */

    LaneOffset hint; /* what the position file says; under `trimming` */

    /* The writer's, until it has sealed the lane. */
    Fd file;               /* the last segment */
    char *file_path;       /* NULL in memory */
    LaneOffset file_start; /* where that begins */
    LaneOffset file_end;   /* the end of the last group written to it or buffered, synced or not */
    uint64_t file_size;    /* preallocated zeros included */
    Micros first_write_at; /* monotonic: when it got its first group */
} JournalLane;

typedef struct Journal Journal;
typedef struct SyncChain SyncChain;

/* The appends of one journal that share a write. */
typedef struct SyncGroup {
    Journal *journal;
    JournalLane *lane;
    MessageList messages;
    size_t bytes;
    uint64_t segment_size;
    LaneOffset end;
    bool overlaps; /* another of its journal was in flight when it was taken */
    Fd file;       /* to sync, unless the group is in the log or in memory. Its own if it overlaps, else the lane's */
    Error *error;  /* why it could not be written, or NULL */
    STAILQ_ENTRY(SyncGroup) link;
} SyncGroup;
typedef STAILQ_HEAD(, SyncGroup) SyncGroups;

struct Journal {
    Spool *spool;
    char *path; /* NULL in memory */
    Syncer *syncer;
    IoTask maintenance;
    STAILQ_ENTRY(Journal) ready_link; /* the syncer's */

    /* Under the spool's lock. */
    MessageList waiting;
    bool is_flushed;        /* spool_flush was called, so they need not wait for more */
    bool is_ready;          /* its chain has it on a list */
    SyncChain *chain;       /* changes only while it is not ready, and has no group in flight */
    int groups_in_flight;   /* being written or synced */
    bool needs_maintenance; /* a lane must be opened, rotated or sealed, once no group is in flight */
    bool in_maintenance;
    bool is_reserved;  /* the multi-queue writer has its turn, or waits for it */
    SyncGroups failed; /* to be sent back once their lanes are sealed */
    Error failure;     /* why appends are refused, if it has a kind */
    Micros retry_at;   /* monotonic: when to try the disk again */
    bool closing;
    pthread_cond_t idle; /* signalled while it is closing or reserved */

    /* The writer's. */
    uint64_t next_ordinal;
    VECTOR(JournalLane *) open;
};
typedef STAILQ_HEAD(, Journal) Journals;

/* The groups that share one sync. */
typedef struct Sync Sync;

/* Syncs that are written one at a time, and acknowledged in that order. Under the syncer's lock. */
struct SyncChain {
    Syncer *syncer;
    IoTask task;
    Journals ready;                /* those with appends for the next sync */
    bool writing;                  /* some thread is the writer */
    STAILQ_HEAD(, Sync) in_flight; /* being written or synced, oldest first */
    int in_flight_count;
    Micros last_sync_at; /* monotonic: when the newest of them began */
    Error failure;       /* if it has a kind, all of them fail. Changed only under `acknowledging` too */
};

struct Syncer {
    IoPool *pool;
    Wal *wal;                             /* NULL in memory */
    MultiQueueWriter *multi_queue_writer; /* NULL in memory */
    _Atomic Micros disk_full_until;       /* monotonic: until then, no journal retains written jobs */
    pthread_mutex_t acknowledging;        /* keeps acknowledgements in order; taken before a spool's lock */
    pthread_mutex_t lock;                 /* guards the chains; taken after a spool's lock */
    SyncChain small, large; /* apart, so that small groups do not wait for large ones. Only the first uses the log */
};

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

/* lane_buffer.c. The first two are for the writer. */
/* Takes records that begin at `file_end` and go to the log. False if the caller must write them. */
bool lane_buffer_add(Journal *journal, JournalLane *lane, Span records);
/* Writes what it has before `file_end`, and frees it. After a failure it stays as it was. */
bool lane_buffer_write(Journal *journal, JournalLane *lane, Error *err);
/* Needs the lock. Frees what a drained, sealed lane could not write. Returns whether idle records await a write. */
bool lane_buffer_trim(JournalLane *lane);
void lane_buffer_free(LaneBuffer *buffer);

/* segment.c: for the writer. */
/* The bytes of jobs in the lane's last segment. */
uint64_t journal_segment_used(const JournalLane *lane);
/* Call it while errno is that of a failure. If the disk is full, trims retain nothing for a while. */
void syncer_note_disk_full(Syncer *syncer);
/* These three need the journal to have no group in flight. */
JournalLane *journal_open_lane(Journal *journal, Error *err);
/* The lane's buffer must have been written, unless the lane is being sealed. */
bool journal_rotate(Journal *journal, JournalLane *lane, Error *err);
/* Whatever was written past the tail is left out of the lane. */
void journal_seal(Journal *journal, JournalLane *lane);

/* recover.c */
bool journal_recover(Journal *journal, Error *err);

/* schedule.c. The first two need the syncer's lock, and the others the spool's. A Wakeup, unless NULL, is to be
 * signalled. */
bool chain_can_write(const SyncChain *chain);
Wakeup *chain_schedule(SyncChain *chain);
bool journal_can_maintain(const Journal *journal);
bool journal_can_write(const Journal *journal);
/* Whether so much waits that it should bypass the write-ahead log. */
bool journal_has_large_group(const Journal *journal);
/* Submits the journal's maintenance, or offers its appends to the syncer, if either can be done now. */
Wakeup *journal_schedule(Journal *journal);
/* The same, and signals. */
void journal_wake(Journal *journal);

/* maintain.c */
/* The journal's task. */
void journal_maintain(void *journal);
/* These three need the lock. The lane is that for the next group, or NULL if maintenance must come first. */
uint64_t journal_segment_size(const Journal *journal);
JournalLane *journal_writable_lane(const Journal *journal);
void journal_begin_refusing(Journal *journal, const Error *cause);
/* Waits until every append is back, cancels the task, and seals the open lanes. */
void journal_stop_writing(Journal *journal);

/* group.c: for the syncer. */
/* For a journal that was taken off the list of those that are ready. NULL if it has no group to give now. */
SyncGroup *group_take(Journal *journal);
/* Does not sync. If the log is to be synced and not the lane, sets `entry`, which points into `records`. */
bool group_write(SyncGroup *group, bool syncs_lane, Buffer *records, WalEntry *entry);
/* For the multi-queue writer, which has the turn: a group of the appends that wait, followed by `parts`. */
SyncGroup *group_take_multi_queue(Journal *journal, JournalLane *lane, AppendGroup parts);
/* Encodes such a group and sets `entry`. It only reserves room in the segment, by writing zeros. */
bool group_prepare(SyncGroup *group, Buffer *records, WalEntry *entry, Error *err);
/* Takes the group. `failure` is that of its sync, or NULL. Adds the appends to return, and the Wakeup to signal. */
void group_finish(SyncGroup *group, const Error *failure, MessageList *stored, WakeupList *readers);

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
