/* Sets up a store for a test, posts to it and reads it back. */
#include "rig.h"

#include "db/call.h"
#include "db/schema.h"
#include "store/postgres.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

Rig rig;

static int free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    SCOPED(Fd) fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0);
    ck_assert(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    return ntohs(address.sin_port);
}

static bool redis_answers(void)
{
    const char *meaning;
    return stores_check_redis(&rig.server, &meaning, &rig.err);
}

static void start_redis(void)
{
    char port[16];
    snprintf(port, sizeof port, "%d", free_port());
    snprintf(rig.url, sizeof rig.url, "redis://127.0.0.1:%s", port);
    rig.redis_server = fork();
    if (rig.redis_server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("redis-server", "redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", rig.home, "--save", "",
               "--logfile", "log", NULL);
        _exit(1);
    }
    rig.server = (RedisConfig){"a", rig.url, .allow_loss = true};
    rig.config.redis.items = &rig.server;
    rig.config.redis.count = 1;
    EVENTUALLY(redis_answers());
}

static void connect_to_postgres(void)
{
    const char *database = getenv("TEST_DATABASE");
    ck_assert_msg(database, "run this through with_postgres.py");
    rig.address = pg_address_new(database);
    rig.pg = pg_address_connect(rig.address, NULL, &rig.err);
    ck_assert_msg(rig.pg && schema_migrate(rig.pg, true, &rig.err) &&
                      pg_run(rig.pg, "truncate weir.lanes, weir.store_lanes, weir.store_blocks", NULL, &rig.err),
                  "%s", rig.err.message);
    rig.queue = (QueueConfig){.store = STORE_POSTGRES};
    rig.config.queues.items = &rig.queue;
    rig.config.queues.count = 1;
    rig.config.server.db_connections = 3;
}

void rig_set_up(StoreKind kind)
{
    signal(SIGPIPE, SIG_IGN);
    log_configure(LOG_ERROR + 1, LOG_TEXT);
    rig = (Rig){.kind = kind, .limits = {1 << 20, HOUR, 1}, .queues = 1};
    const char *temporary = getenv("TMPDIR");
    snprintf(rig.home, sizeof rig.home, "%s/weir-store-XXXXXX", temporary ? temporary : "/tmp");
    ck_assert(mkdtemp(rig.home));
    rig.data_dir = file_path(rig.home, "data");
    rig.config.server = (ServerConfig){.data_dir = rig.data_dir.text, .idle_step = 1000, .idle_max = 5000};
    wakeup_open(&rig.work);
    mailbox_open(&rig.mailbox);
    if (kind == STORE_REDIS)
        start_redis();
    if (kind == STORE_POSTGRES)
        connect_to_postgres();
}

static void tear_down(void)
{
    rig_close();
    file_use_ops(NULL);
    if (rig.redis_server) {
        kill(rig.redis_server, SIGKILL);
        waitpid(rig.redis_server, NULL, 0);
    }
    pg_close(rig.pg);
    if (rig.address)
        pg_address_free(rig.address);
    rig_remove_tree(rig.home);
    wakeup_close(&rig.work);
    mailbox_close(&rig.mailbox);
    jobs_free(&rig.jobs);
    VECTOR_FREE(&rig.lanes);
}

TCase *rig_tests(void)
{
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, NULL, tear_down);
    return tests;
}

bool rig_open(void)
{
    rig.stores = stores_open(&rig.config, rig.kind == STORE_JOURNAL, &rig.err);
    bool opened = rig.stores != NULL;
    if (opened && rig.pg) /* as a process with no workers, so that every read goes to the server */
        postgres_store_connect(rig.stores, rig.address, "rig", false);
    for (size_t i = 0; opened && i < rig.queues; i++) {
        char name[32];
        snprintf(name, sizeof name, "q%.0zu", i);
        opened = (rig.spools[i] = spool_open(rig.stores, rig.kind, name, rig.limits, &rig.work, &rig.err)) != NULL;
    }
    rig.spool = rig.spools[0];
    return opened;
}

void rig_close(void)
{
    rig.spool = NULL;
    for (size_t i = 0; i < RIG_MAX_QUEUES; i++)
        if (rig.spools[i])
            spool_close(TAKE(rig.spools[i]));
    if (rig.stores)
        stores_close(TAKE(rig.stores));
}

void rig_reopen(void)
{
    rig_close();
    ck_assert_msg(rig_open(), "%s", rig.err.message);
}

void rig_body(uint64_t serial, size_t size, Buffer *out)
{
    out->size = 0;
    buffer_printf(out, "%" PRIu64 ":", serial);
    char *data = buffer_room(out, size + sizeof serial) - out->size;
    for (uint64_t state = serial; out->size < size; out->size = MIN(out->size + sizeof state, size)) {
        state = state * 6364136223846793005U + 1;
        uint64_t letters = 0x6161616161616161U + (state >> 4 & 0x0f0f0f0f0f0f0f0fU);
        memcpy(data + out->size, &letters, sizeof letters);
    }
}

uint64_t rig_serial(const Job *job)
{
    uint64_t serial = strtoull(job->body.data, NULL, 10);
    SCOPED(Buffer) expected = {0};
    rig_body(serial, job->body.size, &expected);
    if (!span_equal(job->body, buffer_span(&expected)) || !span_is(job->options, "name=n\n"))
        ck_abort_msg("job %" PRIu64 " has changed", serial);
    return serial;
}

void rig_prepare(Post *post, uint64_t serial, uint32_t rows, size_t size)
{
    rig_body(serial, size, &post->body);
    post->append = (Append){
        .message = {.reply_to = &rig.mailbox},
        .job = {.accepted_at = clock_wall(),
                .rows = rows,
                .options = SPAN("name=n\n"),
                .body = buffer_span(&post->body)},
        .failure = &post->failure,
        .spool = rig.spool,
    };
}

bool rig_append(Post *post, uint64_t serial, uint32_t rows, size_t size)
{
    rig_prepare(post, serial, rows, size);
    return spool_append(rig.spool, &post->append, &post->failure);
}

void rig_flush(void)
{
    SCOPED(WakeupList) writers = {0};
    for (size_t i = 0; i < rig.queues; i++)
        spool_flush(rig.spools[i], &writers);
    wakeup_list_signal(&writers);
}

bool rig_send(Post *post, uint64_t serial, uint32_t rows, size_t size)
{
    bool taken = rig_append(post, serial, rows, size);
    rig_flush();
    return taken;
}

void rig_await(size_t posts)
{
    while (posts) {
        wakeup_wait(&rig.mailbox.wakeup, NEVER);
        for (MessageList messages = mailbox_collect(&rig.mailbox); message_list_take(&messages);)
            posts--;
    }
}

LaneId rig_post(uint64_t serial, uint32_t rows, size_t size)
{
    Post post = {0};
    rig_await(rig_send(&post, serial, rows, size));
    buffer_free(&post.body);
    rig.err = post.failure;
    return post.append.lane;
}

size_t rig_list_lanes(void)
{
    rig.lanes.count = 0;
    ck_assert(!rig.pg || spool_refresh(rig.spool, rig.pg));
    spool_lanes(rig.spool, &rig.lanes);
    return rig.lanes.count;
}

LaneInfo rig_lane(LaneId id)
{
    rig_list_lanes();
    VECTOR_EACH (lane, &rig.lanes)
        if (lane->id == id)
            return *lane;
    return (LaneInfo){0};
}

const char *rig_serials(LaneId id, LaneOffset from)
{
    static Buffer text;
    text.size = 0;
    while (from.jobs < rig_lane(id).tail.jobs) {
        ck_assert_msg(spool_read(rig.spool, rig.pg, id, from, 1000, 1 << 20, &rig.jobs, &rig.err), "%s",
                      rig.err.message);
        ck_assert_uint_gt(rig.jobs.list.count, 0);
        VECTOR_EACH (job, &rig.jobs.list) {
            ck_assert(job->start.jobs == from.jobs && job->start.rows == from.rows);
            buffer_add_text(&text, text.size ? " " : "");
            if (job->lost)
                buffer_printf(&text, "lost(%" PRIu32 ")", job->rows);
            else
                buffer_printf(&text, "%" PRIu64, rig_serial(job));
            from = job->end;
        }
    }
    return buffer_text(&text);
}

void rig_advance(LaneId lane, Position position)
{
    spool_advance(rig.spool, lane, position);
    SCOPED(DbCall) call = db_queue_call(rig.pg, "adopt_lane", "q");
    db_arg(&call, "lane_id", db_int(lane));
    db_arg(&call, "store_name", db_text(STORE_NAMES[rig.kind]));
    db_arg_position(&call, position);
    ck_assert(!rig.pg || db_run(&call, &rig.err));
}

void rig_drain(void)
{
    rig_list_lanes();
    VECTOR_EACH (lane, &rig.lanes)
        rig_advance(lane->id, (Position){lane->tail});
}

static void (*file_visitor)(const char *path, off_t size);
static int64_t disk_used;

static int visit_file(const char *path, const struct stat *status, int type)
{
    if (type == FTW_F)
        file_visitor(path, status->st_size);
    return 0;
}

void rig_each_file(const char *directory, void (*visit)(const char *path, off_t size))
{
    file_visitor = visit;
    ftw(directory, visit_file, 8);
}

static void add_size(const char *path, off_t size)
{
    (void)path;
    disk_used += size;
}

int64_t rig_disk_used(void)
{
    disk_used = 0;
    rig_each_file(rig.data_dir.text, add_size);
    return disk_used;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void rig_remove_tree(const char *directory)
{
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
