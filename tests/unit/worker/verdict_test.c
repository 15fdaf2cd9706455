/* What is done with a job, the first time and in a replay. */
#include "../../../src/worker/batch/verdict.h"

#include "../run.h"

enum { NOW = 100, PAST = 50, FUTURE = 200 };
/* clang-format off */
#define SETTLED(first, count, time) {.kind = DECISION_ADMITTED, .first_row = (first), .rows = (count), .at = (time)}
/* clang-format on */

START_TEST(the_times_and_the_earlier_run_decide)
{
    const struct {
        JobTerms job;
        Decision earlier[2];
        Verdict verdict;
    } CASES[] = {
        /* The first time. */
        {{{0, 4}, true, 0, NEVER}, {{.rows = 0}}, {ACTION_WRITE, false, NEVER}},
        {{{0, 4}, true, PAST, FUTURE}, {{.rows = 0}}, {ACTION_WRITE, false, FUTURE}},
        {{{0, 4}, true, FUTURE, NEVER}, {{.rows = 0}}, {ACTION_WAIT, false, NEVER}},
        {{{0, 4}, true, FUTURE, NOW}, {{.rows = 0}}, {ACTION_EXPIRE, false, NOW}},
        {{{0, 0}, true, 0, PAST}, {{.rows = 0}}, {ACTION_WRITE, false, PAST}},
        /* It was written, and so held its key only until then. */
        {{{0, 4}, true, 0, NEVER}, {SETTLED(0, 4, 10)}, {ACTION_WRITE, false, 10}},
        {{{0, 4}, true, 0, PAST}, {SETTLED(2, 2, 20), SETTLED(0, 2, 10)}, {ACTION_WRITE, true, 20}},
        {{{0, 4}, true, FUTURE, PAST}, {SETTLED(0, 4, 10)}, {ACTION_WRITE, true, 10}},
        /* A part was written. */
        {{{0, 4}, true, 0, PAST}, {SETTLED(0, 2, 10)}, {ACTION_WRITE, true, PAST}},
        {{{2, 4}, false, 0, PAST}, {SETTLED(0, 2, 10)}, {ACTION_EXPIRE, false, PAST}},
        {{{1, 2}, false, 0, PAST}, {SETTLED(0, 1, 10), SETTLED(2, 2, 10)}, {ACTION_EXPIRE, false, PAST}},
        /* It only waited. */
        {{{0, 4}, true, FUTURE, PAST}, {SETTLED(0, 0, 10)}, {ACTION_EXPIRE, false, PAST}},
        /* It was a duplicate. The latest decision counts, and only before the job is begun. */
        {{{0, 4}, true, 0, PAST}, {{.kind = DECISION_DUPLICATE}}, {ACTION_REPEAT, false, PAST}},
        {{{0, 4}, true, 0, NEVER}, {SETTLED(0, 0, 10), {.kind = DECISION_REPEATED}}, {ACTION_REPEAT, false, NEVER}},
        {{{2, 4}, false, 0, NEVER}, {{.kind = DECISION_DUPLICATE}}, {ACTION_WRITE, false, NEVER}},
    };
    SCOPED(Arena) arena = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const Decision *earlier = CASES[i].earlier;
        EarlierRun run = earlier_run_of(earlier, earlier[1].kind ? 2 : earlier[0].kind != DECISION_NONE, &arena);
        Verdict got = verdict_for(CASES[i].job, &run, NOW), wanted = CASES[i].verdict;
        ck_assert_msg(got.action == wanted.action && got.is_late == wanted.is_late &&
                          got.holds_key_until == wanted.holds_key_until,
                      "case %zu", i);
    }
}
END_TEST

START_TEST(rows_are_settled_in_any_order_and_more_than_once)
{
    const Decision DECISIONS[] = {SETTLED(7, 1, 1), SETTLED(1, 4, 1), SETTLED(2, 1, 1), SETTLED(7, 2, 1)};
    SCOPED(Arena) arena = {0};
    EarlierRun run = earlier_run_of(DECISIONS, COUNT_OF(DECISIONS), &arena);
    char rows[11] = {0};
    for (uint64_t row = 0; row < 10; row++)
        rows[row] = earlier_run_settled_any(&run, (RowInterval){row, row + 1}) ? 'x' : '.';
    ck_assert_str_eq(rows, ".xxxx..xx.");
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("verdict");
    tcase_add_test(tests, the_times_and_the_earlier_run_decide);
    tcase_add_test(tests, rows_are_settled_in_any_order_and_more_than_once);
    return run_tests("verdict", tests);
}
