/* What becomes of a row that PostgreSQL refuses. */
#include "../../../src/worker/batch/outcome.h"

#include "../run.h"

static const Micros BACKOFF[] = {SECOND, 5 * SECOND};
/* clang-format off */
#define RETRIES {.max_attempts = 4, .backoff = {BACKOFF, 2}}
/* clang-format on */
static const QueueConfig PLAIN = {.partition_wait = HOUR, .job = RETRIES};
static const QueueConfig ORDERED = {.ordered = true, .partition_wait = HOUR, .job = RETRIES};
static const QueueConfig PATIENT = {.ordered = true, .has_own_attempts = true, .job = RETRIES};

START_TEST(the_fault_and_the_attempts_decide)
{
    const struct {
        const QueueConfig *queue;
        bool has_key;
        Fault fault;
        const char *sqlstate;
        int64_t attempts;
        Micros age;
        /* What follows: */
        OutcomeKind kind;
        Micros delay;
        int64_t attempts_after;
        bool keeps_place;
    } CASES[] = {
        {&PLAIN, false, FAULT_ROW_PERMANENT, "23505", 0, 0, ROW_FAILS, 0, 1},
        {&PLAIN, false, FAULT_ROW_TRANSIENT, "23503", 0, 0, ROW_WAITS, SECOND, 1},
        {&PLAIN, false, FAULT_ROW_TRANSIENT, "23503", 2, 0, ROW_WAITS, 5 * SECOND, 3},
        {&PLAIN, false, FAULT_ROW_TRANSIENT, "23503", 3, 0, ROW_FAILS, 0, 4},
        {&PLAIN, false, FAULT_LOCK, "55P03", 3, 0, ROW_WAITS, SECOND, 3},
        {&PLAIN, false, FAULT_NO_PARTITION, "23514", 0, 0, ROW_WAITS, 5 * SECOND, 0},
        {&PLAIN, false, FAULT_NO_PARTITION, "23514", 0, 30 * MINUTE, ROW_WAITS, 5 * MINUTE, 0},
        {&PLAIN, false, FAULT_NO_PARTITION, "23514", 0, 59 * MINUTE, ROW_WAITS, MINUTE, 0},
        {&PLAIN, false, FAULT_NO_PARTITION, "23514", 0, HOUR, ROW_FAILS, 0, 1},
        {&PLAIN, false, FAULT_ROW_TRANSIENT, SQLSTATE_FAILED, 0, 0, ROW_FAILS, 0, 1},
        {&PLAIN, false, FAULT_ROW_TRANSIENT, SQLSTATE_DISCARDED, 0, 0, ROW_CANCELLED, 0, 1},
        {&PLAIN, false, FAULT_ROW_TRANSIENT, SQLSTATE_RELEASED, 0, 0, ROW_WAITS, MINUTE, 1},
        {&PLAIN, false, FAULT_ROW_TRANSIENT, SQLSTATE_RELEASED, 3, 0, ROW_FAILS, 0, 4},
        {&ORDERED, true, FAULT_ROW_TRANSIENT, "23503", 0, 0, ROW_WAITS, SECOND, 1, true},
        {&ORDERED, false, FAULT_ROW_TRANSIENT, "23503", 0, 0, ROW_FAILS, 0, 1},
        {&ORDERED, false, FAULT_NO_PARTITION, "23514", 0, 0, ROW_WAITS, 5 * SECOND, 0, true},
        {&PATIENT, false, FAULT_ROW_TRANSIENT, "23503", 0, 0, ROW_WAITS, SECOND, 1, true},
        {&PATIENT, false, FAULT_ROW_TRANSIENT, SQLSTATE_RELEASED, 0, 0, ROW_WAITS, MINUTE, 1, false},
    };
    SCOPED(Arena) arena = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Failure failure = {CASES[i].fault, .release_delay = MINUTE};
        error_invalid(&failure.error, CASES[i].sqlstate, "no");
        Try try = {CASES[i].queue, CASES[i].has_key, &(JobOptions){0}, CASES[i].attempts, DAY - CASES[i].age, DAY};
        const RowOutcome *outcome = outcome_of_failure(&failure, &try, &arena);
        ck_assert_msg(outcome->kind == CASES[i].kind && outcome->attempts == CASES[i].attempts_after &&
                          (outcome->kind != ROW_WAITS || outcome->run_at == DAY + CASES[i].delay) &&
                          outcome->keeps_place == CASES[i].keeps_place,
                      "case %zu", i);
    }
}
END_TEST

START_TEST(a_jobs_own_attempts_come_before_the_queues)
{
    SCOPED(Arena) arena = {0};
    Failure failure = {FAULT_ROW_TRANSIENT, {.sqlstate = "23503"}};
    Try try = {&ORDERED, false, &(JobOptions){.max_attempts = 2}};
    ck_assert_int_eq(outcome_of_failure(&failure, &try, &arena)->kind, ROW_WAITS);
}
END_TEST

START_TEST(a_held_row_uses_no_attempt_and_keeps_its_place)
{
    SCOPED(Arena) arena = {0};
    const RowOutcome *outcome = outcome_held(&(Try){&ORDERED, .attempts = 2}, &arena);
    ck_assert(outcome->kind == ROW_WAITS && outcome->attempts == 2 && outcome->is_held && outcome->keeps_place);
}
END_TEST

START_TEST(the_other_rows_of_an_atomic_job_do_not_quote_the_bad_one)
{
    SCOPED(Arena) arena = {0};
    RowOutcome cause = {ROW_FAILS, "23505", "taken", "id", 1, {"t_pkey", "Key (id)=(7)"}};
    const RowOutcome *others = outcome_for_others(&cause, 3, &arena);
    ck_assert_str_eq(others->detail, "the job is atomic, and its row 3 failed: taken");
    ck_assert(!others->fields.detail && !others->column);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("outcome");
    tcase_add_test(tests, the_fault_and_the_attempts_decide);
    tcase_add_test(tests, a_jobs_own_attempts_come_before_the_queues);
    tcase_add_test(tests, a_held_row_uses_no_attempt_and_keeps_its_place);
    tcase_add_test(tests, the_other_rows_of_an_atomic_job_do_not_quote_the_bad_one);
    return run_tests("outcome", tests);
}
