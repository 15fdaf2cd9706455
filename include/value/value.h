/* Converts one field to the text that PostgreSQL reads for its column. */
#pragma once

#include "decode/decode.h"
#include "value/column.h"

/* How PostgreSQL is to read a cell. */
typedef enum {
    READ_PLAIN,    /* means the same under any settings */
    READ_IN_ZONE,  /* a date or a time, to be read in the job's time zone */
    READ_INSTANTS, /* points in time, to become local times or dates of the job's time zone */
} ReadMode;

typedef struct {
    const DatabaseTraits *database;
    const JobOptions *options;
    Arena *arena;
    Error *err;
    bool ignores_unknown_keys;
    const Column *column;
    ReadMode read_mode; /* starts as READ_PLAIN; a value that depends on the time zone changes it */
} Conversion;

/* The cell has no data for NULL. Fails with ERROR_INVALID, without naming the column. */
bool value_convert(Conversion *conversion, const Field *field, Span *cell);

/* Fails with a message made of the quoted text and then `reason`. */
bool value_refuse(Conversion *conversion, const char *sqlstate, Span text, const char *reason);
bool value_refuse_type(Conversion *conversion, const char *sqlstate, Span text);
bool value_refuse_range(Conversion *conversion, Span text);
bool value_refuse_unstorable(Error *err);

/* The cell of a date or timestamp column for a point in time of the years 1 to 9999. */
Span time_cell(Conversion *conversion, Micros instant);
const char *time_zone_of(const JobOptions *options);
