/* What a value is converted for: a column, and the database that has it. */
#pragma once

#include "util/setting.h"

typedef struct {
    int server_version; /* as server_version_num */
    bool unicode;       /* it can store every character */
    char money_point;   /* the decimal mark of lc_monetary */
    const char *money_symbol;
} DatabaseTraits;

typedef enum {
    TYPE_OTHER, /* passed to PostgreSQL unchecked */
    TYPE_TEXT,
    TYPE_INTEGER,
    TYPE_NUMERIC,
    TYPE_FLOAT,
    TYPE_MONEY,
    TYPE_BOOL,
    TYPE_UUID,
    TYPE_ENUM,
    TYPE_JSON,
    TYPE_DATE,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMPTZ,
    TYPE_TIME,
    TYPE_TIMETZ,
    TYPE_INTERVAL,
    TYPE_BYTES,
    TYPE_RANGE, /* from here on, weir checks no more than the outer form */
    TYPE_MULTIRANGE,
    TYPE_COMPOSITE,
    TYPE_HSTORE,
    TYPE_GEOGRAPHY,
    TYPE_SCALAR, /* any other of PostgreSQL's own types that cannot read JSON. Its text is passed on unchecked */
} TypeClass;

/* A domain is described as the type under it, and an array by its elements. */
typedef struct Column {
    Span name;             /* with a NUL after it */
    const char *sql_name;  /* quoted */
    const char *type_name; /* as psql shows it */
    const char *cast;      /* the whole column's type, without domain or length */
    TypeClass type;
    const struct Column *parts; /* the fields of a composite type, or the one type of a range's bounds */
    size_t part_count;
    const char *interval_fields; /* such as "day to hour"; empty for all */
    bool is_array;
    char delimiter;   /* between the elements of an array */
    int bytes;        /* of a value; negative if that varies */
    size_t length;    /* the most characters of a text; 0 for any */
    int whole_digits; /* the most before a numeric's point; INT_MAX for any */
    Names labels;     /* of an enum */
    bool bytewise;    /* texts are equal only if their bytes are */
    bool not_null, has_default;
    bool generated; /* a generated column, or an identity that is GENERATED ALWAYS */
    bool identity_always;
    bool serial; /* its default comes from a sequence */
    bool domain;
    bool constrained; /* a constraint, a unique index or a generated column may depend on it */
    bool may_insert, may_update, may_select;
    const char *denied_sequence; /* the sequence of its default, if the role may not use it */
} Column;
