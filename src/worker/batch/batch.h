/* One batch: the jobs that one transaction takes, their rows, and what becomes of each. */
#pragma once

#include "../assignment.h"
#include "db/batch_result.h"
#include "pg/fault.h"
#include "target/sink.h"

#define SQLSTATE_KEY_REUSED "WR001"
#define SQLSTATE_BAD_GROUP "WR002"
#define SQLSTATE_RELEASED "WR010"
#define SQLSTATE_FAILED "WR011"
#define SQLSTATE_DISCARDED "WR012"
#define SQLSTATE_NEXT_ROW "WR020"
#define SQLSTATE_FLUSH "WR021"
/* A receiver that does answer gives WR and its status, as in WR422. */
#define SQLSTATE_NO_ANSWER "WR040"

/* Why a row was not written. */
typedef struct {
    enum { ROW_FAILS, ROW_WAITS, ROW_CANCELLED, ROW_TO_SEND } kind;
    const char *sqlstate, *detail, *column;
    int64_t attempts; /* used, this one included */
    Micros run_at;
    bool needs_partition;
    ErrorFields fields;
} RowOutcome;

/* What is done with a job as a whole. Only ACTION_WRITE reads its rows. */
typedef enum {
    ACTION_WRITE,
    ACTION_DELAY,
    ACTION_HAND_OVER,
    ACTION_EXPIRE,
    ACTION_CANCEL,
    ACTION_REPEAT,
    ACTION_LOST
} JobAction;

/* What is left of a job from the lane, or from weir.jobs. */
typedef struct {
    WaitingJob rest;
    const Job *record; /* in its lane; NULL for a job from weir.jobs */
    const JobOptions *options;
    JobAction action;
    const RowOutcome *refusal; /* ACTION_WRITE: every row gets this */
    const RowOutcome *broken;  /* ACTION_WRITE: the rows after the first `row_count` cannot be read */
    Micros run_at;             /* ACTION_DELAY */
    const char *repeats;       /* ACTION_REPEAT: the first job's id */
    bool has_command;          /* an operator has cancelled or released it */
    bool outside_group;        /* its group is unknown or has ended */
    bool keeps_output;
    bool is_large;                 /* see large_job.h */
    size_t bad_row, bad_chunk;     /* of a large job: the indexes of the row at fault and of its chunk, or SIZE_MAX */
    size_t first_index, row_count; /* its rows in the batch's `rows` */
    Span *returned;                /* one for each of those, or of a large job's; NULL unless a client wants them */
} BatchJob;

typedef struct {
    Row decoded;
    uint32_t job;
    const RowOutcome *outcome; /* NULL: written or skipped, if the batch got so far */
} BatchRow;

typedef struct OutputCapture OutputCapture;

/* Takes flushed lines, to be stored while their batch still runs. It copies them. */
typedef void (*FlushHandler)(void *context, const OutputLine *line);

/* How a batch reaches the rest of the pool while it runs. A hand-over has none. */
typedef struct {
    FlushHandler on_flush;
    void (*on_more_due)(void *context, const Assignment *assignment); /* another worker could take waiting jobs too */
    void (*on_start)(void *context, int backend_pid);
    void *context;
} BatchHooks;

/* A worker keeps one, so that its memory is used again. */
typedef struct {
    BatchHooks hooks;
    Pg *pg;
    Assignment assignment;
    QueueView *view;
    const QueueConfig *settings;
    BatchScope scope;
    BatchStart start;
    Micros started_at;          /* steady */
    Micros target_cached_until; /* steady: until then, a batch starts with the fingerprint of `view`'s table */
    Error no_target;            /* kind ERROR_NONE if rows can be written */

    Arena arena;
    Decoder *decoder;
    Binder *binder; /* these two are for `view`'s table */
    Sink *sink;
    OutputCapture *capture;
    Jobs records;
    WaitingJobs waiting_jobs;

    VECTOR(BatchJob) jobs;
    VECTOR(BatchRow) rows;
    VECTOR(BoundRow) candidates;                                       /* the rows to try, */
    VECTOR(uint32_t) candidate_rows;                                   /* and the index of each in `rows` */
    size_t reached;                                                    /* rows before this one are dealt with */
    size_t written_candidates;                                         /* and so are the candidates before this one */
    Fault fault;                                                       /* that has blocked the writing, if any */
    enum { CONFLICT_NONE, CONFLICT_WAIT, CONFLICT_DEADLOCK } conflict; /* with other batches of the queue */
    int64_t written, skipped;
    bool commit_failed;
    bool must_roll_back; /* nothing may be committed */
} Batch;

/* actions.c: makes `jobs` from `records` or `waiting_jobs`, and chooses the action for each. */
bool batch_choose_actions(Batch *batch, Error *err);
/* rows.c: reads and binds the rows of the jobs, up to batch_rows, and drops the jobs beyond. */
bool batch_read_rows(Batch *batch, Error *err);
/* bisect.c: writes candidates, gives the bad ones their outcomes, and sets `reached`. False if blocked. */
bool batch_write(Batch *batch, Report *report);
/* rows.c: in place of that for a URL queue, marks the good rows to be sent. */
bool batch_mark_rows_to_send(Batch *batch);
/* lease_exchange.c: the whole of a batch of WORK_LEASE_EXCHANGE, once it has started. */
BatchStatus batch_exchange(Batch *batch, Report *report);
/* narrowing.c: after a COMMIT that failed. False unless it may have been a row's fault. */
bool batch_narrow_after_commit(const Batch *batch, Report *report);
/* results.c: records what was dealt with. */
bool batch_record_results(Batch *batch, BatchResult *result, Report *report, Error *err);
/* results.c: after the commit, tells this process's waiting clients about the first `count` jobs, which are whole. */
void batch_announce_results(Batch *batch, size_t count, Position position);
/* body_index.c: where the job's whole body can be cut, as an SQL array in the arena. NULL if it is small. */
const char *batch_index_body(Batch *batch, const BatchJob *job);

static inline BatchJob *batch_job_of(const Batch *batch, size_t candidate)
{
    return &batch->jobs.items[batch->rows.items[batch->candidate_rows.items[candidate]].job];
}

static inline int64_t batch_max_rows(const Batch *batch)
{
    int64_t learnt = batch->assignment.sizing.batch_rows;
    return learnt ? MIN(learnt, batch->settings->batch_rows) : batch->settings->batch_rows;
}

typedef struct {
    size_t skipped;
    size_t suspect; /* after a failure: the index of the row that PostgreSQL named, or SIZE_MAX */
} WriteResult;

/* deliver.c: both add to `result`. With `singly`, each row gets a statement of its own. */
bool batch_write_candidates(Batch *batch, size_t from, size_t end, bool singly, WriteResult *result, Error *err);
bool batch_write_rows(Batch *batch, const BoundRow *rows, size_t count, bool singly, WriteResult *result, Error *err);
/* deliver.c: whether writing a row may run a function or a trigger. */
bool batch_runs_user_code(const Batch *batch);
/* deliver.c: the value of the setting weir.job while the job's rows run. */
Span batch_job_context(const Batch *batch, const BatchJob *job, Arena *arena);

/* unwritten.c: the options of rows that are kept apart from their job, as JSON. */
void row_options_encode(const JobOptions *options, bool has_failed, Buffer *out);

/* outcome.c: these live in the batch's arena, and copy the texts. */
RowOutcome *row_outcome_new(Batch *batch, const BatchJob *job, const char *sqlstate, const char *detail);
const RowOutcome *row_outcome_of_problem(Batch *batch, const BatchJob *job, const RowError *problem);
/* NULL and empty texts are left out. */
ErrorFields error_fields_new(Batch *batch, const char *constraint, const char *detail);
/* For the other rows of an atomic job. `row_number` is that of the row at fault, or 0 if that is not known. */
RowOutcome *row_outcome_for_others(Batch *batch, const RowOutcome *cause, size_t row_number);
