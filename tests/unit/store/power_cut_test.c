/*
 * Each seed runs the journals of up to 16 queues through several lives that end in a kill or a power cut, and compares
 * what a worker gets with what was acknowledged. SEEDS says how many to run, and FIRST_SEED where to begin.
 */
#include "disk.h"
#include "rig.h"

#include "store/inspect.h"

#include <inttypes.h>
#include <unistd.h>

enum { LIVES = 4, MAX_TURNS = 60, MAX_AT_ONCE = 8, MAX_POSTS = LIVES * MAX_TURNS * MAX_AT_ONCE + 1 };

/* What PostgreSQL would keep of a lane. */
typedef struct {
    LaneId id;
    size_t queue;
    LaneOffset position;
    uint64_t trimmed_jobs;
} LaneRecord;

static struct {
    uint64_t seed, posts, last_written[RIG_MAX_QUEUES];
    size_t queue; /* that of `rig.spool` */
    size_t queue_of[MAX_POSTS];
    uint64_t first_part[MAX_POSTS]; /* for a part of a multi-queue append: its first part */
    uint64_t follows[MAX_POSTS];    /* for such a part: the last post that had its answer before it was sent */
    bool has_failed_a_sync;
    bool acknowledged[MAX_POSTS], seen[MAX_POSTS], written[MAX_POSTS], inspected[MAX_POSTS];
    LaneRecord lanes[MAX_POSTS];
} model;

#define REQUIRE(condition)                                                                                             \
    if (!(condition))                                                                                                  \
    ck_abort_msg("seed %" PRIu64 ": %s is false", model.seed, #condition)

static void use_queue(size_t queue)
{
    rig.spool = rig.spools[model.queue = queue];
}

static LaneRecord *record_of(LaneId id)
{
    LaneRecord *record = model.lanes;
    while (record->id && record->id != id)
        record++;
    record->id = id;
    record->queue = model.queue;
    return record;
}

/* Returns whether all were acknowledged. */
static bool post_some(void)
{
    Post posts[MAX_AT_ONCE] = {0};
    size_t count = 1 + disk_random(MAX_AT_ONCE), sizes[MAX_AT_ONCE], sent = 0;
    for (size_t i = 0; i < count; i++)
        sizes[i] = disk_random(12) ? 10 + disk_random(1500) : disk_random(disk_random(8) ? 40000 : 500000);
    bool staggered = disk_random(12) == 0; /* so that a post arrives during a slow sync */
    size_t plain_count = model.seed % 3 == 0 && disk_random(2) ? disk_random(count) : count;
    for (size_t i = 0; i < count; i++) {
        if (staggered && i % 2 == 0) {
            rig_flush();
            usleep(1100);
        }
        uint64_t serial = model.posts + 1 + i;
        use_queue(model.queue_of[serial] = disk_random(rig.queues));
        if (i < plain_count) {
            sent += rig_append(&posts[i], serial, 1 + sizes[i] % 3, sizes[i]);
            continue;
        }
        rig_prepare(&posts[i], serial, 1 + sizes[i] % 3, sizes[i]);
        posts[i].append.next_part = i + 1 < count ? &posts[i + 1].append : NULL;
        model.first_part[serial] = model.posts + 1 + plain_count;
        model.follows[serial] = model.posts;
    }
    if (plain_count < count && spool_append_multi_queue(&posts[plain_count].append, &rig.err))
        sent += count - plain_count;
    rig_flush();
    rig_await(sent);
    bool all = true;
    for (size_t i = 0; i < count; i++) {
        all &= model.acknowledged[++model.posts] = posts[i].append.lane != 0;
        buffer_free(&posts[i].body);
    }
    return all;
}

static void write_job(const Job *job)
{
    uint64_t serial = rig_serial(job);
    REQUIRE(serial <= model.posts && !model.written[serial] && model.queue_of[serial] == model.queue);
    model.written[serial] = true;
    if (model.acknowledged[serial] && model.first_part[serial]) {
        REQUIRE(serial > model.last_written[model.queue]);
        model.last_written[model.queue] = MAX(model.last_written[model.queue], model.follows[serial]);
    } else if (model.acknowledged[serial]) {
        REQUIRE(serial > model.last_written[model.queue]);
        model.last_written[model.queue] = serial;
    }
}

/* Writes one batch from the oldest lane that has jobs. Returns whether there was one. */
static bool work(uint64_t max_rows)
{
    rig_list_lanes();
    VECTOR_EACH (lane, &rig.lanes) {
        LaneRecord *record = record_of(lane->id);
        if (record->position.jobs >= lane->tail.jobs)
            continue;
        if (!spool_read(rig.spool, rig.pg, lane->id, record->position, max_rows, SIZE_MAX, &rig.jobs, &rig.err)) {
            REQUIRE(disk_is_dead() || disk_has_failed_a_sync());
            return false;
        }
        VECTOR_EACH (job, &rig.jobs.list) {
            if (!job->lost)
                write_job(job);
            record->position = job->end;
        }
        spool_advance(rig.spool, lane->id, (Position){record->position});
        return true;
    }
    return false;
}

static void correct_and_trim(void)
{
    rig_list_lanes();
    VECTOR_EACH (lane, &rig.lanes)
        spool_confirm_position(rig.spool, lane->id, lane->position, (Position){record_of(lane->id)->position});
    spool_trim(rig.spool, DAY);
    rig_list_lanes();
    VECTOR_EACH (lane, &rig.lanes)
        record_of(lane->id)->trimmed_jobs = MAX(record_of(lane->id)->trimmed_jobs, lane->oldest.jobs);
}

/* No worker was given a job that the disk did not have. */
static void check_tails(void)
{
    for (const LaneRecord *record = model.lanes; record->id && !disk_has_failed_a_sync(); record++)
        REQUIRE(record->queue != model.queue ||
                record->position.jobs <= MAX(rig_lane(record->id).tail.jobs, record->trimmed_jobs));
}

/* A job that a start has found must stay, although nobody was told of it. After a failed sync, that cannot be known. */
static void read_without_writing(void)
{
    rig_list_lanes();
    VECTOR_EACH (lane, &rig.lanes) {
        spool_read(rig.spool, rig.pg, lane->id, record_of(lane->id)->position, UINT64_MAX, SIZE_MAX, &rig.jobs,
                   &rig.err);
        VECTOR_EACH (job, &rig.jobs.list)
            if (!job->lost && !disk_has_failed_a_sync())
                model.seen[rig_serial(job)] = true;
    }
}

static void note_inspected(void *context, const char *queue, LaneId lane, const Job *job, bool written)
{
    (void)context, (void)queue, (void)lane, (void)written;
    model.inspected[rig_serial(job)] = true;
}

/* `weir journal dump` shows every job that is owed, before any start has repaired the directory. */
static void check_inspection(void)
{
    inspect_data_dir(rig.data_dir.text, NULL, &(Inspector){.job = note_inspected}, &rig.err);
    for (uint64_t serial = 1; serial <= model.posts; serial++)
        REQUIRE(model.inspected[serial] || model.written[serial] || !model.acknowledged[serial]);
}

static void serve(void)
{
    for (size_t queue = 0; queue < rig.queues; queue++) {
        use_queue(queue);
        check_tails();
        read_without_writing();
        while (disk_random(2) && work(100))
            continue;
    }
    for (int turn = 0; turn < MAX_TURNS && !disk_is_dead() && post_some(); turn++) {
        use_queue(disk_random(rig.queues));
        if (disk_random(3) == 0)
            work(1 + disk_random(30));
        if (disk_random(4) == 0)
            correct_and_trim();
    }
}

static void live(void)
{
    rig.limits.retain = disk_random(3) ? 0 : HOUR; /* with 0, each trim begins a checkpoint */
    disk_live_for(1 + (int)disk_random(disk_random(3) ? 80 + 15 * rig.queues : 20), disk_random(4) == 0);
    if (rig_open())
        serve();
    rig_close();
    model.has_failed_a_sync |= disk_has_failed_a_sync();
    if (disk_random(3))
        disk_cut_power();
}

/* A disk that fails to sync may also fail to take a refused append back. */
static void check_all_or_none(void)
{
    for (uint64_t serial = 1; serial <= model.posts; serial++) {
        uint64_t first = model.first_part[serial];
        REQUIRE(!first || model.acknowledged[serial] == model.acknowledged[first]);
        REQUIRE(!first || model.written[serial] == model.written[first] || model.has_failed_a_sync);
    }
}

static void run_seed(uint64_t seed)
{
    static const size_t QUEUES[] = {1, 2, 2, 3, 3, 4, 6, RIG_MAX_QUEUES};
    memset(&model, 0, sizeof model);
    model.seed = seed;
    rig.queues = QUEUES[seed % COUNT_OF(QUEUES)];
    disk_begin(rig.home, seed);
    for (int life = 0; life < LIVES; life++)
        live();
    check_inspection();
    disk_live_for(-1, false);
    ck_assert_msg(rig_open(), "seed %" PRIu64 ": %s", seed, rig.err.message);
    for (size_t queue = 0; queue < rig.queues; queue++) {
        use_queue(queue);
        check_tails();
        while (work(1000))
            continue;
    }
    for (uint64_t serial = 1; serial <= model.posts; serial++)
        REQUIRE(model.written[serial] || !(model.acknowledged[serial] || model.seen[serial]));
    check_all_or_none();
    rig_close();
    disk_end();
    rig_remove_tree(rig.data_dir.text);
}

static uint64_t variable(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

START_TEST(no_power_cut_loses_repeats_or_reorders_an_acknowledged_job)
{
    rig_set_up(STORE_JOURNAL);
    rig.limits = (SpoolLimits){.capacity = 512 << 10, .lanes = 1, .ordered = true};
    uint64_t first = variable("FIRST_SEED", 1);
    for (uint64_t seed = first; seed < first + variable("SEEDS", 200); seed++)
        run_seed(seed);
}

START_TEST(a_directory_is_durable_although_its_maker_never_synced_it)
{
    rig_set_up(STORE_JOURNAL);
    for (uint64_t seed = 0; seed < 32; seed++) {
        Path inner = file_path(rig.data_dir.text, "inner");
        const char *wanted = seed % 2 ? inner.text : rig.data_dir.text;
        disk_begin(rig.home, seed);
        for (int operations = 1; access(rig.data_dir.text, F_OK) != 0; operations++) { /* dies just after the mkdir */
            disk_live_for(operations, false);
            ck_assert(!directory_make(wanted, &rig.err));
        }
        disk_live_for(-1, false);
        ck_assert(directory_make(wanted, &rig.err));
        disk_cut_power();
        ck_assert_msg(access(wanted, F_OK) == 0, "seed %" PRIu64 ": the directory is gone", seed);
        disk_end();
        rig_remove_tree(rig.data_dir.text);
    }
}

int main(void)
{
    TCase *tests = rig_tests();
    tcase_set_timeout(tests, 60 + (double)variable("SEEDS", 200));
    tcase_add_test(tests, no_power_cut_loses_repeats_or_reorders_an_acknowledged_job);
    tcase_add_test(tests, a_directory_is_durable_although_its_maker_never_synced_it);
    return run_tests("power cuts", tests);
}
