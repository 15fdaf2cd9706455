"""After PostgreSQL has lost commits, a replay gives what the first run gave. And a ttl ends a job's hold on its key."""

import time

import pytest

from harness import eventually
from harness.receiver import url_queue

DDL = "create table parents (id int primary key); create table t (n int, parent int references parents)"
# What a replay must rebuild. Copies of these tables stand in for a replica that lags.
TABLES = ["t"] + [
    f"weir.{name}" for name in "lanes jobs outcomes keys unique_keys failed_rows count_changes holds job_bodies".split()
]
TTL = 2


@pytest.fixture(params=["journal", "redis"])
def config(request, redis):
    server = redis().section("a") if request.param == "redis" else ""
    return lambda keys="": f"{server}\n[queue t]\nstore = {request.param}\n{keys}"


def copy_tables(db):
    db.sql(";".join(f"create table copy_{i} as table {table}" for i, table in enumerate(TABLES)))


def lose_commits(db):
    """Goes back to copy_tables. weir must be stopped."""
    for i, table in enumerate(TABLES):
        db.sql(f"delete from {table}; insert into {table} overriding system value table copy_{i}")


def kill_between_batches(weir):
    """A batch saves its decisions after its commit, so a job can show as done before they are saved."""
    eventually(lambda: weir.metric("workers_busy") == 0, "no batch is running")
    weir.kill()


def fail_over(db, weir, past_ttl=True):
    kill_between_batches(weir)
    lose_commits(db)
    time.sleep(TTL if past_ttl else 0)
    weir.start()


def post(weir, rows, **options):
    return weir.post(rows, **options).expect(201 if "wait" in options else 202)["id"]


def results(db, weir, jobs):
    weir.drain()
    ended = [weir.job(job, wait=20) for job in jobs]
    return db.column("select n from t order by n"), [(job["state"], job.get("duplicate_of")) for job in ended]


def test_every_kind_of_job_ends_as_before_after_kills_and_two_failovers(db, serve, config):
    db.sql(DDL)
    weir = serve(config())
    copy_tables(db)
    key = {"Idempotency-Key": "k"}
    jobs = [
        post(weir, {"n": 1}, unique="a", wait=20),
        post(weir, {"n": 2}, unique="a", wait=20),
        post(weir, {"n": 3}, ttl=TTL, wait=20),
        post(weir, {"n": 4}, ttl=TTL, delay=0.3, wait=20),
        post(weir, [{"n": 5}, {"n": 6}], ttl=TTL, atomic="true", wait=20),
        post(weir, {"n": 7}, ttl=TTL, unique="a", headers=key, wait=20),
        expired := post(weir, {"n": 8}, ttl=TTL, delay=60, unique="b"),
        post(weir, {"n": 9}, unique="b", headers={"Idempotency-Key": "other"}),
        post(weir, {"n": 10}, unique="b", ttl=TTL),
    ]
    states = [("done", None)] * 6 + [("expired", None)] + [("duplicate", expired)] * 2
    assert results(db, weir, jobs) == ([1, 2, 3, 4, 5, 6, 7], states)
    for _ in range(2):
        fail_over(db, weir, past_ttl=False)
        assert results(db, weir, jobs) == ([1, 2, 3, 4, 5, 6, 7], states)
        weir.assert_balanced(accepted=10, written=7, expired=1, skipped=2)
    post(weir, {"n": 7}, ttl=TTL, unique="a", headers=key, wait=20)
    assert db.count() == 7


def test_a_real_failover_is_replayed_by_the_running_process(own_postgres, serve, proxy, config):
    db = own_postgres.database(DDL)
    line = proxy(db.port)
    weir = serve(config(), db=db.through(line))
    with own_postgres.replica() as standby:
        standby.promote()
        for n in (1, 2, 3):
            weir.post({"n": n}, unique="a", ttl=TTL, wait=20).expect(201)
        own_postgres.crash()
        time.sleep(TTL)
        line.target = standby.port
        weir.assert_balanced(accepted=3, written=3)
        eventually(lambda: db.through(standby).count() == 3, "the lost rows are written again")
        weir.stop()


def test_of_rows_that_backed_off_only_those_that_were_written_come_back(db, serve, config):
    db.sql(DDL)
    weir = serve(config())
    copy_tables(db)
    rows = [{"n": 1}, {"n": 2, "parent": 2}, {"n": 3, "parent": 3}, {"n": 4}]
    job = post(weir, rows, ttl=TTL, backoff="100ms", max_attempts=100)
    eventually(lambda: db.count() == 2)
    db.sql("insert into parents values (3)")
    assert results(db, weir, [job]) == ([1, 3, 4], [("partial", None)])
    db.sql("delete from t; delete from parents; insert into parents values (2)")
    fail_over(db, weir, past_ttl=False)
    eventually(lambda: db.count() == 2)
    db.sql("insert into parents values (3)")  # the row backs off again, past its ttl
    assert results(db, weir, [job]) == ([1, 3, 4], [("partial", None)])
    weir.assert_balanced(written=3, expired=1)


def test_a_delayed_job_is_written_again_if_only_its_last_commit_was_lost(db, serve, config):
    db.sql(DDL)
    weir = serve(config())
    job = post(weir, {"n": 1}, ttl=TTL + 1, delay=1.5)
    eventually(lambda: db.count("weir.jobs"))
    copy_tables(db)
    assert db.count("copy_0") == 0 and weir.job(job, wait=20)["state"] == "done"
    fail_over(db, weir)
    assert results(db, weir, [job]) == ([1], [("done", None)])


def test_a_large_job_expires_at_the_same_row_whatever_the_batches(db, serve, config):
    db.sql(DDL)
    db.sql(
        """create function slow() returns trigger language plpgsql as
               $$ begin perform pg_sleep(0.1); return null; end $$;
           create trigger slow after insert on t execute function slow()"""
    )
    weir = serve(config("batch_rows = 10"))
    copy_tables(db)
    job = post(weir, [{"n": n} for n in range(1000)], ttl=TTL)
    first = results(db, weir, [job])
    assert first[1] == [("partial", None)]
    weir.configure(config("batch_rows = 37"))
    fail_over(db, weir, past_ttl=False)
    assert results(db, weir, [job]) == first
    weir.assert_balanced(written=len(first[0]), expired=1000 - len(first[0]))


def test_a_job_that_had_ended_makes_no_duplicate_of_one_that_came_during_the_outage(db, serve, config):
    db.sql(DDL)
    weir = serve(config())
    copy_tables(db)
    jobs = [post(weir, {"n": 1}, unique="a", wait=20), waiting := post(weir, {"n": 2}, unique="b", delay=60)]
    weir.drain()
    weir.pause()
    jobs[1:] = [post(weir, {"n": 3}, unique="a"), post(weir, {"n": 4}, unique="b")]
    fail_over(db, weir, past_ttl=False)
    weir.resume()
    assert results(db, weir, jobs) == ([1, 3], [("done", None), ("done", None), ("duplicate", waiting)])


def test_another_process_replays_a_redis_lane(db, serve, redis):
    db.sql(DDL)
    config = f"{redis().section('a')}\n[queue t]\nstore = redis"
    first = serve(config)
    copy_tables(db)
    jobs = [post(first, {"n": n}, unique="a", ttl=TTL, delay=0.1 * n, wait=20) for n in range(3)]
    kill_between_batches(first)
    lose_commits(db)
    time.sleep(TTL)
    assert results(db, serve(config), jobs) == ([0, 1, 2], [("done", None)] * 3)


def test_a_request_that_was_delivered_does_not_count_as_expired(db, serve, receiver):
    db.sql(DDL)
    weir = serve(url_queue(receiver.url))
    copy_tables(db)
    job = post(weir, {"n": 1}, ttl=TTL, wait=20)
    weir.stop()
    lose_commits(db)
    time.sleep(TTL)
    assert results(db, weir.start(), [job]) == ([], [("done", None)])


def test_a_damaged_decision_costs_only_its_job(db, serve):
    db.sql(DDL)
    weir = serve()
    copy_tables(db)
    jobs = [post(weir, {"n": n}, ttl=TTL, wait=20) for n in (1, 2)]
    weir.stop()
    (page,) = weir.data_dir.rglob("decisions-*")
    page.write_bytes(b"\xff" + page.read_bytes()[1:16] + b"\xff" * 16 + page.read_bytes()[32:] + bytes(40))
    weir.start()
    fail_over(db, weir)
    assert results(db, weir, jobs) == ([2], [("expired", None), ("done", None)])


@pytest.mark.parametrize("store", ["journal", "redis"])
def test_decisions_are_kept_only_for_jobs_that_need_them_and_go_with_those(db, serve, redis, store):
    db.sql(DDL)
    server = redis()
    queue = f"{server.section('a')}\n[queue t]\nstore = {store}"
    weir = serve(queue)

    def pages():
        return len(list(weir.data_dir.rglob("decisions-*")) + server.call("KEYS", "weir:decisions:*"))

    post(weir, {"n": 0}, wait=20)
    assert pages() == 0
    for n in range(1100):
        post(weir, {"n": n}, ttl=600)
    eventually(lambda: pages() >= 2)
    weir.reload(f"retain = 0s\n{queue}")
    eventually(lambda: pages() <= 1)
    weir.restart(f"retain = 0s\nhistory = 1s\n{queue}")
    eventually(lambda: pages() == 0)


@pytest.mark.parametrize("expires_first", [False, True])
def test_a_job_past_its_ttl_does_not_hold_its_unique_key(db, serve, config, expires_first):
    db.sql(DDL)
    weir = serve(config("ordered = true"))
    holder = post(weir, {"n": 1}, unique="a", ttl=TTL, delay=60)
    eventually(lambda: db.count("weir.jobs"))
    weir.pause()
    early = post(weir, {"n": 2}, unique="a")
    time.sleep(TTL)
    late = post(weir, {"n": 3}, unique="a")
    with db.connect() as other:  # keeps either the lane or the waiting job from its batch
        other.execute(f"select from weir.{'lanes' if expires_first else 'jobs'} for update")
        weir.resume()
        weir.job(holder if expires_first else late, wait=20)
    states = [("expired", None), ("duplicate", holder), ("done", None)]
    assert results(db, weir, [holder, early, late]) == ([3], states)
