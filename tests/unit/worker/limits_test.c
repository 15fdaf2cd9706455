/* The size of a batch and its wait for locks, from how the one before went. */
#include "../../../src/worker/schedule/limits.h"

#include "../run.h"

START_TEST(sizes_follow_what_each_batch_finds_and_the_lower_limit_wins)
{
    static const struct {
        QueueLimits current, given;
        WriteFacts write;
        int64_t statement_rows, batch_rows;
    } CASES[] = {
        {{0}, {0}, {.offered = 500, .statement_rows = 800}, 800, 0},
        {{100}, {100}, {.offered = 500, .statement_rows = 800}, 800, 0},
        {{100}, {100}, {0}, 100, 0},
        {{0}, {0}, {.offered = 1000, .fault = FAULT_TOO_MANY_LOCKS}, 0, 250},
        {{0, 2}, {0, 2}, {.offered = 2, .fault = FAULT_TOO_MANY_LOCKS}, 0, 1},
        {{0, 320}, {0, 320}, {.offered = 320}, 0, 331},
        {{0, 320}, {0, 320}, {.offered = 10}, 0, 320},
        /* Another batch has ended meanwhile: */
        {{1, 250}, {9000}, {.offered = 1000, .statement_rows = 9000}, 1, 250},
        {{1}, {100}, {.offered = 100, .statement_rows = 800}, 1, 0},
        {{800}, {100}, {.offered = 100, .statement_rows = 5}, 5, 0},
        {{0, 50}, {0}, {.offered = 1000, .fault = FAULT_TOO_MANY_LOCKS}, 0, 50},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Limits next = limits_after((Limits){CASES[i].current}, CASES[i].given, &(Report){.write = CASES[i].write});
        ck_assert_msg(next.queue.statement_rows == CASES[i].statement_rows &&
                          next.queue.batch_rows == CASES[i].batch_rows,
                      "case %zu", i);
    }
}
END_TEST

START_TEST(a_statement_grows_slowly_and_shrinks_at_once)
{
    ck_assert_int_eq(statement_rows_after(1, 1, MILLISECOND, SECOND), 8);
    ck_assert_int_eq(statement_rows_after(100, 100, SECOND / 2, SECOND), 200);
    ck_assert_int_eq(statement_rows_after(5000, 3, MILLISECOND, SECOND), 5000);
    ck_assert_int_eq(statement_rows_after(5000, 100, 4 * SECOND, SECOND), 25);
    ck_assert_int_eq(statement_rows_after(5000, 1, MINUTE, SECOND), 1);
}
END_TEST

static Limits after(Limits limits, Report report)
{
    return limits_after(limits, limits.queue, &report);
}

START_TEST(pauses_double_with_each_failure_up_to_a_second_and_end_with_a_commit)
{
    Limits limits = {0};
    for (int failures = 0; failures < 40; failures++) {
        limits = after(limits, (Report){BATCH_BLOCKED});
        ck_assert_int_eq(limits.work.pause, failures < 7 ? 10 * MILLISECOND << failures : SECOND);
    }
    ck_assert_int_eq(after(limits, (Report){BATCH_COMMITTED}).work.pause, 0);
}
END_TEST

START_TEST(only_two_batches_wait_long_for_locks)
{
    Limits fresh = {0}, locked = after(fresh, (Report){BATCH_RETRY, {.sqlstate = "55P03"}});
    ck_assert(after(locked, (Report){BATCH_BUSY}).work.met_lock && !after(locked, (Report){BATCH_EMPTY}).work.met_lock);
    ck_assert_int_eq(lock_wait_for(&fresh, (LockWaiters){0}), NEVER);
    ck_assert_int_eq(lock_wait_for(&fresh, (LockWaiters){{1, 0}}), 100 * MILLISECOND);
    ck_assert_int_eq(lock_wait_for(&fresh, (LockWaiters){{0, 1}}), 100 * MILLISECOND);
    ck_assert_int_eq(lock_wait_for(&locked, (LockWaiters){{1, 0}}), NEVER);
    ck_assert_int_eq(lock_wait_for(&locked, (LockWaiters){{0, 1}}), 10 * MILLISECOND);
    Limits conflicted = after(fresh, (Report){.has_started = true, .had_conflicts = true});
    ck_assert_int_eq(lock_wait_for(&conflicted, (LockWaiters){0}), 100 * MILLISECOND);
}
END_TEST

START_TEST(a_row_must_lose_the_connection_twice_alone_to_be_blamed)
{
    Report many = {BATCH_RETRY, .write = {.offered = 8, .lost_within = 8}};
    Report alone = {BATCH_RETRY, .write = {.offered = 8, .lost_within = 1, .was_alone = true, .first = {.row = 3}}};
    Limits limits = after((Limits){0}, many);
    ck_assert_uint_eq(limits.work.narrowing.within, 0);
    limits = after(limits, many);
    ck_assert_uint_eq(limits.work.narrowing.within, 8);
    limits = after(limits, (Report){.write = {.offered = 8, .passed = 3}});
    ck_assert_uint_eq(limits.work.narrowing.within, 5);
    limits = after(after(limits, alone), alone);
    ck_assert_str_eq(limits.work.narrowing.sqlstate, "");
    alone.write.other_row_passed = true;
    limits = after(limits, alone);
    ck_assert_str_eq(limits.work.narrowing.sqlstate, "08006");
    ck_assert_uint_eq(limits.work.narrowing.culprit.row, 3);
}
END_TEST

START_TEST(a_row_that_is_refused_alone_at_commit_is_blamed_at_once)
{
    Report report = {
        BATCH_BUSY, {.sqlstate = "23505"}, .write = {.offered = 4, .lost_within = 4, .failed_at_commit = true}};
    ck_assert_str_eq(after((Limits){0}, report).work.narrowing.sqlstate, "");
    report.write.was_alone = true;
    ck_assert_str_eq(after((Limits){0}, report).work.narrowing.sqlstate, "23505");
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("limits");
    tcase_add_test(tests, sizes_follow_what_each_batch_finds_and_the_lower_limit_wins);
    tcase_add_test(tests, a_statement_grows_slowly_and_shrinks_at_once);
    tcase_add_test(tests, pauses_double_with_each_failure_up_to_a_second_and_end_with_a_commit);
    tcase_add_test(tests, only_two_batches_wait_long_for_locks);
    tcase_add_test(tests, a_row_must_lose_the_connection_twice_alone_to_be_blamed);
    tcase_add_test(tests, a_row_that_is_refused_alone_at_commit_is_blamed_at_once);
    return run_tests("limits", tests);
}
