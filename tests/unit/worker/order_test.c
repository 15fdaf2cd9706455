/* What is next in an ordered queue, and what a waiting row holds back. */
#include "../../../src/worker/batch/order.h"

#include "../run.h"

#include <stdio.h>

START_TEST(jobs_are_merged_by_time_as_far_as_that_is_certain)
{
    static const struct {
        const char *lane, *waiting; /* a digit for each job's time, and + if more follow */
        Micros horizon;
        const char *merged;
    } CASES[] = {
        {"135", "24", NEVER, "LWLWL"}, {"1", "23", NEVER, "LWW"}, {"1+", "23", NEVER, "L"}, {"+", "1", NEVER, ""},
        {"34", "1+", NEVER, "W"},      {"2", "2", NEVER, "WL"},   {"15", "24", 4, "LW"},    {"", "12", 2, "W"},
        {"31", "2", NEVER, "WLL"},     {"12", "", 0, "LL"},       {"", "", NEVER, ""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Micros times[2][8];
        Arrivals arrivals[2];
        for (size_t side = 0; side < 2; side++) {
            const char *text = side ? CASES[i].waiting : CASES[i].lane;
            arrivals[side] = (Arrivals){times[side], strcspn(text, "+"), strchr(text, '+')};
            for (size_t at = 0; at < arrivals[side].count; at++)
                times[side][at] = text[at] - '0';
        }
        bool from_lane[16];
        char merged[17] = {0};
        for (size_t at = order_merge(arrivals[0], arrivals[1], CASES[i].horizon, from_lane); at-- > 0;)
            merged[at] = from_lane[at] ? 'L' : 'W';
        ck_assert_str_eq(merged, CASES[i].merged);
    }
}
END_TEST

START_TEST(a_stored_hold_stops_only_later_rows_of_its_key)
{
    SCOPED(HeldKeys) held = {0};
    Uuid key = {"a"};
    ck_assert(!held_keys_stop(&held, &key, RANK_LAST, 1));
    held_keys_add_stored(&held, &(Hold){key, 5, 10});
    held_keys_add_stored(&held, &(Hold){key, 9, 0});
    ck_assert(held_keys_stop(&held, &key, RANK_LAST, 1));
    ck_assert(held_keys_stop(&held, &key, (Rank){5, 11}, 1));
    ck_assert(!held_keys_stop(&held, &key, (Rank){5, 9}, 1));
    ck_assert(!held_keys_stop(&held, &key, RANK_NONE, 1));
    ck_assert(!held_keys_stop(&held, &(Uuid){"b"}, RANK_LAST, 1));
}
END_TEST

START_TEST(a_row_of_the_batch_stops_all_that_follow_with_its_key)
{
    SCOPED(HeldKeys) held = {0};
    Uuid key;
    for (int i = 0; i < 1000; i += 2) {
        snprintf(key.text, sizeof key.text, "%d", i);
        held_keys_add(&held, &key, 0);
    }
    for (int i = 0; i < 1000; i++) {
        snprintf(key.text, sizeof key.text, "%d", i);
        ck_assert_int_eq(held_keys_stop(&held, &key, RANK_NONE, 1), i % 2 == 0);
    }
}
END_TEST

START_TEST(every_key_stops_any_row_and_is_stopped_by_any)
{
    SCOPED(HeldKeys) one = {0};
    SCOPED(HeldKeys) every = {0};
    held_keys_add(&one, &(Uuid){"a"}, 0);
    held_keys_add(&every, &(Uuid){EVERY_KEY}, 0);
    ck_assert(held_keys_stop(&one, &(Uuid){EVERY_KEY}, RANK_LAST, 1));
    ck_assert(held_keys_stop(&every, &(Uuid){"a"}, RANK_LAST, 1));
}
END_TEST

START_TEST(a_row_of_the_batch_stops_none_before_it)
{
    SCOPED(HeldKeys) held = {0};
    Uuid key = {"a"}, every = {EVERY_KEY};
    held_keys_add(&held, &key, 7);
    ck_assert(!held_keys_stop(&held, &key, RANK_LAST, 5) && !held_keys_stop(&held, &every, RANK_LAST, 5));
    held_keys_add(&held, &key, 3);
    held_keys_add(&held, &key, 9);
    ck_assert(held_keys_stop(&held, &key, RANK_LAST, 5) && held_keys_stop(&held, &every, RANK_LAST, 5));
    ck_assert(!held_keys_stop(&held, &key, RANK_LAST, 3));
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("order");
    tcase_add_test(tests, jobs_are_merged_by_time_as_far_as_that_is_certain);
    tcase_add_test(tests, a_stored_hold_stops_only_later_rows_of_its_key);
    tcase_add_test(tests, a_row_of_the_batch_stops_all_that_follow_with_its_key);
    tcase_add_test(tests, every_key_stops_any_row_and_is_stopped_by_any);
    tcase_add_test(tests, a_row_of_the_batch_stops_none_before_it);
    return run_tests("order", tests);
}
