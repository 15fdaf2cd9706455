/* What the scheduler asks of a worker. It answers with a Report. */
#pragma once

#include "db/batch_start.h"
#include "queue/process.h"
#include "schedule/limits.h"

enum { NAME_SIZE = 192 };
typedef struct {
    char text[NAME_SIZE];
} Name;

typedef enum { WORK_LANE, WORK_WAITING_JOBS, WORK_LEASE_EXCHANGE } WorkKind;

/* One source of work, which has its own turn. */
typedef struct {
    WorkKind kind;
    size_t queue;   /* its index */
    int64_t number; /* tells it from the queue's others of its kind */
} WorkId;

typedef struct Sender Sender;

typedef struct {
    WorkId work;
    Name category; /* that it runs in */
    Limits limits;
    Micros lock_wait; /* see lock_wait_for */

    int64_t installation; /* for which the work was found. It must not run against another */
    Queue *queue;
    StoreKind store;
    LaneInfo lane; /* id 0 unless the work is a lane's */
    Predecessor after;
    Name waiting_category; /* of the waiting jobs, as the database has it */
    const char *process;
    const char *worker; /* the name of the one that runs it */
    Sender *sender;     /* whose exchange it is */
    int64_t workers;    /* that may share the waiting jobs */
} Assignment;
