"""A database that has gone back in time, or is another one."""

import contextlib
import signal

import pytest

from harness import eventually

DDL = "create table t (n int)"


def post_each(weir, numbers):
    return [weir.post({"n": n}, wait=30).expect(201)["id"] for n in numbers]


def blocked_for(weir, words):
    eventually(lambda: words in (weir.queue()["reason"] or ""), f"the reason says {words}")
    assert weir.queue()["state"] == "blocked"


def recover(weir, **query):
    return weir.request("POST", "/v1/queues/t/resume", **query)


def worker_states(weir):
    return [worker["state"] for worker in weir.get("/v1/workers")["items"]]


def numbers(db):
    return db.column("select n from t order by n")


def test_a_failover_to_a_lagging_replica_is_replayed_even_when_idle(own_postgres, serve, proxy):
    db = own_postgres.database(DDL)
    line = proxy(db.port)
    weir = serve(db=db.through(line))
    post_each(weir, [1, 2])
    with own_postgres.replica() as standby:
        standby.promote()
        post_each(weir, [3, 4])
        own_postgres.crash()
        line.target = standby.port
        eventually(lambda: numbers(db.through(standby)) == [1, 2, 3, 4], "the lost rows are written again")
        weir.assert_balanced(accepted=4, written=4)
        weir.stop()


@pytest.mark.quick
def test_a_position_below_the_oldest_job_waits_for_an_operator(db, serve):
    db.sql(DDL)
    weir = serve("retain = 0s\n[queue t]")
    post_each(weir, [1])
    db.sql("create table backup as table weir.lanes")
    lost = post_each(weir, [2, 3])
    weir.restart()
    eventually(lambda: not any(path.stat().st_size > 4096 for path in weir.data_dir.rglob("*") if path.is_file()))
    weir.stop()
    db.sql("delete from t where n > 1; delete from weir.lanes; insert into weir.lanes table backup")

    weir.start()
    blocked_for(weir, "recover=skip")
    weir.post({"n": 4}, wait=0.2).expect(202)
    assert "recover=skip" in recover(weir).expect(409)["detail"]
    recover(weir, recover="replay").expect(409)
    assert "recover" in recover(weir, recover="pray").expect(400)["detail"]
    assert numbers(db) == [1]

    recover(weir, recover="skip").expect(200)
    weir.assert_balanced(accepted=4, written=2, failed=2)
    assert weir.queue()["state"] == "running" and numbers(db) == [1, 4]
    assert [weir.job(job)["state"] for job in lost] == ["failed", "failed"]
    (gap,) = weir.failed()
    assert gap["rows"] == 2
    assert gap["detail"] == "2 jobs (2 rows) were no longer kept when PostgreSQL lost them"
    assert weir.request("POST", "/v1/queues/t/failed/retry", all=True).expect(202)["rows"] == 0
    weir.put(f"/v1/queues/t/failed/{gap['id']}", {"n": 2}).expect(409)
    assert weir.delete("/v1/queues/t/failed", all=True).expect(200)["rows"] == 2
    weir.assert_balanced(accepted=4, written=2, forgotten=2)


@pytest.mark.parametrize("choice, rewritten", [("replay", [1, 2]), ("skip", [])])
def test_a_replaced_database_waits_for_an_operator_across_restarts(db, serve, choice, rewritten):
    db.sql(f"{DDL}; create table unused (n int)")
    weir = serve("[queue t]\n[queue unused]")
    post_each(weir, [1, 2])
    weir.pause()
    weir.post({"n": 3}).expect(202)
    weir.stop()
    db.sql("drop schema weir cascade; truncate t")

    weir.start()
    blocked_for(weir, "replaced")
    weir.post({"n": 1}, "unused", wait=30).expect(201)
    weir.restart(kill=True)
    blocked_for(weir, "replaced")
    weir.post({"n": 4}, wait=0.2).expect(202)
    assert "recover=replay" in recover(weir).expect(409)["detail"]
    assert numbers(db) == []

    recover(weir, recover=choice).expect(200)
    weir.drain()
    assert numbers(db) == [*rewritten, 3, 4]
    weir.restart()
    weir.assert_balanced(accepted=4, written=len(rewritten) + 2, pending=0)
    assert weir.queue()["state"] == "running"


@pytest.mark.parametrize("choice, rewritten", [("skip", []), ("replay", [1, 2])])
@pytest.mark.parametrize("as_0_1_0", [False, True])
def test_a_new_process_sees_that_redis_lanes_went_to_another_database(db, serve, redis, choice, rewritten, as_0_1_0):
    db.sql(DDL)
    server = redis()
    config = "[queue t]\nstore = redis\n" + server.section("a")
    first = serve(config)
    post_each(first, [1, 2])
    first.pause()
    first.post({"n": 3}).expect(202)
    hint = "return redis.call('HGET', KEYS[1], redis.call('HGET', KEYS[1], 'slot:0'))"
    eventually(lambda: server.call("EVAL", hint, 1, "weir:lanes:t").split()[10] == "2", "Redis has the position")
    first.stop()
    if as_0_1_0:
        assert server.call("HDEL", "weir:lanes:t", "installation")
    db.sql("drop schema weir cascade; truncate t")

    worker = serve(config, command="work")
    worker.wait_for_log("queue t is blocked")
    front = serve(config, args=["--no-workers"])
    blocked_for(front, "replaced")
    assert numbers(db) == []
    recover(front, recover=choice).expect(200)
    front.post({"n": 4}, wait=30).expect(201)
    eventually(lambda: numbers(db) == [*rewritten, 3, 4])


def test_going_back_to_the_right_database_needs_no_decision(db, postgres, serve):
    db.sql(DDL)
    wrong = postgres.database(DDL)
    weir = serve()
    post_each(weir, [1])
    weir.restart(f"database = {wrong.url}\n[queue t]")
    blocked_for(weir, "replaced")
    weir.post({"n": 2}).expect(202)
    weir.restart("[queue t]")
    weir.drain()
    assert (numbers(db), numbers(wrong)) == ([1, 2], [])


def test_a_schema_that_is_dropped_under_a_running_weir_blocks_its_queues(db, serve):
    db.sql(DDL)
    weir = serve()
    post_each(weir, [1])
    db.sql("drop schema weir cascade")
    weir.post({"n": 2}).expect(202)
    blocked_for(weir, "replaced")
    assert numbers(db) == [1]
    recover(weir, recover="skip").expect(200)
    weir.drain()
    assert numbers(db) == [1, 2]


@contextlib.contextmanager
def replaced_during_a_login(db, cause_login):
    """The login goes on after the block."""
    with db.admin.connect() as holder:
        holder.execute("lock pg_db_role_setting")  # which each login reads
        cause_login()
        eventually(lambda: db.count("pg_locks where not granted"), "weir logs in")
        db.sql("update weir.installation set id = id + 1; delete from weir.lanes")
        yield


@pytest.mark.parametrize("case", ["plain", "ordered", "atomic", "second process"])
def test_a_batch_that_was_handed_out_before_the_database_was_replaced_writes_nothing(db, serve, case):
    db.sql(DDL)
    weir = serve("[queue t]\n" + "ordered = true" * (case == "ordered"))
    post_each(weir, [1])
    weir.restart()  # so that the worker has yet to connect
    if case == "second process":
        serve()
    with replaced_during_a_login(db, lambda: weir.post({"n": 2}, atomic=case == "atomic").expect(202)):
        blocked_for(weir, "replaced")
        eventually(lambda: "busy" in worker_states(weir))
    eventually(lambda: "busy" not in worker_states(weir))
    assert numbers(db) == [1]
    recover(weir, recover="skip").expect(200)
    weir.drain()
    assert numbers(db) == [1, 2]


def test_a_hand_over_that_began_before_the_database_was_replaced_leaves_the_rows_in_the_journal(db, serve):
    db.sql(DDL)
    weir = serve("drain_timeout = 100ms\n[queue t]")
    post_each(weir, [1])
    weir.pause()
    weir.post({"n": 2}).expect(202)
    with replaced_during_a_login(db, lambda: weir.signal(signal.SIGTERM)):
        weir.wait_for_log("queue t is blocked")
    weir.wait()
    assert "cannot hand over" in weir.log and not db.count("weir.store_lanes")
    weir.start().wait_for_log("queue t is blocked")
    recover(weir, recover="skip").expect(200)
    weir.drain()
    assert numbers(db) == [1, 2]
