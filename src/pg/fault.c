/* Sorts PostgreSQL's errors by whose fault they are. */
#include "pg/fault.h"

/* The first prefix that fits decides. Classes mislead, so their exceptions come first. */
static const struct {
    const char *prefix;
    Fault fault;
} BY_CODE[] = {
    // clang-format off
    {"2200H", FAULT_EXHAUSTED},     /* a sequence. A row that brings its own id would pass, so none is blamed */
    {"23503", FAULT_ROW_TRANSIENT}, /* a foreign key: the parent may be on its way */
    {"25006", FAULT_CONNECTION},    /* read-only: a new connection may find the primary */
    {"40P01", FAULT_LOCK},
    {"428C9", FAULT_ROW_PERMANENT}, /* a value for a generated column */
    {"53100", FAULT_EXHAUSTED},     /* the disk. A small row may still fit */
    {"53400", FAULT_EXHAUSTED},
    {"55006", FAULT_SERVER},        /* an object in use */
    {"55P03", FAULT_LOCK},
    {"57P", FAULT_CONNECTION},
    {"08", FAULT_CONNECTION},       /* PgBouncer's timeouts too */
    {"44", FAULT_ROW_PERMANENT},    /* a view's check option */
    {"54", FAULT_ROW_PERMANENT},    /* an oversized row or index key */
    {"21", FAULT_ROW_PERMANENT}, {"22", FAULT_ROW_PERMANENT}, {"23", FAULT_ROW_PERMANENT},
    {"25", FAULT_SERVER}, {"40", FAULT_SERVER}, {"53", FAULT_SERVER}, {"57", FAULT_SERVER}, {"58", FAULT_SERVER},
    {"72", FAULT_SERVER}, {"F0", FAULT_SERVER}, {"HV", FAULT_SERVER}, {"XX", FAULT_SERVER},
    {"0A", FAULT_TABLE}, {"28", FAULT_TABLE}, {"3D", FAULT_TABLE}, {"3F", FAULT_TABLE}, {"42", FAULT_TABLE},
    {"55", FAULT_TABLE},
    // clang-format on
};

static const char RAISE_ROUTINE[] = "exec_stmt_raise";

/* Errors that share their code with others of quite another kind. */
static const struct {
    const char *sqlstate, *routine;
    Fault fault;
} BY_ROUTINE[] = {
    {"23514", "ExecFindPartition", FAULT_NO_PARTITION},
    {"42501", "ExecWithCheckOptions", FAULT_ROW_PERMANENT}, /* row-level security */
    {"53200", "LockAcquireExtended", FAULT_TOO_MANY_LOCKS},
    {"53200", "SetupLockInTable", FAULT_TOO_MANY_LOCKS},
    {"53200", "FastPathTransferRelationLocks", FAULT_TOO_MANY_LOCKS},
    {"53200", "FastPathGetRelationLockEntry", FAULT_TOO_MANY_LOCKS},
    {"53200", "ShmemAlloc", FAULT_TOO_MANY_LOCKS},
    {"54000", "CommandCounterIncrement", FAULT_TOO_MANY_LOCKS},
    {"54000", "GetNewMultiXactId", FAULT_EXHAUSTED},
    {"54000", "GetNewTransactionId", FAULT_EXHAUSTED},
    {"54000", "PreCommit_Notify", FAULT_EXHAUSTED},
    {"54000", "mdextend", FAULT_EXHAUSTED},
    {"54000", "mdzeroextend", FAULT_EXHAUSTED},
    {"54000", "ExtendBufferedRelShared", FAULT_EXHAUSTED},
};

const char *fault_shown_sqlstate(const char *sqlstate)
{
    return strcmp(sqlstate, "WR003") == 0 ? "42501" : strcmp(sqlstate, "WR005") == 0 ? "428C9" : sqlstate;
}

static Fault by_code(const char *sqlstate)
{
    for (size_t i = 0; i < COUNT_OF(BY_CODE); i++)
        if (strncmp(sqlstate, BY_CODE[i].prefix, strlen(BY_CODE[i].prefix)) == 0)
            return BY_CODE[i].fault;
    return FAULT_ROW_TRANSIENT;
}

bool pg_was_raised(const Pg *pg)
{
    return span_is(span_of(PQresultErrorField(pg_failure(pg), PG_DIAG_SOURCE_FUNCTION)), RAISE_ROUTINE);
}

Fault fault_of(const char *sqlstate, const char *routine, bool overran)
{
    if (!sqlstate)
        return FAULT_CONNECTION;
    if (strcmp(sqlstate, "57014") == 0) /* statement_timeout and a cancel share this code */
        return overran ? FAULT_ROW_TRANSIENT : FAULT_SERVER;
    if (fault_shown_sqlstate(sqlstate) != sqlstate)
        return FAULT_ROW_PERMANENT;
    for (size_t i = 0; i < COUNT_OF(BY_ROUTINE); i++)
        if (strcmp(sqlstate, BY_ROUTINE[i].sqlstate) == 0 && span_is(span_of(routine), BY_ROUTINE[i].routine))
            return BY_ROUTINE[i].fault;
    Fault fault = by_code(sqlstate);
    if (!span_is(span_of(routine), RAISE_ROUTINE))
        return fault;
    /* A user's code may give any code, and may think better of it later. */
    if (fault == FAULT_CONNECTION || fault == FAULT_EXHAUSTED)
        return FAULT_SERVER;
    return fault == FAULT_ROW_PERMANENT ? FAULT_ROW_TRANSIENT : fault;
}

Fault fault_without_routine(const char *sqlstate, bool was_raised, bool names_constraint)
{
    for (size_t i = 0; i < COUNT_OF(BY_ROUTINE) && !was_raised && !names_constraint; i++)
        if (strcmp(sqlstate, BY_ROUTINE[i].sqlstate) == 0)
            return FAULT_SERVER;
    return fault_of(sqlstate, was_raised ? RAISE_ROUTINE : NULL, false);
}

Fault pg_fault(const Pg *pg, bool overran)
{
    if (!pg_alive(pg))
        return FAULT_CONNECTION;
    return fault_of(PQresultErrorField(pg_failure(pg), PG_DIAG_SQLSTATE),
                    PQresultErrorField(pg_failure(pg), PG_DIAG_SOURCE_FUNCTION), overran);
}

bool fault_is_rows(Fault fault)
{
    return fault == FAULT_ROW_TRANSIENT || fault == FAULT_ROW_PERMANENT || fault == FAULT_NO_PARTITION;
}

bool fault_needs_rollback(const char *sqlstate)
{
    return strncmp(sqlstate, "40", 2) == 0 || strcmp(sqlstate, "57014") == 0;
}

bool fault_may_be_bad_value(const char *sqlstate)
{
    static const char *const CLASSES[] = {"0A", "22", "23", "42", "54", "XX"};
    for (size_t i = 0; i < COUNT_OF(CLASSES); i++)
        if (strncmp(sqlstate, CLASSES[i], 2) == 0)
            return strcmp(sqlstate, "42501") != 0;
    return false;
}
