/* Where the Redis store puts keys. */
#include "rig.h"

#include "../../../src/store/redis/ring.h"

enum { KEYS = 100000, SERVERS = 5 };
static const char *NAMES[][SERVERS] = {
    {"a", "b", "c", "d", "e"},
    {"redis-1", "redis-2", "redis-3", "redis-4", "redis-5"},
    {"north", "east", "south", "west", "spare"},
};

static size_t owner_of(const Ring *ring, const char **names, uint64_t key)
{
    return (size_t)((const char **)ring_owner(ring, ring_find(ring, key)) - names);
}

START_TEST(a_fifth_server_takes_its_share_and_no_other_key_moves)
{
    const char **names = NAMES[_i];
    Ring four = {0}, five = {0};
    for (size_t i = 0; i < SERVERS; i++) {
        if (i < SERVERS - 1)
            ring_add(&four, names[i], &names[i]);
        ring_add(&five, names[SERVERS - 1 - i], &names[SERVERS - 1 - i]);
    }
    double before[SERVERS] = {0}, after[SERVERS] = {0};
    size_t moved = 0, strayed = 0;
    for (uint64_t key = 1; key <= KEYS; key++) {
        size_t from = owner_of(&four, names, key), to = owner_of(&five, names, key);
        before[from]++, after[to]++;
        moved += from != to;
        strayed += from != to && to != SERVERS - 1;
    }
    ck_assert(moved <= KEYS / 4 && strayed == 0);
    for (size_t i = 0; i < SERVERS; i++) {
        ck_assert_double_eq_tol(after[i] * SERVERS / KEYS, 1, 0.15);
        if (i < SERVERS - 1)
            ck_assert_double_eq_tol(before[i] * (SERVERS - 1) / KEYS, 1, 0.15);
    }
    VECTOR_FREE(&four);
    VECTOR_FREE(&five);
}

int main(void)
{
    TCase *tests = tcase_create("all");
    tcase_add_loop_test(tests, a_fifth_server_takes_its_share_and_no_other_key_moves, 0, COUNT_OF(NAMES));
    return run_tests("ring", tests);
}
