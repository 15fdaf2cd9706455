/* Turns the fields of a row into the texts that PostgreSQL reads for its columns: the Values table of the manual. */
#pragma once

#include "decode/decode.h"
#include "table/shape.h"

typedef struct {
    const Shape *shape;
    const Span *cells; /* one for each column of the shape; NULL has no data. For a function: the row as JSON */
} BoundRow;

typedef struct {
    Error error;      /* ERROR_INVALID, with a sqlstate */
    char column[128]; /* empty where the fault is not one column's */
} RowError;

typedef struct Binder Binder;

/* The table and the settings outlive it. One thread at a time. */
Binder *binder_new(const Table *table, const QueueConfig *queue);
void binder_free(Binder *binder);
DEFINE_AUTO(Binder, binder_free)

/* Whether a key of this name stands for a column. */
bool binder_knows(Binder *binder, Span name);
/* The text of the row's shard_by column; no data if it has none. */
Span binder_shard_key(Binder *binder, const Row *row, Arena *arena);
/* Refuses a row with a defect, one that weir cannot read, and one that PostgreSQL is sure to refuse. */
bool binder_check(Binder *binder, const Row *row, const JobOptions *options, Arena *arena, RowError *problem);
/* Refuses the same rows. The cells point into the body and the arena; the shape lives until binder_reset. */
bool binder_bind(Binder *binder, const Row *row, const JobOptions *options, Micros accepted_at, Arena *arena,
                 BoundRow *bound, RowError *problem);
/* Call it when no bound row is left, so that shapes do not pile up. */
void binder_reset(Binder *binder);
