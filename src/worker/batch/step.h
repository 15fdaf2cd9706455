/*
 * The steps of a batch, and the values that pass between them. transaction.c runs them in this order:
 *
 *     fetch    the next jobs of a lane, of weir.jobs, or of both      -> BatchJobs
 *     decide   what is done with each job as a whole                  -> its action
 *     read     and bind the rows of those that are to be written      -> Chunk
 *     write    the rows, and find the bad ones (../write/write.h)     -> Written, and the outcomes of the others
 *     record   all that was not written, and the new position         -> BatchResult
 */
#pragma once

#include "../assignment.h"
#include "order.h"
#include "outcome.h"
#include "target/target.h"
#include "verdict.h"

/* What every step may use. None changes it. */
typedef struct {
    Pg *pg;
    const Assignment *assignment;
    const QueueConfig *settings;
    const BatchScope *scope;
    const BatchStart *start;
    Target *target; /* NULL if no rows can be written */
    Decoder *decoder;
    Arena *arena;      /* lasts as long as the batch */
    Micros started_at; /* monotonic */
    bool assumes;      /* it asks nothing first, has no savepoint, and is redone after any failure: see transaction.c */
} BatchContext;

static inline int64_t batch_max_rows(const BatchContext *batch)
{
    int64_t learnt = batch->assignment->limits.queue.batch_rows;
    return learnt ? MIN(learnt, batch->settings->batch_rows) : batch->settings->batch_rows;
}

/* How far a job has been read. */
typedef struct {
    WaitingJob rest;          /* what follows */
    const RowOutcome *broken; /* set if that cannot be read */
} JobCursor;

typedef struct {
    TargetJob job;     /* first, so that job_of can cast it */
    const Job *record; /* in its lane; NULL for a job from weir.jobs */
    Rank rank;

    /* From decide: */
    JobAction action;
    WaitInfo wait;             /* ACTION_WAIT: until when, and in which category */
    const char *repeats;       /* ACTION_REPEAT: the first job's id */
    bool repeats_unique_key;   /* and not an Idempotency-Key */
    bool has_command;          /* an operator has cancelled or released it */
    const EarlierRun *earlier; /* or NULL */
    bool is_late;              /* see Verdict */
    Micros holds_key_until;    /* likewise */

    /* From read: */
    size_t first_index, row_count; /* its first chunk, among the batch's rows */
    JobCursor after;               /* what is left after that chunk */
    Span *returned;                /* one for each of its rows; NULL unless a client wants them */

    /* From any step that finds that the job fails or waits as a whole: */
    const RowOutcome *outcome; /* of each row that has none of its own */
    const RowOutcome *cause;   /* in place of that, for the row with the number `bad_row`; or NULL */
    uint32_t bad_row;
    bool has_queued_rows; /* see TargetResult */
} BatchJob;
typedef VECTOR(BatchJob) BatchJobs;

static inline BatchJob *job_of(const TargetRow *row)
{
    return (BatchJob *)row->job;
}

/* It is in its lane, and no batch has begun it. */
static inline bool job_is_new(const BatchJob *job)
{
    return job->record && !job->job.rest.first_row;
}

static inline bool job_goes_on(const BatchJob *job)
{
    return job->action == ACTION_WRITE || job->action == ACTION_WAIT;
}

/* True for an atomic job that does not fit in one chunk. Each step reads its other chunks anew. */
static inline bool job_has_more_chunks(const BatchJob *job)
{
    return job->job.options->atomic && job->after.rest.rows && !job->after.broken;
}

typedef struct {
    Row decoded;
    const RowOutcome *outcome; /* NULL: written, skipped or queued, if the batch got so far */
} BatchRow;

/* Rows that are in memory together. A batch has the first chunks of all its jobs in one. */
typedef struct {
    VECTOR(BatchRow) rows;
    VECTOR(TargetRow) candidates; /* those of them that weir itself finds nothing wrong with */
    size_t fields;
} Chunk;

void chunk_clear(Chunk *chunk);
void chunk_free(Chunk *chunk);

/* The index among the batch's rows of one of its candidates. */
static inline size_t row_index(const TargetRow *row)
{
    return job_of(row)->first_index + (row->number - row->job->rest.first_row);
}

/* What the jobs of a batch point into. A worker keeps one, so that its memory is used again. */
typedef struct {
    Jobs records;
    WaitingJobs waiting;
} Fetched;

/* Adds the jobs in the order in which they are to be written, with their options. */
bool batch_fetch(const BatchContext *batch, Fetched *fetched, BatchJobs *jobs, Error *err);
bool batch_decide(const BatchContext *batch, BatchJobs *jobs, Error *err);
/* Reads up to batch_rows, and drops the jobs beyond. Without a target it stops at the first job that needs one. */
void batch_read(const BatchContext *batch, BatchJobs *jobs, Chunk *chunk);

/* Reads the chunks of a job that follow its first. */
typedef struct {
    const BatchContext *batch;
    BatchJob *job;
    JobCursor cursor;
    Chunk chunk;
    uint32_t first_row; /* the number of the chunk's first */
    Arena arena, body_arena;
    Error error; /* has a kind if PostgreSQL could not give the next chunk */
} ChunkReader;

ChunkReader chunk_reader_open(const BatchContext *batch, BatchJob *job);
/* False at the end. With `binds`, it also makes the candidates. */
bool chunk_reader_next(ChunkReader *reader, bool binds);
void chunk_reader_close(ChunkReader *reader);
DEFINE_SCOPED(ChunkReader, chunk_reader_close)

/* Fails all the rows of an atomic job for one. `bad_row` is that row's number, or UINT32_MAX if it is not known. */
void job_fail_together(BatchJob *job, const RowOutcome *cause, uint32_t bad_row, Arena *arena);

typedef struct {
    size_t reached; /* the batch's rows before this one are dealt with */
    int64_t written, skipped, queued;
    const Uuid *keys; /* of the batch's rows, if any of them keeps its place in an order */
    int64_t queued_bytes;
} Written;

typedef struct {
    int64_t jobs, rows; /* that are dealt with. A job counts once all its rows are */
} Recorded;

bool batch_record(const BatchContext *batch, const BatchJobs *jobs, const Chunk *chunk, const Written *written,
                  BatchResult *result, Recorded *recorded, Error *err);
/* After the commit, tells this process's waiting clients about the first `count` jobs, which are whole. */
void batch_announce(const BatchContext *batch, const BatchJobs *jobs, const Chunk *chunk, size_t count,
                    Position position);
