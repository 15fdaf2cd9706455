/* Clients that follow a job, a group or a drain. However many they are, one statement looks for all of a kind. */
#pragma once

#include "requests.h"

typedef struct {
    LaneId lane;
    uint64_t jobs;
} Goal;

typedef struct {
    Task *task; /* NULL once it has gone back */
    Queue *queue;
    Micros began, deadline;
    cJSON *question;    /* jobs and groups: its entry in the request */
    VECTOR(Goal) goals; /* a drain: the tails when it began */
} Wait;

typedef struct {
    VECTOR(Wait) list;
    Micros next_at, pause, rested_at;
} Waits;

bool waits_take(TaskKind kind);
void waits_admit(Waits *waits, Upkeep *upkeep, Task *task);
/* Something may have ended. */
void waits_stir(Waits *waits);
/* Answers those that can be, and returns when to look again. */
Micros waits_run(Waits *waits, Upkeep *upkeep, bool hurried);
