/* One batch: the jobs that one transaction takes, their rows, and what becomes of each. */
#pragma once

#include "assignment.h"
#include "ledger/books.h"
#include "sink/sink.h"

#define SQLSTATE_KEY_REUSED "WR001"
#define SQLSTATE_BAD_GROUP "WR002"
#define SQLSTATE_RELEASED "WR010"
#define SQLSTATE_FAILED "WR011"
#define SQLSTATE_DISCARDED "WR012"
#define SQLSTATE_NEXT_ROW "WR020"
#define SQLSTATE_FLUSH "WR021"

/* Why a row was not written. */
typedef struct {
    enum { FATE_FAILS, FATE_WAITS, FATE_CANCELLED } fate;
    const char *sqlstate, *detail, *column;
    int64_t attempts; /* used, this one included */
    Micros run_at;
} Verdict;

/* What is done with a job as a whole. Only COURSE_WRITE reads its rows. */
typedef enum { COURSE_WRITE, COURSE_DELAY, COURSE_EXPIRE, COURSE_CANCEL, COURSE_REPEAT, COURSE_LOST } Course;

/* What is left of a job from the lane, or of a piece from weir.jobs. */
typedef struct {
    Piece piece;    /* for a job from the lane, its id is 0 */
    const Job *job; /* NULL for a piece */
    const JobOptions *options;
    Course course;
    const Verdict *refusal; /* COURSE_WRITE: every row gets this */
    const Verdict *broken;  /* COURSE_WRITE: the rows after the last item cannot be read */
    Micros run_at;          /* COURSE_DELAY */
    const char *repeats;    /* COURSE_REPEAT: the first job's id */
    bool ordered;           /* an order was obeyed */
    bool outside_group;     /* its group is unknown or has ended */
    bool keeps_output;
    size_t first_item, item_count;
} Part;

typedef struct {
    Row row;
    uint32_t part;
    const Verdict *verdict; /* NULL: written or skipped, if the batch got so far */
} Item;

typedef struct Transcript Transcript;

/* Takes flushed lines, to be stored while their batch still runs. It copies them. */
typedef void (*FlushHandler)(void *context, const OutputLine *line);

/* How a batch reaches the rest of the pool while it runs. */
typedef struct {
    FlushHandler on_flush;
    void (*on_more_due)(void *context, const Assignment *assignment); /* another worker could take waiting jobs too */
    void *context;
    atomic_int *backend_pid; /* is set to the server process that runs the transaction */
} BatchHooks;

/* A worker keeps one, so that its memory is used again. */
typedef struct {
    BatchHooks hooks;
    Pg *pg;
    Assignment assignment;
    QueueView *view;
    const QueueConfig *settings;
    BatchScope scope;
    Opening opening;
    Micros started_at; /* steady */
    Error no_target;   /* kind ERROR_NONE if rows can be written */

    Arena arena;
    Decoder *decoder;
    Binder *binder; /* these two are for `view`'s table */
    Sink *sink;
    Transcript *transcript;
    Jobs jobs;
    Pieces pieces;

    VECTOR(Part) parts;
    VECTOR(Item) items;
    VECTOR(BoundRow) candidates;      /* the rows to try, */
    VECTOR(uint32_t) candidate_items; /* and the index of each one's item */
    size_t reached;                   /* items before this one are dealt with */
    int64_t written, skipped;
    bool doomed; /* nothing may be committed */
} Batch;

/* triage.c: makes the parts from `jobs` or `pieces`, and decides the course of each. */
bool batch_triage(Batch *batch, Error *err);
/* rows.c: reads and binds the rows of the parts, up to batch_rows, and drops the parts beyond. */
void batch_read_rows(Batch *batch);
/* rows.c: all the rows of the part's body, as a JSON array. */
void batch_add_job_rows(Batch *batch, const Part *part, Buffer *out);
/* split.c: writes candidates, gives verdicts to the bad ones, and sets `reached`. False if something is in the way. */
bool batch_write(Batch *batch, Report *report);
/* attempt.c: one statement for a range of candidates. */
bool batch_attempt(Batch *batch, size_t from, size_t count, SinkOutcome *outcome, Error *err);
/* account.c: enters in the books what was dealt with. */
void batch_account(Batch *batch, Books *books, Report *report);

static inline Part *batch_part_of(const Batch *batch, size_t candidate)
{
    return &batch->parts.items[batch->items.items[batch->candidate_items.items[candidate]].part];
}

static inline Micros part_expiry(const Part *part)
{
    return part->options->ttl ? part->piece.accepted_at + part->options->ttl : NEVER;
}

/* The texts are copied. */
Verdict *verdict_new(Batch *batch, const Part *part, const char *sqlstate, const char *detail);
