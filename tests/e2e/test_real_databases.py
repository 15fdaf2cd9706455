"""PostgreSQL as it is really run: standbys, publications, several hosts, and clocks that differ."""

import socket
import time

import pytest

from harness import eventually

TABLE = "create table t (n int)"


def backends(db):
    return set(db.admin.column("select pid from pg_stat_activity where application_name = 'weir'"))


@pytest.mark.races
def test_no_connection_is_added_while_the_standby_is_away(own_postgres, serve):
    db = own_postgres.database(TABLE)
    queues = "".join(f"[queue q{n}]\ntable = t\nlock_timeout = 1ms\n" for n in range(4))
    weir = serve(f"db_connections = 3\n{queues}", db=db)
    own_postgres.require_standby("gone")
    for n in range(4):
        weir.post({"n": n}, f"q{n}").expect(202)
    eventually(lambda: all("standby" in (queue["reason"] or "") for queue in weir.get("/v1/queues")["items"]))
    before = backends(db)
    for _ in range(3):  # together longer than a worker waits for a COMMIT that it knows nothing about
        assert "standby" in weir.request("POST", "/v1/groups").expect(503)["detail"]
    assert backends(db) == before and len(before) == 3

    own_postgres.require_standby("")
    eventually(lambda: db.column("select n from t order by n") == [0, 1, 2, 3])
    eventually(lambda: weir.queue("q0")["state"] == "running")


def test_a_backend_that_outlives_its_connection_keeps_its_slot(own_postgres, serve, proxy):
    db = own_postgres.database(TABLE)
    link = proxy(db.port)
    weir = serve("db_connections = 2\n[queue t]\n[queue u]\ntable = t", db=db.through(link))
    own_postgres.require_standby("gone")
    weir.post({"n": 1}).expect(202)
    eventually(lambda: db.admin.count("pg_stat_activity where wait_event = 'SyncRep'"))
    link.cut()
    weir.post({"n": 2}, "u").expect(202)
    weir.wait_for_log("db_connections is used up")
    eventually(lambda: "standby" in weir.queue("u")["reason"])
    assert len(backends(db)) == 2

    own_postgres.require_standby("")
    eventually(lambda: db.column("select n from t order by n") == [1, 2])


def test_a_silent_first_host_is_tried_only_once(db, serve):
    db.sql(TABLE)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{db.port}"
        weir = serve(f"database = postgresql://app@{hosts}/{db.name}?connect_timeout=2\n[queue t]")
        for n in range(3):
            weir.post({"n": n}, wait=30).expect(201)
            weir.request("POST", "/v1/workers/restart").expect(202)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


@pytest.mark.races
def test_a_post_does_not_wait_for_a_frozen_database(db, serve, proxy):
    db.sql(TABLE)
    link = proxy(db.port)
    weir = serve(db=db.through(link))
    group = weir.request("POST", "/v1/groups").expect(201)["id"]
    weir.post({"n": 1}, headers={"Idempotency-Key": "k"}, wait=30).expect(201)
    link.freeze()
    weir.post({"n": 2}, group=group).expect(202)
    weir.post({"n": 1}, headers={"Idempotency-Key": "k"}).expect(202)
    assert weir.post({"n": 3}, wait=0.01).expect(202)["state"] == "queued"
    assert "out of reach" not in weir.log, "the posts were answered only once the connection had timed out"
    link.restore()
    weir.assert_balanced(written=3, skipped=1)


@pytest.mark.parametrize("shift", [-3600, 3600])
def test_due_times_do_not_depend_on_the_clocks_agreeing(db, serve, shifted_clock, shift):
    db.sql(f"{TABLE}; create table calls (n int)")
    db.sql(
        "create function f(r jsonb, i jsonb) returns boolean language sql as 'insert into calls select 1; select true'"
    )
    weir = serve("[queue t]\n[callback f]\nfunction = f", env=shifted_clock(shift))
    eventually(lambda: db.count("weir.queues"))
    later = [
        weir.post({"n": -1}, delay=600).expect(202)["id"],
        str(db.value("select weir.enqueue('t', '{}', '10 min')")),
    ]
    weir.post({"n": 1}, delay=0.2, ttl=600, callback="f", wait=30).expect(201)
    assert weir.job(str(db.value("""select weir.enqueue('t', '{"n": 2}')""")), wait=30)["state"] == "done"
    eventually(lambda: db.count("calls"))
    assert [weir.job(job)["state"] for job in later] == ["delayed", "delayed"]

    weir.pause()
    released = weir.post({"n": 3}, delay=600).expect(202)["id"]
    weir.request("POST", f"/v1/jobs/{released}/release").expect(200)
    weir.resume()
    assert weir.job(released, wait=30)["state"] == "done"
    assert db.column("select n from t order by n") == [1, 2, 3]


PRUNED_SOON = "history = 1s\nretain = 0s\n[callback f]\nfunction = missing\nmax_attempts = 1\n"


def test_everything_is_pruned_under_a_publication_of_all_tables(db, serve):
    db.sql("create table t (n int primary key)")
    db.admin.sql("set client_min_messages = error; create publication changes for all tables")
    weir = serve(PRUNED_SOON + "[queue t]\n[queue gone]\ntable = t\nidempotency_window = 1s")
    unidentified = """pg_class c where relnamespace = 'weir'::regnamespace and relkind = 'r' and relreplident <> 'f'
        and not exists (select from pg_index where indrelid = c.oid and indisprimary)"""
    assert db.count(unidentified) == 0
    for n in range(40):
        weir.post({"n": n}, "gone", delay=0.001, callback="f", headers={"Idempotency-Key": str(n)}, wait=30).expect(201)
    weir.restart(PRUNED_SOON + "[queue t]")
    for table in "keys", "failed_rows", "job_bodies", "outcomes":
        eventually(lambda: db.count(f"weir.{table}") == 0, table)
    eventually(lambda: db.count("weir.count_changes") < 110)
    weir.restart(PRUNED_SOON + "[queue gone]\ntable = t")
    weir.assert_balanced("gone", written=40)


def test_a_pruning_step_that_keeps_failing_is_shown_and_stops_no_other(db, serve):
    db.sql(TABLE)
    weir = serve(PRUNED_SOON + "[queue t]\nidempotency_window = 1s")
    db.sql(
        """create function refuse() returns trigger language plpgsql as $$ begin raise 'not today'; end $$;
        create trigger refuse before delete on weir.outcomes execute function refuse()"""
    )
    weir.post({"n": 1}, name="x", headers={"Idempotency-Key": "k"}, wait=30).expect(201)
    eventually(lambda: "prune_outcomes keeps failing: not today" in " ".join(weir.queue()["warnings"]))
    weir.wait_for_log("prune_outcomes keeps failing")
    assert weir.metric('queue_warnings{queue="t"}') == 1
    eventually(lambda: db.count("weir.keys") == 0)
    db.sql("drop trigger refuse on weir.outcomes")
    eventually(lambda: not weir.queue()["warnings"] and db.count("weir.outcomes") == 0)


def test_a_raised_idle_max_quietens_an_idle_weir(db, serve, proxy):
    db.sql(TABLE)
    link = proxy(db.port)
    weir = serve("idle_max = 1h\nidle_step = 1h\n[queue t]", db=db.through(link))
    weir.post({"n": 1}, wait=30).expect(201)

    def is_quiet_for_two_seconds():
        before = link.bytes
        time.sleep(2)
        return link.bytes == before

    eventually(is_quiet_for_two_seconds)
