"""Each fault is a context: the trouble begins on the way in, and is over on the way out."""

import resource
import time
from contextlib import contextmanager

from harness import eventually

# For 15 s after Redis was full, weir retains no drained jobs, and so promises nothing about a failover.
SHORTAGE_SECONDS = 17


def kill_one(stage, chance):
    chance.choice([stage.weir, *stage.processes]).restart(kill=True, ready=False)


def await_writes(stage):
    """Returns once each queue has committed another batch."""

    def progress():
        return dict(stage.db.rows("select queue, sum(rows + next_row) from weir.lanes group by queue"))

    def moved():
        now = progress()
        return all(now.get(queue, 0) > before.get(queue, 0) for queue in stage.QUEUES)

    before = progress()
    eventually(moved, "both queues write", timeout=60, interval=0.05)


@contextmanager
def kill(stage, chance):
    kill_one(stage, chance)
    yield


@contextmanager
def clean_stop(stage, chance):
    chance.choice(stage.processes).restart(ready=False)
    yield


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
    time.sleep(max(0, stage.retains_from - time.monotonic()))
    replica = stage.enter_context(stage.postgres.replica())
    replica.admin.sql("alter system set primary_conninfo = ''")
    replica.admin.sql("select pg_reload_conf()")
    eventually(lambda: not replica.admin.count("pg_stat_wal_receiver"))
    await_writes(stage)
    yield
    await_writes(stage)
    stage.switch_to(replica)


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
    queue = chance.choice(stage.QUEUES)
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
def frozen_redis(stage, chance):
    stage.redis_line.freeze()
    yield
    stage.redis_line.restore()


@contextmanager
def lost_redis_reply(stage, chance):
    assert stage.redis_line.drop_reply(rb"\r\nappend\r\n").wait(60), "no job goes to Redis"
    yield


EVERYWHERE = [
    kill,
    clean_stop,
    postgres_crash,
    read_only_server,
    failover,
    cut_connections,
    frozen_connections,
    lost_commit_reply,
    reload,
    migration,
]
FAULTS = {
    "journal": [*EVERYWHERE, full_disk],
    "redis": [*EVERYWHERE, redis_restart, full_redis, frozen_redis, lost_redis_reply],
}
FREEZES = [frozen_connections, frozen_redis]
