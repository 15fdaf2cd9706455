/* Which work runs next. */
#include "../../../src/worker/schedule/scheduler.h"

#include "../run.h"

static Categories categories;
static Scheduler *scheduler;
static Micros now, wake;

static void start(size_t slots)
{
    categories = (Categories){0};
    VECTOR_PUSH(&categories.list, (Category){name_of("a"), {NULL, 2, 2, 2}, .exists = true, .in_use = true});
    VECTOR_PUSH(&categories.list, (Category){name_of("b"), {NULL, 2, 2, 2}, .exists = true, .in_use = true});
    scheduler = scheduler_new(&categories, slots);
    now = HOUR;
}

static void stop(void)
{
    scheduler_free(scheduler);
    categories_free(&categories);
}

static Offer lane(size_t queue, int64_t number, size_t category)
{
    return (Offer){{WORK_LANE, queue, number}, &categories.list.items[category], .queue_workers = 2, .own_workers = 1};
}

/* The number of the work that is picked, or 0. */
static int64_t pick(const Offer *offers, size_t count, Assignment *assignment)
{
    wake = NEVER;
    scheduler_begin_round(scheduler, now);
    for (size_t i = 0; i < count; i++)
        scheduler_offer(scheduler, &offers[i]);
    return scheduler_pick(scheduler, assignment, &wake) ? assignment->work.number : 0;
}

static int64_t run(const Offer *offers, size_t count, Report report, Micros rest)
{
    Assignment assignment;
    int64_t number = pick(offers, count, &assignment);
    if (number)
        scheduler_finish(scheduler, &assignment, &report, rest, now);
    return number;
}

START_TEST(queues_take_turns_and_so_do_the_lanes_of_each)
{
    start(4);
    Offer offers[] = {lane(0, 1, 0), lane(0, 2, 0), lane(1, 3, 0)};
    static const int64_t EXPECTED[] = {1, 3, 2, 3, 1, 3, 2};
    for (size_t i = 0; i < COUNT_OF(EXPECTED); i++)
        ck_assert_int_eq(run(offers, 3, (Report){0}, 0), EXPECTED[i]);
    stop();
}
END_TEST

START_TEST(priority_counts_only_within_a_category)
{
    start(4);
    Offer offers[] = {lane(0, 1, 0), lane(1, 2, 0), lane(2, 3, 1)};
    offers[1].priority = 1;
    for (int i = 0; i < 6; i++)
        ck_assert_int_eq(run(offers, 3, (Report){0}, 0), i % 2 ? 3 : 2);
    stop();
}
END_TEST

START_TEST(a_lane_runs_once_at_a_time_and_a_full_category_leaves_room_for_the_other)
{
    start(4);
    Offer offers[] = {lane(0, 1, 0), lane(1, 2, 0), lane(2, 3, 0), lane(3, 4, 1)};
    Assignment running[4];
    ck_assert_int_eq(pick(offers, 1, &running[0]), 1);
    ck_assert_int_eq(pick(offers, 1, &running[1]), 0);
    ck_assert_int_eq(pick(offers, 3, &running[1]), 2);
    ck_assert_int_eq(pick(offers, 4, &running[2]), 4);
    ck_assert_int_eq(pick(offers, 4, &running[3]), 0);
    ck_assert(running[0].lock_wait == NEVER && running[1].lock_wait < SECOND);
    scheduler_finish(scheduler, &running[0], &(Report){0}, 0, now);
    ck_assert_int_eq(pick(offers, 4, &running[0]), 3);
    stop();
}
END_TEST

START_TEST(a_serial_queue_runs_one_batch_but_for_work_that_is_apart)
{
    start(4);
    Offer offers[] = {lane(0, 1, 0), lane(0, 2, 0), lane(0, 3, 0)};
    offers[2].is_apart = true;
    Assignment running;
    run(offers, 2, (Report){.has_started = true, .is_serial = true}, 0);
    ck_assert_int_eq(pick(offers, 2, &running), 2);
    ck_assert_int_eq(pick(offers, 2, &running), 0);
    ck_assert_int_eq(pick(offers, 3, &running), 3);
    stop();
}
END_TEST

START_TEST(two_batches_of_a_queue_and_category_never_both_wait_long_enough_to_deadlock)
{
    start(4);
    Offer offers[] = {lane(0, 1, 0), lane(0, 2, 0), lane(0, 3, 1), lane(1, 4, 0)};
    Report locked = {BATCH_RETRY, {.sqlstate = "55P03"}};
    Assignment first, second;
    ck_assert_int_eq(pick(offers, 1, &first), 1);
    ck_assert_int_eq(first.lock_wait, NEVER);
    for (size_t i = 1; i < COUNT_OF(offers); i++)
        ck_assert_int_eq(run(&offers[i], 1, locked, 0), offers[i].work.number);
    now += SECOND;
    ck_assert_int_eq(pick(offers, 2, &second), 0);
    ck_assert_int_eq(run(&offers[2], 1, (Report){0}, 0), 3);
    ck_assert_int_eq(run(&offers[3], 1, (Report){0}, 0), 4);
    scheduler_finish(scheduler, &first, &(Report){0}, 0, now);
    ck_assert_int_eq(pick(offers, 2, &second), 2);
    ck_assert_int_eq(pick(offers, 2, &first), 1);
    ck_assert(second.lock_wait == NEVER && first.lock_wait == SHORT_LOCK_WAIT);
    stop();
}
END_TEST

START_TEST(a_failure_pauses_its_lane_and_a_rest_its_queue)
{
    start(4);
    Offer offers[] = {lane(0, 1, 0), lane(0, 2, 0)};
    ck_assert_int_eq(run(offers, 2, (Report){BATCH_BLOCKED}, 0), 1);
    ck_assert_int_eq(run(offers, 2, (Report){0}, 0), 2);
    ck_assert_int_eq(run(offers, 2, (Report){.rows = 1}, SECOND), 2);
    ck_assert_int_eq(run(offers, 2, (Report){0}, 0), 0);
    ck_assert_int_eq(wake, now + SECOND);
    now = wake;
    ck_assert_int_eq(run(offers, 2, (Report){0}, 0), 1);
    stop();
}
END_TEST

START_TEST(under_load_a_lane_gathers_jobs_unless_somebody_waits)
{
    start(4);
    Offer offer = lane(0, 1, 0);
    offer.may_gather = true;
    run(&offer, 1, (Report){.jobs = 5000, .rows = 5000}, 0);
    ck_assert_int_eq(run(&offer, 1, (Report){0}, 0), 0);
    ck_assert_int_eq(wake, now + 40 * MILLISECOND);
    offer.may_gather = false;
    ck_assert_int_eq(run(&offer, 1, (Report){0}, 0), 1);
    stop();
}
END_TEST

static const struct {
    size_t queues;
    Micros delay;
} DELAYS[] = {{5, 200 * MILLISECOND}, {20, 500 * MILLISECOND}, {200, SECOND}, {1000, 2 * SECOND}};

START_TEST(the_more_queues_are_busy_the_longer_a_lane_gathers)
{
    start(4);
    Offer offer = {0};
    for (size_t queue = 0; queue < DELAYS[_i].queues; queue++) {
        offer = lane(queue, 1, 0);
        run(&offer, 1, (Report){.jobs = 5000, .rows = 5000}, 0);
    }
    ck_assert_int_eq(scheduler_gathers_until(scheduler, offer.work), now + DELAYS[_i].delay);
    stop();
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("scheduler");
    tcase_add_test(tests, queues_take_turns_and_so_do_the_lanes_of_each);
    tcase_add_test(tests, priority_counts_only_within_a_category);
    tcase_add_test(tests, a_lane_runs_once_at_a_time_and_a_full_category_leaves_room_for_the_other);
    tcase_add_test(tests, a_serial_queue_runs_one_batch_but_for_work_that_is_apart);
    tcase_add_test(tests, two_batches_of_a_queue_and_category_never_both_wait_long_enough_to_deadlock);
    tcase_add_test(tests, a_failure_pauses_its_lane_and_a_rest_its_queue);
    tcase_add_test(tests, under_load_a_lane_gathers_jobs_unless_somebody_waits);
    tcase_add_loop_test(tests, the_more_queues_are_busy_the_longer_a_lane_gathers, 0, COUNT_OF(DELAYS));
    return run_tests("scheduler", tests);
}
