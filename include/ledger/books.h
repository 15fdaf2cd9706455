/* What a batch enters in the weir schema, in the transaction that writes its rows. */
#pragma once

#include "ledger/opening.h"
#include "ledger/output.h"
#include "ledger/sheet.h"

/* Changes, in rows. For a lane, `pending` follows from the position. */
typedef struct {
    int64_t pending, delayed, written, skipped, failed, expired, cancelled;
} Counts;

typedef struct {
    Counts counts;
    Position position;
    uint64_t tail_rows;
    const Output *output; /* optional */
    Sheet failed, waiting, used, gaps, obeyed, outcomes;
} Books;

void books_open(Books *books, const Pg *pg);
void books_free(Books *books);
DEFINE_SCOPED(Books, books_free)

/* Rows of a job that fail or wait together. */
typedef struct {
    const char *job;
    uint32_t first_row; /* from 0 */
    int64_t rows, attempts;
    Micros accepted_at;
    Span options, body;
    const char *sqlstate, *detail;
} Entry;

/* These two also count the rows. */
void books_fail(Books *books, const Entry *entry, const char *column);
void books_defer(Books *books, const Entry *entry, Micros run_at, const char *group);
/* The piece's first `rows` rows are dealt with. If any are left, they begin at `offset`. */
void books_use_piece(Books *books, const Piece *piece, uint32_t rows, uint32_t offset);
void books_note_gap(Books *books, uint64_t first_job, uint64_t end_job, int64_t rows, const char *detail);
void books_note_obeyed(Books *books, uint64_t number);

/* Added to the job's row in weir.outcomes. Texts may be NULL. */
typedef struct {
    const char *job;
    int64_t rows, failed, expired, cancelled;
    const char *duplicate_of, *key_hash, *name, *group, *callback, *on_failure;
    Span callback_rows;
    bool in_lane;
} Outcome;

void books_note_outcome(Books *books, const Outcome *outcome);
/* Whether the entries may have left waiting jobs or calls. */
bool books_leave_work(const Books *books);

/* Enters everything. `current` is false if the target no longer has the fingerprint (if given): roll back. */
bool books_enter(const Books *books, Pg *pg, const BatchScope *scope, const char *fingerprint, bool *current,
                 Error *err);
