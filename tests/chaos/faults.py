"""Each fault is a context: the trouble begins on the way in, and is over on the way out."""

import contextlib
import resource
import shutil
import time
from contextlib import contextmanager

from harness import Redis, eventually
from harness.redis_groups import WEIR_HASH_SLOTS

# For 15 s after Redis was full, weir retains no drained jobs, so a failover may leave a gap, which it must report.
SHORTAGE_SECONDS = 17


def kill_one(stage, chance):
    running = [process for process in stage.processes if process.process]
    chance.choice([stage.weir, *running]).restart(kill=True, ready=False)


def tell_queues(stage, action):
    """weir may be ready for posts while PostgreSQL, which these actions need, still recovers from the last fault."""
    for queue in stage.queues:
        eventually(lambda: stage.weir.request("POST", f"/v1/queues/{queue}/{action}").expect(200))


def discard(server):
    """As a container ends: its disk goes with it."""
    server.wait_ready()
    server.stop()
    shutil.rmtree(server.data_dir)


def await_writes(stage):
    """Returns once each queue has committed another batch."""

    def progress():
        return dict(stage.db.rows("select queue, sum(rows + next_row) from weir.lanes group by queue"))

    def moved():
        stage.skip_reported_gaps()
        now = progress()
        return all(now.get(queue, 0) > before.get(queue, 0) for queue in stage.queues)

    before = progress()
    eventually(moved, "all queues write", timeout=60, interval=0.05)


@contextmanager
def kill(stage, chance):
    kill_one(stage, chance)
    yield


@contextmanager
def clean_stop(stage, chance):
    """With time to drain, the front end writes every job that it has acknowledged, unless that is delayed."""
    stage.weir.restart(stage.config(drain_timeout="2m"))
    await_writes(stage)
    before = len(stage.load.undelayed)
    eventually(lambda: len(stage.load.undelayed) > before + 4, "posts are accepted", interval=0.005)
    stage.weir.stop()
    for queue in stage.queues:
        jobs = [job.number for job in stage.load.undelayed[before:] if job.queue == queue]
        left = stage.db.column(f"select unnest(%s::int[]) except select job from {queue}", [jobs])
        assert not left, f"a clean stop left the jobs {left} unwritten"
    stage.weir.configure(stage.config())
    stage.weir.start(ready=False)
    yield


@contextmanager
def hurried_stop(stage, chance):
    chance.choice(stage.processes).restart(ready=False)
    yield


@contextmanager
def hand_over(stage, chance):
    """A replica with a backlog is replaced by one with an empty data directory."""
    stage.weir.wait_ready()
    await_writes(stage)
    tell_queues(stage, "pause")
    eventually(lambda: all(stage.weir.counts(queue)["pending"] for queue in stage.queues), "there is a backlog")
    discard(stage.weir)
    stage.weir.start()
    tell_queues(stage, "resume")
    yield


@contextmanager
def rolling_deployment(stage, chance):
    for server in stage.servers:
        discard(server)
        server.start()
    yield


@contextmanager
def scale_in(stage, chance):
    """The one process that stays turns to its journal, and back to PostgreSQL when the others return."""
    others = stage.servers[1:]
    for server in others:
        discard(server)
    eventually(lambda: stage.db.count("weir.claims"), "the last process claims its ordered queues", timeout=60)
    await_writes(stage)
    yield
    for server in others:
        server.start(ready=False)


@contextmanager
def missing_standby(stage, chance):
    def require(standby):
        stage.db.admin.sql(f"alter system set synchronous_standby_names = '{standby}'")
        stage.db.admin.sql("select pg_reload_conf()")

    def says_why():
        return "standby" in (stage.weir.queue("ordered")["reason"] or "")

    stage.db.admin.sql("alter role app set synchronous_commit = on")
    stage.line.cut()
    stage.weir.wait_ready()
    await_writes(stage)
    require("gone")
    eventually(says_why, "the status names the standby")
    assert stage.db.weir_connections() <= stage.CONNECTIONS * len(stage.processes)
    yield
    require("")
    stage.db.admin.sql("alter role app reset synchronous_commit")


@contextmanager
def postgres_crash(stage, chance):
    stage.postgres.crash()
    yield
    stage.postgres.start()


@contextmanager
def read_only_server(stage, chance):
    stage.postgres.stop()
    (stage.postgres.data / "standby.signal").touch()
    stage.postgres.start()
    yield
    stage.postgres.promote()


@contextmanager
def failover(stage, chance):
    """The replica misses all that is written from here on, which is at least a batch of each queue."""
    stage.may_have_gaps |= time.monotonic() < stage.retains_from
    replica = stage.enter_context(stage.postgres.replica())
    replica.admin.sql("alter system set primary_conninfo = ''")
    replica.admin.sql("select pg_reload_conf()")
    eventually(lambda: not replica.admin.count("pg_stat_wal_receiver"))
    await_writes(stage)
    yield
    await_writes(stage)
    stage.switch_to(replica)
    if stage.may_have_gaps:
        await_writes(stage)


@contextmanager
def switchover(stage, chance):
    """To a replica that has every commit, since a clean stop sends it the rest."""
    replica = stage.enter_context(stage.postgres.replica())
    eventually(lambda: replica.admin.count("pg_stat_wal_receiver where status = 'streaming'"), "the replica follows")
    stage.postgres.stop()
    yield
    stage.switch_to(replica)


@contextmanager
def unconfirmed_commits(stage, chance):
    stage.postgres.require_standby("gone")
    yield
    stage.postgres.require_standby("")


@contextmanager
def cut_connections(stage, chance):
    stage.line.refuse()
    yield
    stage.line.restore()


@contextmanager
def frozen_connections(stage, chance):
    stage.line.freeze()
    yield
    stage.line.restore()


@contextmanager
def lost_commit_reply(stage, chance):
    assert stage.line.drop_commit_reply().wait(60), "no batch commits"
    yield


@contextmanager
def lost_append_reply(stage, chance):
    assert stage.line.drop_commit_reply(after=rb"store_append\(").wait(60), "no job goes to PostgreSQL"
    yield


@contextmanager
def lost_exchange_reply(stage, chance):
    """Of a commit that records an endpoint's answers."""
    trap = stage.line.drop_commit_reply(after=rb"lock_answered_requests")
    eventually(lambda: stage.skip_reported_gaps() or trap.is_set(), "answers are recorded", timeout=60)
    yield


@contextmanager
def cut_endpoint(stage, chance):
    stage.endpoint_line.refuse()
    yield
    stage.endpoint_line.restore()


@contextmanager
def full_disk(stage, chance):
    """No file can be written past a small size, so that writes fail, and may fail half way."""
    limits = resource.prlimit(stage.weir.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(stage.weir.pid, resource.RLIMIT_FSIZE, (chance.randrange(60_000), limits[1]))
    eventually(lambda: stage.weir.get("/readyz").status == 503, "the full disk is noticed")
    yield
    resource.prlimit(stage.weir.pid, resource.RLIMIT_FSIZE, limits)


@contextmanager
def reload(stage, chance):
    config = stage.config(batch_rows=chance.choice([700, 5000, 20000]), workers=chance.randint(1, 4))
    for process in stage.processes:
        process.wait_for_log("is starting")  # before that, the signal would end it
        process.reload(config)
    yield


MIGRATIONS = [
    ("alter table {0} add column spare int default 7", "alter table {0} drop column spare"),
    ("alter table {0} alter note type varchar", "alter table {0} alter note type text"),
    ("alter table {0} rename to away", "alter table away rename to {0}"),
    ("revoke insert on {0} from app", "grant insert on {0} to app"),
]


@contextmanager
def migration(stage, chance):
    queue = chance.choice(stage.queues)
    there, back = (f"set synchronous_commit = on; {step.format(queue)}" for step in chance.choice(MIGRATIONS))
    stage.db.sql(there)
    migrated = stage.weir.run("migrate")
    assert migrated.returncode == 0, migrated.stderr
    yield
    stage.db.sql(back)


@contextmanager
def redis_restart(stage, chance):
    chance.choice([stage.redis.kill, stage.redis.stop])()
    yield
    stage.redis.start()


@contextmanager
def full_redis(stage, chance):
    stage.redis.call("CONFIG", "SET", "maxmemory", 1)
    yield
    stage.redis.call("CONFIG", "SET", "maxmemory", 0)
    stage.retains_from = time.monotonic() + SHORTAGE_SECONDS


@contextmanager
def failover_in_shortage(stage, chance):
    """Rows that the replica has missed are trimmed from Redis, and so beyond replay."""
    logged = len(stage.weir.log)
    with full_redis(stage, chance):
        eventually(lambda: "it is out of memory" in stage.weir.log[logged:], "the shortage is noticed")
    with failover(stage, chance):
        time.sleep(1.5)
        yield


@contextmanager
def redis_failover(stage, chance):
    """With replicas = 1, to a replica that has missed the last jobs."""
    old, new = stage.redis, Redis(stage.redis.home.with_name(stage.redis.home.name + "+"))
    stage.callback(new.kill)
    with contextlib.closing(stage.proxy(old)) as replication:
        stage.weir.restart(stage.config(replicas=1), ready=False)
        new.start().follow(old, replication.port)
        await_writes(stage)
        replication.freeze()
        yield
        new.promote()
        stage.redis, stage.redis_line.target = new, new.port
        old.kill()
    stage.weir.wait_for_log("is starting")
    stage.weir.reload(stage.config())


@contextmanager
def frozen_redis(stage, chance):
    stage.redis_line.freeze()
    yield
    stage.redis_line.restore()


@contextmanager
def lost_redis_reply(stage, chance):
    assert stage.redis_line.drop_reply(rb"\r\nappend\r\n").wait(60), "no job goes to Redis"
    yield


@contextmanager
def sentinel_failover(stage, chance):
    old = stage.redis_group.fail_over(kill=chance.random() < 0.5)
    yield
    await_writes(stage)
    stage.redis_group.rejoin(old)


@contextmanager
def cluster_failover(stage, chance):
    old = stage.redis_group.fail_over(chance.choice(WEIR_HASH_SLOTS), kill=chance.random() < 0.5)
    yield
    stage.redis_group.rejoin(old)


@contextmanager
def resharding(stage, chance):
    """Under a backlog, half of weir's hash slots move. The last one stays half moved for the length of the fault."""
    cluster = stage.redis_group

    def another_primary(hash_slot):
        return chance.choice([node for node in cluster.primaries if node is not cluster.owner(hash_slot)])

    stage.weir.wait_ready()
    tell_queues(stage, "pause")
    *others, last = chance.sample(WEIR_HASH_SLOTS, len(WEIR_HASH_SLOTS) // 2)
    for hash_slot in others:
        cluster.move(hash_slot, another_primary(hash_slot))
    tell_queues(stage, "resume")
    with cluster.moving(last, another_primary(last)):
        yield
    cluster.await_rest()


EVERYWHERE = [
    kill,
    hurried_stop,
    postgres_crash,
    read_only_server,
    cut_connections,
    frozen_connections,
    lost_commit_reply,
    lost_exchange_reply,
    cut_endpoint,
    reload,
    migration,
]
# Jobs that wait in PostgreSQL share its fate: they are not accepted without the standby, and lost with a lagging one.
BESIDE_POSTGRES = [*EVERYWHERE, clean_stop, missing_standby, failover]
IN_POSTGRES = [*EVERYWHERE, unconfirmed_commits, switchover, lost_append_reply]
FAULTS = {
    "journal": [*BESIDE_POSTGRES, full_disk, hand_over],
    "replicas": [*IN_POSTGRES, rolling_deployment, scale_in],
    "postgres": [*IN_POSTGRES, clean_stop],
    "redis": [
        *BESIDE_POSTGRES,
        redis_restart,
        full_redis,
        failover_in_shortage,
        redis_failover,
        frozen_redis,
        lost_redis_reply,
    ],
    "sentinel": [kill, hurried_stop, reload, postgres_crash, sentinel_failover],
    "cluster": [kill, hurried_stop, reload, postgres_crash, cluster_failover, resharding],
}
FREEZES = [frozen_connections, unconfirmed_commits, frozen_redis, resharding]
HARMLESS_TO_SCHEDULES = [
    cut_endpoint,
    reload,
    migration,
    full_disk,
    redis_restart,
    full_redis,
    frozen_redis,
    lost_redis_reply,
]


def may_repeat_requests(stage, fault):
    """A reply is lost with its process, its connection or its commit. A rival also takes over a lease that expires."""
    outages = (postgres_crash, switchover, read_only_server, cut_connections, frozen_connections)
    if fault in (*outages, missing_standby, unconfirmed_commits):
        return len(stage.processes) > 1
    restarts = (kill, clean_stop, hurried_stop, hand_over, rolling_deployment, scale_in, redis_failover)
    return fault in (*restarts, failover, failover_in_shortage, cut_endpoint)
